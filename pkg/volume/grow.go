package volume

import (
	"context"
	"fmt"

	"nfs-provisioner.io/nfs-provisioner/internal/units"
)

// NoRoomError says that a volume cannot grow as far as was asked, until there is more room.
type NoRoomError struct{ text string }

func (e *NoRoomError) Error() string { return e.text }

// CheckGrow returns the *NoRoomError with which Grow would now refuse, if any. It changes nothing.
func (m *Manager) CheckGrow(name string, size int64) error {
	e, _ := m.catalog.get(name)
	return m.fitGrowth(e.Volume, size, m.room())
}

// Grow raises a volume's size to at least that, and returns once it is in force. It is safe to repeat.
func (m *Manager) Grow(ctx context.Context, name string, size int64) (Volume, error) {
	defer m.locks.lock(name)()
	if !m.Has(name) {
		return Volume{}, fmt.Errorf("there is no volume %.80q", name)
	}
	// Served first, so that a volume whose directory is missing promises no more.
	e, err := m.serve(ctx, name)
	if err == nil && size > e.Size {
		if err = m.recordSize(e, size); err == nil {
			e, err = m.serve(ctx, name)
		}
	}
	return e.Volume, explain(err)
}

func (m *Manager) recordSize(e entry, size int64) error {
	release, err := m.hold(e.Name, m.growthCost(e.Volume, size), func(r room) error { return m.fitGrowth(e.Volume, size, r) })
	if err != nil {
		return err
	}
	defer release()
	e.Size, e.limited = size, false
	return m.store(e)
}

func (m *Manager) growthCost(v Volume, size int64) int64 {
	if !m.opts.Limits.bind(v) {
		return 0
	}
	return max(0, size-v.Size)
}

func (m *Manager) fitGrowth(v Volume, size int64, r room) error {
	if m.growthCost(v, size) <= r.left() {
		return nil
	}
	largest, lower := units.FormatSize(v.Size+r.left()), ""
	if offered, _ := units.ParseSize(largest); offered > v.Size {
		lower = fmt.Sprintf("Or lower the request to %s or less. ", largest)
	}
	return &NoRoomError{fmt.Sprintf("cannot grow to %s: %s. It grows by itself once you %s. %sThe volume still works at %s",
		units.FormatSize(size), r, m.waysToRoom(r), lower, units.FormatSize(v.Size))}
}
