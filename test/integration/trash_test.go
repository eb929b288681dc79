package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func awaitPurged(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) {
	t.Helper()
	rig.Eventually(t, "the data to be purged", func() error { return checkOffDisk(r, pv.Name) })
}

func TestDeletedVolumeStaysInTheTrashForItsClasssTime(t *testing.T) {
	r, server := serve(t, shortGrace)
	claim := r.Claim("kept")
	kept := trash(t, r, seed(t, r.Node, r.AwaitBound("kept")))
	assertRefused(t, r.Node, kept)
	assertContains(t, r.AwaitEvent(claim, "reason=VolumeTrashed", "for 24h"), "nfs-provisioner.io/restore-from: "+kept.Name)

	for _, retention := range []string{"0", "2s"} {
		pv := r.Bind("scratch", newClass(t, r, retention, withParameters("trashRetention", retention)))
		r.DeleteClaim("scratch")
		assertReclaimed(t, r, pv)
	}
	awaitMetric(t, server, "nfs_provisioner_trashed_volumes 1")
	assertEqual(t, "the file in the trash", readFile(t, trashDirOf(t, r, kept)+"/seed"), kept.Name)

	own := trash(t, r, r.Bind("own", newClass(t, r, "week", withParameters("trashRetention", "7d"))))
	server.Stop()
	r.Serve(withFlags("-trash-retention=1s"))
	awaitPurged(t, r, kept)
	trashDirOf(t, r, own)
}

func allocate(t *testing.T, path string, bytes int64) {
	t.Helper()
	rig.Run(t, "fallocate", "--length", fmt.Sprint(bytes), path)
}

func freeBytes(t *testing.T, dir string) int64 {
	t.Helper()
	var stats unix.Statfs_t
	rig.Check(t, unix.Statfs(dir, &stats))
	return int64(stats.Bavail) * stats.Frsize
}

func TestLowDiskPurgesWhatIsNearestToExpiry(t *testing.T) {
	r, _ := serve(t, "minFree=50Mi")
	var pvs []*corev1.PersistentVolume
	for _, retention := range []string{"3h", "1h", "2h"} {
		pv := r.Bind("for"+retention, newClass(t, r, retention, withParameters("trashRetention", retention)))
		allocate(t, r.VolumeDir(pv)+"/big", 30<<20)
		pvs = append(pvs, trash(t, r, pv))
	}
	live := seed(t, r.Node, r.Bind("live"))

	allocate(t, r.VolumeDir(live)+"/big", freeBytes(t, r.Disk)-(10<<20))
	for _, pv := range pvs[1:] {
		r.AwaitEvent(r.ServerPod(), "reason=VolumePurgedEarly", pv.Name)
		awaitPurged(t, r, pv)
	}
	r.Bind("later")
	trashDirOf(t, r, pvs[0])
	assertServed(t, r.Node, live)
}

func TestDeletingAMillionFilesBlocksNoOtherClaim(t *testing.T) {
	const dirs, filesPerDir = 1000, 1000
	// Not parallel: it would take a core from the others, and they its lead from it.
	r := cluster.Install(t, noTrash, "minFree=0")
	r.Disk = rig.NewDiskOfSize(t, "ext4", 1<<30, "-N", "1100000").Dir
	r.Serve()
	big, other := r.Bind("big"), r.Bind("other")
	for i := range dirs {
		path := fmt.Sprint(r.VolumeDir(big), "/", i)
		rig.Check(t, os.Mkdir(path, 0o700))
		dir, err := os.Open(path)
		rig.Check(t, err)
		for j := 0; j < filesPerDir && err == nil; j++ {
			err = unix.Mknodat(int(dir.Fd()), fmt.Sprint(j), unix.S_IFREG|0o600, 0)
		}
		rig.Check(t, err)
		dir.Close()
	}

	r.DeleteClaim("big")
	r.AwaitPVGone(big)
	added := seed(t, r.Node, r.Bind("added"))
	r.DeleteClaim("other")
	r.AwaitPVGone(other)
	assertContains(t, "still being erased: "+strings.Join(listDir(t, r.Disk+stateDir+"/erasing"), " "), big.Name)
	assertOnlyThese(t, r, added)
}

func TestPurgeFollowsNoSymlinkAndCrossesNoMount(t *testing.T) {
	r, server := serve(t, noTrash, shortGrace)
	doomed, neighbour := r.Bind("doomed"), seed(t, r.Node, r.Bind("neighbour"))
	server.Stop()
	for name, target := range map[string]string{"relative": "../../../" + neighbour.Name, "absolute": neighbour.Spec.NFS.Path} {
		rig.Check(t, os.Symlink(target, r.VolumeDir(doomed)+"/"+name))
	}
	// A bind mount of the same file system, which its device number would not give away.
	server = r.Serve(func(c *rig.Container) {
		c.Mounts[doomed.Spec.NFS.Path+"/mount"] = rig.Mount{Source: r.VolumeDir(neighbour)}
	})

	r.DeleteClaim("doomed")
	r.AwaitPVGone(doomed)
	assertContains(t, r.AwaitEvent(r.ServerPod(), "reason=PurgeFailed", doomed.Name), "mount")
	assertServed(t, r.Node, neighbour)

	server.Stop()
	r.Serve()
	awaitPurged(t, r, doomed)
	assertServed(t, r.Node, neighbour)
}
