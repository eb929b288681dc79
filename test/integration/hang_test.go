package integration

import (
	"syscall"
	"testing"
	"time"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// pastHangLimit is well over the time after which an idle silence counts as a hang.
const pastHangLimit = 20 * time.Second

func TestStoppedChildIsRestartedWithEveryExport(t *testing.T) {
	t.Parallel()
	for _, child := range []string{"ganesha.nfsd", "dbus-daemon"} {
		t.Run(child, func(t *testing.T) {
			r, server := serve(t, shortGrace, noTrash)
			kept, deleted := seed(t, r.Node, r.Bind("kept")), r.Bind("deleted")
			server.Signal(child, syscall.SIGSTOP)
			r.DeleteClaim("deleted")
			meanwhile := r.Bind("meanwhile")

			r.AwaitEvent(r.ServerPod(), "reason=NFSRestarted", "stopped by a signal")
			assertServed(t, r.Node, kept, seed(t, r.Node, meanwhile))
			assertReclaimed(t, r, deleted)
			assertOnlyThese(t, r, kept, meanwhile)
			awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 1")
		})
	}
}

func TestSilentGaneshaIsRestartedOnlyOnceItIsIdle(t *testing.T) {
	r, server := serve(t, shortGrace)
	pv := seed(t, r.Node, r.Bind("data"))
	allocate(t, r.VolumeDir(pv)+"/big", 200<<20)

	// The server's own questions get no answer, as when they wait behind those of clients.
	rig.Run(t, r.Pod.Command("tc", "qdisc", "add", "dev", "lo", "root", "pfifo", "limit", "0")...)
	for end := time.Now().Add(pastHangLimit); time.Now().Before(end); {
		_, err := r.Node.Try("sh", "-c", `nfs-cat "$0" >/dev/null`, "nfs://"+pv.Spec.NFS.Server+pv.Spec.NFS.Path+"/big?version=4")
		rig.Check(t, err)
	}
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 0")

	r.AwaitEvent(r.ServerPod(), "reason=NFSRestarted", "no answer and no work")
	rig.Run(t, r.Pod.Command("tc", "qdisc", "del", "dev", "lo", "root")...)
	assertServed(t, r.Node, pv)
}

func TestGaneshaThatIsSlowToLoadIsLeftAlone(t *testing.T) {
	r := install(t)
	_, slow := wrapGanesha(t, `[ "$1" = -v ] || sleep `+pastHangLimit.String())
	server := r.Serve(slow)
	assertServed(t, r.Node, seed(t, r.Node, r.Bind("data")))
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 0")
}
