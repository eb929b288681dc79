package volume

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/klog/v2"
)

const (
	changesInterval = 500 * time.Millisecond
	// A use is stored when it has moved by this share of itself, and by at least minStoredChange.
	storedShare     = 16
	minStoredChange = 1 << 20
	// unlimitedHeadroom is the least growth for which a volume without a limit is measured at once.
	unlimitedHeadroom = 64 << 20
)

func (m *Manager) noteChanges(ctx context.Context) {
	changes, err := m.opts.Exporter.Changes(ctx)
	if err != nil && ctx.Err() == nil {
		m.observer.LimitFailed(Volume{}, err)
	}
	for id, grown := range changes {
		if name, ok := m.catalog.nameOf(id); ok {
			m.measuring.Changed(name, grown)
		}
	}
}

// meter is the Manager as the schedule of measurements sees it.
type meter struct{ *Manager }

func (m meter) Headroom(name string) (int64, bool) {
	e, ok := m.catalog.get(name)
	if !m.opts.Limits.bind(e.Volume) {
		return max(unlimitedHeadroom, e.Used/storedShare), ok
	}
	high, full := m.thresholds(e.Volume)
	if e.Used <= high {
		return high - e.Used, ok
	}
	return full - e.Used, ok
}

// Measure takes no lock while it scans, so a large volume holds up nothing.
func (m meter) Measure(ctx context.Context, name string) error {
	before, ok := m.catalog.get(name)
	if dir, err := m.identify(name); !ok || err != nil || dir != before.dir {
		return nil //nolint:nilerr // Serve reports that, and has it measured again
	}
	used, err := m.opts.Limiter.Measure(ctx, m.disk.volumeDir(name))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		err = explain(fmt.Errorf("cannot measure all of the volume, so it can pass its size: %w", err))
	}
	if err == nil || used > 0 {
		err = cmp.Or(m.applyUse(ctx, before, used), err)
	}
	if err != nil && m.Has(name) && ctx.Err() == nil {
		m.observer.LimitFailed(before.Volume, err)
	}
	return err
}

func (m *Manager) applyUse(ctx context.Context, measured entry, used int64) error {
	defer m.locks.lock(measured.Name)()
	e, ok := m.catalog.get(measured.Name)
	if !ok || e.ExportID != measured.ExportID || e.dir != measured.dir {
		return nil
	}
	from := m.Level(e.Volume)
	e.Used = used
	m.catalog.put(e)
	if to := m.Level(e.Volume); to != from {
		defer m.observer.LevelChanged(e.Volume, from, to)
	}
	// The export comes first, since a disk that is being flooded is slow to sync.
	var err error
	if e.refusing != m.mustRefuse(e.Volume) || !e.served {
		_, err = m.serve(ctx, e.Name)
	}
	m.storeUse(e.Name)
	return explain(err)
}

// storeUse lets a restart know each volume's level, and roughly its use, without a scan.
func (m *Manager) storeUse(name string) {
	e, _ := m.catalog.get(name)
	stored := e.Volume
	stored.Used = e.storedUse
	moved := max(e.Used-e.storedUse, e.storedUse-e.Used)
	if e.moving || m.Level(stored) == m.Level(e.Volume) && moved < max(minStoredChange, e.Used/storedShare) {
		return
	}
	// Not from the reserve: after a restart, the next write has the volume measured anyway.
	if err := m.disk.writeRecord(e.record); err != nil {
		klog.V(1).InfoS("Cannot store a volume's use yet", "volume", name, "err", err)
		return
	}
	e.storedUse = e.Used
	m.catalog.put(e)
}
