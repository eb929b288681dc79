package integration

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"syscall"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestDiskThatIsABindMountedDirectoryWorks(t *testing.T) {
	r := install(t, shortGrace, noTrash)
	nodeDisk := rig.NewDisk(t, "ext4").Dir
	r.Disk = nodeDisk + "/var/lib/local-path/data"
	rig.Check(t, os.MkdirAll(r.Disk, 0o777))
	// As on a real node, the pod's other files come from that file system too.
	r.Node.ResolvConf = nodeDisk + "/resolv.conf"
	r.Node.SetResolvConf("")

	server := r.Serve()
	pv := seed(t, r.Node, r.Bind("data"))
	server.Stop()
	r.Serve()
	assertServed(t, r.Node, pv)
	r.DeleteClaim("data")
	assertReclaimed(t, r, pv)
}

func TestFileHandlesSurviveAnotherDeviceAndOtherPrivileges(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"ext4", "xfs", "btrfs"} {
		t.Run(kind, func(t *testing.T) {
			r := install(t, shortGrace)
			disk := rig.NewDisk(t, kind)
			r.Disk = disk.Dir
			server := r.Serve()
			// Ganesha must hold on to the disk's identity through a time with no volume, and a change of user.
			first := seed(t, r.Node.As(1000, 1000), r.Bind("first"))
			r.DeleteClaim("first")
			r.AwaitPVGone(first)
			pv := seed(t, r.Node, r.Bind("data"))
			handle := func() string {
				got, err := lookupHandle(t, r, pv.Spec.NFS.Path+"/seed")
				rig.Check(t, err)
				return hex.EncodeToString(got)
			}
			original := handle()
			assertContains(t, original, strings.ReplaceAll(pv.Annotations["nfs-provisioner.io/disk-id"], "-", ""))

			server.Stop()
			server = r.Serve(func(c *rig.Container) { c.Privileged, c.Mounts["/dev/shm"] = true, rig.Mount{} })
			assertEqual(t, "the handle with privileges", handle(), original)
			server.Stop()
			if kind == "btrfs" {
				return // it cannot mount a copy beside the original
			}

			r.Disk = disk.Reattach().Dir
			if deviceOf(t, r.Disk) == deviceOf(t, disk.Dir) {
				t.Fatal("the disk came back on the same device")
			}
			r.Serve()
			assertEqual(t, "the handle on another device", handle(), original)
			assertServed(t, r.Node, pv)
		})
	}
}

func deviceOf(t *testing.T, path string) uint64 {
	t.Helper()
	var stat syscall.Stat_t
	rig.Check(t, syscall.Stat(path, &stat))
	return stat.Dev
}

func TestServerKeepsItsIdentityInEveryMinorVersion(t *testing.T) {
	r, server := serve(t)
	diskID := []byte(r.Bind("data").Annotations["nfs-provisioner.io/disk-id"])
	server.Stop()
	r.Pod = cluster.NewHost(t)
	r.Serve()

	for _, minor := range []uint32{1, 2} {
		// Once as the server's owner, and once as its scope.
		if reply := exchangeID(t, r, minor); bytes.Count(reply, diskID) != 2 {
			t.Fatalf("NFS 4.%d does not introduce the server as %s: %q", minor, diskID, reply)
		}
	}
}
