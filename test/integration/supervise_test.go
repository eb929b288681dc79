package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestVolumesAreServedAgainAfterTheProcessRestarts(t *testing.T) {
	r, server := serve(t, shortGrace)
	first := seed(t, r.Node, r.Bind("first"))
	assertEqual(t, "the exit code after SIGTERM", server.Stop(), 0)

	server = r.Serve()
	assertContains(t, server.Log(), `"Serving NFS"`, "exports=1")
	assertServed(t, r.Node, first)
	second := seed(t, r.Node, r.Bind("second"))
	server.Kill()

	r.Serve()
	assertServed(t, r.Node, first, second)
}

func TestVolumesAreServedWithoutTheAPIServer(t *testing.T) {
	r, server := serve(t, shortGrace)
	pv := seed(t, r.Node, r.Bind("data"))
	server.Stop()

	server = r.Serve(func(c *rig.Container) { c.Env["KUBERNETES_SERVICE_PORT"] = "1" })
	assertServed(t, r.Node, pv)
	awaitMetric(t, server, "nfs_provisioner_address_ok 0")
	assertEqual(t, "the exit code after SIGTERM", server.Stop(), 0)
}

func TestVolumesAreServedAgainAfterAChildIsKilled(t *testing.T) {
	r, server := serve(t, shortGrace)
	kept, deleted := seed(t, r.Node, r.Bind("kept")), r.Bind("deleted")
	r.DeleteClaim("deleted")
	r.AwaitPVGone(deleted)

	for i, child := range []string{"ganesha.nfsd", "dbus-daemon"} {
		server.Signal(child, syscall.SIGKILL)
		meanwhile := r.Bind("claim" + strconv.Itoa(i))
		awaitMetric(t, server, fmt.Sprint("nfs_provisioner_ganesha_restarts_total ", i+1))
		server.AwaitReady()
		assertServed(t, r.Node, kept, seed(t, r.Node, meanwhile))
		assertRefused(t, r.Node, deleted)
		assertContains(t, server.Log(), child+" ended (signal: killed)")
	}
	assertContains(t, server.Log(), `"ganesha.nfsd" said="NFS Server Now IN GRACE`)
}

func TestRestartsBackOffAndGoOn(t *testing.T) {
	r := install(t)
	shims, breakable := wrapGanesha(t, "[ ! -e /shims/broken ] || exit 1")
	server := r.Serve(breakable)
	rig.Check(t, os.WriteFile(shims+"/broken", nil, 0o600))
	server.Signal("ganesha.nfsd", syscall.SIGKILL)
	for _, delay := range []string{"100ms", "200ms", "400ms", "800ms"} {
		server.AwaitLog(`delay="` + delay + `"`)
	}
	r.Claim("data")

	rig.Check(t, os.Remove(shims+"/broken"))
	assertServed(t, r.Node, seed(t, r.Node, r.AwaitBound("data")))
}

func TestReadyMeansThatNFSAnswers(t *testing.T) {
	_, server := serve(t)
	server.Signal("ganesha.nfsd", syscall.SIGSTOP)
	rig.Eventually(t, "the server to be unready", func() error {
		if _, err := server.Get("/readyz"); !strings.Contains(fmt.Sprint(err), "503") {
			return errors.New("it is not")
		}
		return nil
	})
	_, err := server.Get("/healthz")
	rig.Check(t, err)

	server.Signal("ganesha.nfsd", syscall.SIGCONT)
	server.AwaitReady()
}

func TestChildrenNeverOutliveTheServer(t *testing.T) {
	r := install(t)
	// Under another PID 1, so that it is not the end of the container that ends them.
	container := r.Serve(func(c *rig.Container) {
		c.Command = append([]string{"sh", "-c", `"$@" & exec sleep 600`, "sh"}, c.Command...)
	})
	// A change of credentials clears the signal that a thread gets when its parent dies.
	seed(t, r.Node.As(1000, 1000), r.Bind("data"))

	container.Signal("nfs-provisioner", syscall.SIGKILL)
	rig.Eventually(t, "the children to end", func() error {
		for _, child := range []string{"ganesha.nfsd", "dbus-daemon"} {
			if pids, _ := container.Processes(child); len(pids) > 0 {
				return errors.New(child + " runs")
			}
		}
		return nil
	})
	assertEqual(t, "that the container runs", container.Running(), true)
}

func TestOrphansAreReaped(t *testing.T) {
	_, server := serve(t)
	rig.Run(t, "nsenter", "--pid", "--target", strconv.Itoa(server.PID), "sh", "-c", "sleep 600 >/dev/null 2>&1 &")
	rig.Eventually(t, "the orphan to start", func() error {
		if pids, _ := server.Processes("sleep"); len(pids) == 0 {
			return errors.New("it has not")
		}
		return nil
	})

	server.Signal("sleep", syscall.SIGKILL)
	rig.Eventually(t, "the orphan to be reaped", func() error {
		if pids, zombies := server.Processes("sleep"); len(pids)+zombies > 0 {
			return fmt.Errorf("%d run, and %d are zombies", len(pids), zombies)
		}
		return nil
	})
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 0")
}

func TestOnlyNFSAndHTTPListen(t *testing.T) {
	r, _ := serve(t)
	var sockets []string
	for line := range strings.Lines(rig.Run(t, r.Pod.Command("ss", "--no-header", "--listening", "--numeric", "--tcp", "--udp")...)) {
		fields := strings.Fields(line)
		sockets = append(sockets, fields[0]+" "+fields[4])
	}
	slices.Sort(sockets)
	assertEqual(t, "what listens", sockets, []string{"tcp *:2049", "tcp *:8080"})
}

func TestSecondServerWaitsForTheDisksLock(t *testing.T) {
	r, first := serve(t, shortGrace)
	pv := seed(t, r.Node, r.Bind("data"))
	r.Pod = cluster.NewHost(t)
	second := r.Start()
	second.AwaitLog("Waiting for the disk's lock")
	_, err := second.Get("/healthz")
	rig.Check(t, err)
	_, err = second.Get("/readyz")
	assertContains(t, fmt.Sprint(err), "503")
	children, _ := second.Processes("ganesha.nfsd")
	assertEqual(t, "the second server's Ganeshas", children, nil)

	first.Kill()
	second.AwaitReady()
	assertServed(t, r.Node, pv)
}
