package integration

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// fillInodes makes empty files, as root and so without the file system's own reserve, until it cannot.
func fillInodes(t *testing.T, dir string) {
	t.Helper()
	for {
		file, err := os.CreateTemp(dir, "")
		if errors.Is(err, syscall.ENOSPC) {
			return
		}
		rig.Check(t, errors.Join(err, file.Close()))
	}
}

// fillBytes takes ever smaller bites, so that not even the room for one directory is left.
func fillBytes(t *testing.T, dir string) {
	t.Helper()
	for bite := int64(64 << 20); bite >= 512; bite /= 2 {
		for err := error(nil); !errors.Is(err, syscall.ENOSPC); {
			rig.Check(t, err)
			var file *os.File
			if file, err = os.CreateTemp(dir, ""); err == nil {
				err = errors.Join(syscall.Fallocate(int(file.Fd()), 0, 0, bite), file.Close())
			}
		}
	}
}

func TestFullDiskStartsServesAndDeletes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind    string
		options []string
		fill    func(*testing.T, string)
	}{
		"ext4 bytes":  {"ext4", nil, fillBytes},
		"ext4 inodes": {"ext4", []string{"-N", "2000"}, fillInodes},
		"xfs bytes":   {"xfs", nil, fillBytes},
		"xfs inodes":  {"xfs", []string{"-i", "maxpct=1"}, fillInodes},
	} {
		for _, reserve := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, reserve %t", name, reserve), func(t *testing.T) {
				r := install(t, shortGrace)
				r.Disk = rig.NewDiskOfSize(t, c.kind, 320<<20, c.options...).Dir
				testFullDisk(t, r, c.fill, reserve)
			})
		}
	}
}

func testFullDisk(t *testing.T, r *rig.Release, fill func(*testing.T, string), reserve bool) {
	t.Helper()
	server := r.Serve()
	kept, hog := seed(t, r.Node, r.Bind("kept")), r.Bind("hog")
	server.Kill()
	if !reserve { // as when clients have taken, again and again, what the server gave up
		rig.Check(t, os.RemoveAll(r.Disk+stateDir+"/reserve"))
	}
	fill(t, r.VolumeDir(hog))

	server = r.Serve()
	assertServed(t, r.Node, kept)
	fill(t, r.VolumeDir(hog))
	assertServed(t, r.NewNode(), kept)
	waiting := r.Claim("waiting")
	r.AwaitWarning(waiting, "-min-free")
	assertNoVolume(t, r, waiting)

	r.DeleteClaim("hog")
	r.AwaitPVGone(hog)
	added := seed(t, r.Node, r.AwaitBound("waiting"))
	assertServed(t, r.Node, kept, added)
	awaitPurged(t, r, hog)
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 0")
	rig.Eventually(t, "the reserve to be whole again", func() error {
		files, err := os.ReadDir(r.Disk + stateDir + "/reserve")
		return expect(len(files) == 128, "it has %d files: %v", len(files), err)
	})
	assertEqual(t, "the exit code", server.Stop(), 0)
	assertContains(t, fmt.Sprint(listDir(t, r.Disk+stateDir+"/nfs/recovery/v4recov")), "[node0 node0.")
}
