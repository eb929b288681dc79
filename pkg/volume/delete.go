package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Delete stops serving a volume and hands its data to Purge. The caller must have proof that
// nothing uses it. It is safe to repeat.
func (m *Manager) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	defer m.locks.lock(name)()

	r, ok := m.lookup(name)
	if !ok {
		return m.CheckGone(name)
	}
	// Record the intent first, so that a restart finishes the job instead of exporting again.
	r, err := m.mark(r, stateDeleting)
	if err != nil {
		return err
	}
	if err := m.opts.Exporter.Unexport(ctx, r.ExportID); err != nil {
		return err
	}
	return m.finishDelete(r)
}

func (m *Manager) finishDelete(r record) error {
	if err := m.trash.add(m.disk.volumeDir(r.Name), fmt.Sprintf("%s.%d", r.Name, r.ExportID)); err != nil {
		return err
	}
	return m.forget(r.Name)
}

// CheckGone returns nil if a volume has no directory. For a volume that the Manager does not
// have, that tells a delete that is done from data whose record is unreadable.
func (m *Manager) CheckGone(name string) error {
	dir := m.disk.volumeDir(name)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s has no readable record, so its data is kept; if it is not needed, remove that directory by hand", dir)
}
