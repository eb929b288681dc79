package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// put writes a new file of that many KiB over NFS.
func put(r *rig.Release, pv *corev1.PersistentVolume, kibibytes int) error {
	return r.Node.Write(pv, fmt.Sprint(kibibytes, "-", rand.Text()), strings.Repeat("x", kibibytes<<10))
}

func assertFull(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) {
	t.Helper()
	assertServed(t, r.Node, pv)
	assertContains(t, fmt.Sprint(put(r, pv, 4)), "Failed to write") // after it has made the file
}

func TestSoftLimitWarnsRefusesAndOutlastsRestarts(t *testing.T) {
	r := install(t, shortGrace)
	server := r.Serve(withRaceDetector)
	assertContains(t, r.AwaitEvent(r.ServerPod(), "type=Normal,reason=SizeLimits", "are soft"), "prjquota", "SYS_ADMIN")
	pv, neighbour := seed(t, r.Node, r.Bind("data", sized("10Mi"))), seed(t, r.Node, r.Bind("neighbour", sized("10Mi")))

	rig.Check(t, put(r, pv, 9300))
	r.AwaitEvent(claimOf(pv), "type=Warning,reason=VolumeNearlyFull", "90% of its 10Mi")
	rig.Check(t, put(r, pv, 1000))
	r.AwaitEvent(claimOf(pv), "type=Warning,reason=VolumeFull", "all of its 10Mi")
	assertFull(t, r, pv)
	rig.Check(t, put(r, neighbour, 4))

	server.Signal("ganesha.nfsd", syscall.SIGKILL)
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 1")
	assertFull(t, r, pv)
	rig.Eventually(t, "a write to the neighbour", func() error { return put(r, neighbour, 9300) })
	r.AwaitEvent(claimOf(neighbour), "reason=VolumeNearlyFull", "")

	server.Kill()
	r.Serve(withRaceDetector)
	assertFull(t, r, pv)

	// NFS-Ganesha knows nothing of this.
	rig.Run(t, "sh", "-c", `rm "$0"/9300-*`, r.VolumeDir(pv))
	r.AwaitEvent(claimOf(pv), "type=Normal,reason=VolumeNoLongerFull", "")
	rig.Check(t, put(r, pv, 4))
}

func TestVolumesWithoutALimitCountByTheirUse(t *testing.T) {
	r, server := serve(t, shortGrace, "capacity=100Mi")
	free := seed(t, r.Node, r.Bind("free", newClass(t, r, "free", withParameters("Quota", "None")), sized("1Ti")))
	small := seed(t, r.Node, r.Bind("small", sized("1Mi")))
	rig.Check(t, put(r, free, 70<<10))
	rig.Check(t, put(r, small, 1025))
	rig.Eventually(t, "the use to be measured", func() error { return expect(sizesOnDisk(t, r, free).Used > 70<<20, "it is not") })
	r.AwaitWarning(r.Claim("waiting", sized("30Mi")), "promised")
	r.AwaitEvent(claimOf(small), "reason=VolumeFull", "")
	r.AwaitWarning(r.Claim("strict", newClass(t, r, "strict", withParameters("quota", "hard"))), "asks for hard limits, but the server's are soft")

	server.Stop()
	server = r.Serve(withFlags("-quota=none"))
	r.AwaitBound("waiting")
	assertServed(t, r.Node, small)
	rig.Check(t, put(r, small, 2048))

	// A record that is made again from the PV keeps the exemption.
	server.Stop()
	rig.Check(t, os.Remove(recordOf(r, free.Name)))
	r.Serve()
	assertFull(t, r, small)
	assertServed(t, r.Node, free)
	assertContains(t, readFile(t, recordOf(r, free.Name)), `"unlimited": true`)
}

func TestModeThatCannotBeEnforcedStopsTheStart(t *testing.T) {
	r := install(t)
	assertExits(t, r.Start(withFlags("-quota=hard")), 1, "-quota=hard cannot be enforced", "SYS_ADMIN", "-quota=soft")
	assertEqual(t, "what is on the disk", listDir(t, r.Disk), []string{"lost+found"})

	_, withoutCounters := wrapGanesha(t, `sed -i 's/Clustered/Enable_NFS_Stats = false; &/' /run/nfs-provisioner/*/ganesha.conf 2>/dev/null`)
	assertExits(t, r.Start(withoutCounters, withFlags("-quota=soft")), 1, "cannot read NFS-Ganesha's counters")
	r.Serve(withoutCounters)
	r.AwaitEvent(r.ServerPod(), "type=Warning,reason=LimitFailed", "cannot read NFS-Ganesha's counters")
}

func TestServerWithAThousandVolumesScansOnlyWhatIsWrittenTo(t *testing.T) {
	r := installAlone(t, shortGrace, overcommit)
	server := r.Serve()
	atOnce(t, 1000, func(name string) error { _, err := r.TryClaim(name); return err })
	rig.CountDown(t, "the claims to bind", func() int { return countUnbound(t, r) })
	assertEqual(t, "the number of scans", scans(t, server), 0)
	server.Stop()

	// A full volume is scanned at the lowest rate that any is, so its scans show that all had their turn.
	clock := r.AwaitBound("claim-0")
	record := recordOf(r, clock.Name)
	rig.Check(t, os.WriteFile(record, []byte(strings.Replace(readFile(t, record), "{", `{"used": 9000000,`, 1)), 0o600))
	server = r.Serve()
	_, err := r.Node.List(r.AwaitBound("claim-1"))
	rig.Check(t, err)
	r.AwaitEvent(claimOf(clock), "reason=VolumeNoLongerFull", "")
	assertEqual(t, "the number of scans", scans(t, server), 1)
}
