package volume

import (
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/reserve"
)

// MinFree is how much of a disk should stay free: the larger of its two fields. The same share
// of the disk's inodes should stay free too.
type MinFree struct {
	Bytes   int64
	Percent float64
}

// space has no inodes on a file system that makes them as it needs them.
type space struct{ bytes, freeBytes, inodes, freeInodes uint64 }

func (s space) isBelow(least MinFree) bool {
	if s.bytes == 0 {
		return false
	}
	share := max(least.Percent/100, float64(least.Bytes)/float64(s.bytes))
	return float64(s.freeBytes) < share*float64(s.bytes) || float64(s.freeInodes) < share*float64(s.inodes)
}

// isLow is false when in doubt, since it is a reason to purge.
func (m *Manager) isLow() bool {
	s, err := m.disk.sys.Space(m.disk.root)
	return err == nil && s.isBelow(m.opts.MinFree)
}

// fillReserve leaves a nearly full disk alone: it would take back what was just given up.
func (d *Disk) fillReserve() {
	s, err := d.sys.Space(d.root)
	if err != nil || s.freeBytes < 2*reserve.Bytes || s.inodes > 0 && s.freeInodes < 2*reserve.Files {
		return
	}
	if err := d.reserve.Fill(); err != nil {
		klog.V(1).InfoS("Cannot fill the disk's reserve yet", "err", err)
	}
}
