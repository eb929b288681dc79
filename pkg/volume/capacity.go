package volume

import (
	"fmt"
	"math"
	"strconv"

	"nfs-provisioner.io/nfs-provisioner/internal/units"
)

// room is how much of the disk is promised, and how much may be.
type room struct {
	disk, promised int64
	ratio          float64
}

func (m *Manager) room() room {
	s, _ := m.disk.sys.Space(m.disk.root) // a disk that does not answer has no room
	return room{disk: m.size(s), promised: m.catalog.ledger.promised(), ratio: m.opts.OvercommitRatio}
}

func (r room) left() int64 {
	if bound := float64(r.disk) * r.ratio; r.ratio > 0 && bound < math.MaxInt64 {
		return max(0, int64(bound)-r.promised)
	}
	return math.MaxInt64
}

func (r room) String() string {
	return fmt.Sprintf("the disk has %s left to promise (%s in all, times an -overcommit-ratio of %s, and %s promised)",
		units.FormatSize(r.left()), units.FormatSize(r.disk), strconv.FormatFloat(r.ratio, 'f', -1, 64), units.FormatSize(r.promised))
}

// waysToRoom names the setting that bounds the disk.
func (m *Manager) waysToRoom(r room) string {
	grow := "grow the server's disk (chart: persistence.size)"
	if r.disk == m.opts.Capacity {
		grow = "raise -capacity (chart: capacity)"
	}
	return "delete claims, " + grow + ", or raise -overcommit-ratio (chart: overcommitRatio)"
}

func (l Limits) bind(v Volume) bool { return l != LimitsNone && !v.Unlimited }

// cost is the bytes that count as promised to v.
func (l Limits) cost(v Volume) int64 {
	if l.bind(v) {
		return v.Size
	}
	return v.Used
}

// extraFor returns what a new volume adds to the promised bytes.
func (m *Manager) extraFor(spec Spec) int64 {
	old, _ := m.Get(spec.From)
	spec.Size = max(spec.Size, old.Size)
	extra := m.opts.Limits.cost(Volume{Spec: spec, Used: old.Used})
	if m.Has(spec.From) {
		extra -= m.opts.Limits.cost(old)
	}
	return max(0, extra)
}

func (m *Manager) checkFit(spec Spec) error { return m.fitNew(m.extraFor(spec), m.room()) }

// promise holds the room for a new volume, until it is in the catalog and release is called.
func (m *Manager) promise(spec Spec) (release func(), err error) {
	extra := m.extraFor(spec)
	return m.hold(spec.Name, extra, func(r room) error { return m.fitNew(extra, r) })
}

func (m *Manager) hold(name string, extra int64, fits func(room) error) (release func(), err error) {
	r := m.room()
	return m.catalog.ledger.hold(name, extra, func(promised int64) error {
		r.promised = promised
		return fits(r)
	})
}

func (m *Manager) fitNew(extra int64, r room) error {
	if extra <= r.left() {
		return nil
	}
	for least := m.wanted.Load(); (least == 0 || extra < least) && !m.wanted.CompareAndSwap(least, extra); {
		least = m.wanted.Load()
	}
	return fmt.Errorf("the volume needs %s, but %s. The claim binds by itself once you %s", units.FormatSize(extra), r, m.waysToRoom(r))
}
