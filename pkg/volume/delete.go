package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// Delete moves a volume to the trash. The caller must have proof that nothing uses it, and since
// unexporting can take long, confirm is asked again just before the move.
//
// It is safe to repeat. After an error, Serve exports a volume that is still there.
func (m *Manager) Delete(ctx context.Context, name string, confirm func() error) error {
	if err := checkName(name); err != nil {
		return err
	}
	defer m.locks.lock(name)()

	e, ok := m.catalog.get(name)
	if !ok {
		return explain(m.finishDelete(name))
	}
	if err := m.withdraw(ctx, name); err != nil {
		return explain(err)
	}
	if err := confirm(); err != nil {
		return err
	}
	if isAbsent(m.disk.volumeDir(name)) {
		return explain(m.forget(e))
	}
	t := newTrashed(e.Volume, time.Now())
	if err := m.disk.move(m.disk.volumeDir(name), m.disk.trashPath(t)); err != nil {
		// The new name is left out, because it has the time in it and the text must stay the same.
		return explain(fmt.Errorf("cannot move %s to the trash: %w", m.disk.volumeDir(name), cmp.Or(errors.Unwrap(err), err)))
	}
	m.catalog.putTrashed(t)
	m.drop(e)
	select {
	case m.trashAdded <- struct{}{}:
	default:
	}
	return explain(m.fileRecord(t))
}

// finishDelete tells a delete that is done from data that has lost its record.
func (m *Manager) finishDelete(name string) error {
	if dir := m.disk.volumeDir(name); !isAbsent(dir) {
		return fmt.Errorf("%s has no usable record, so its data is kept. If it is not needed, remove that directory by hand", dir)
	}
	if t, ok := m.catalog.getTrashed(name); ok {
		return m.fileRecord(t)
	}
	if err := m.checkOverwrite(name); err != nil || m.Damage(name) == nil {
		return err
	}
	if err := m.undo(name); err != nil {
		return err
	}
	m.catalog.setDamage(name, nil)
	return nil
}
