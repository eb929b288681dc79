package rig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// diskBytes is a little over the least that mkfs.xfs accepts. The image is sparse.
const diskBytes = 320 << 20

// Disk is a real file system on a loop device.
type Disk struct {
	// Dir is where it is mounted.
	Dir string

	t           T
	kind, image string
}

// NewDisk makes a disk of a kind that mkfs knows, such as ext4 or xfs.
func NewDisk(t T, kind string) *Disk {
	t.Helper()
	return NewDiskOfSize(t, kind, diskBytes)
}

// NewDiskOfSize is NewDisk with a size, and options for mkfs.
func NewDiskOfSize(t T, kind string, bytes int64, options ...string) *Disk {
	t.Helper()
	d := &Disk{t: t, kind: kind, image: filepath.Join(TempDir(t), "disk.img")}
	Check(t, os.WriteFile(d.image, nil, 0o600))
	Check(t, os.Truncate(d.image, bytes))
	Run(t, slices.Concat([]string{"mkfs." + kind, "-q"}, options, []string{d.image})...)
	d.mount("loop")
	return d
}

// Grow makes a mounted XFS disk that large. ext4 would need SYS_RESOURCE.
func (d *Disk) Grow(bytes int64) {
	d.t.Helper()
	Check(d.t, os.Truncate(d.image, bytes))
	Run(d.t, "losetup", "--set-capacity", strings.TrimSpace(Run(d.t, "findmnt", "--noheadings", "--output=SOURCE", d.Dir)))
	Run(d.t, "xfs_growfs", d.Dir)
}

// Reattach returns a byte-for-byte copy of the idle disk on another device, which is how a cloud
// disk comes back on another node. The first device stays taken, so the number must differ.
func (d *Disk) Reattach() *Disk {
	d.t.Helper()
	moved := &Disk{t: d.t, kind: d.kind, image: d.image + ".moved"}
	Run(d.t, "fsfreeze", "--freeze", d.Dir)
	_, err := Try("cp", "--sparse=always", d.image, moved.image)
	Run(d.t, "fsfreeze", "--unfreeze", d.Dir)
	Check(d.t, err)
	if d.kind == "xfs" {
		moved.mount("loop,nouuid") // else XFS refuses a second mount of one UUID
	} else {
		moved.mount("loop")
	}
	return moved
}

func (d *Disk) mount(options string) {
	d.t.Helper()
	d.Dir = TempDir(d.t)
	Run(d.t, "mount", "-o", options, d.image, d.Dir)
	d.t.Cleanup(func() {
		Run(d.t, "umount", "--lazy", d.Dir)
		Check(d.t, os.Remove(d.image))
	})
}
