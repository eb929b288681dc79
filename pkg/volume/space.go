package volume

import (
	"math"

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

// size returns the bytes that the disk counts as having.
func (m *Manager) size(s space) int64 {
	size := int64(min(s.bytes, math.MaxInt64))
	if m.opts.Capacity > 0 {
		return min(size, m.opts.Capacity)
	}
	return size
}

func (m *Manager) isBelowMinFree(s space) bool {
	if s.bytes == 0 {
		return false
	}
	least := m.opts.MinFree
	share := max(least.Percent/100*float64(m.size(s)), float64(least.Bytes)) / float64(s.bytes)
	return float64(s.freeBytes) < share*float64(s.bytes) || float64(s.freeInodes) < share*float64(s.inodes)
}

// isLow is false when in doubt, since it is a reason to purge.
func (m *Manager) isLow() bool {
	s, err := m.disk.sys.Space(m.disk.root)
	return err == nil && m.isBelowMinFree(s)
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
