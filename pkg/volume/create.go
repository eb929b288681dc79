package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

// Create returns once the volume's record is durable and its export is live. It is safe to
// repeat, and then returns the volume as it was first made. Bind or Abandon must follow.
func (m *Manager) Create(ctx context.Context, spec Spec) (Volume, error) {
	defer m.locks.lock(spec.Name, spec.From)()
	if !m.Has(spec.Name) {
		if err := m.add(ctx, spec); err != nil {
			return Volume{}, explain(err)
		}
	}
	e, err := m.serve(ctx, spec.Name)
	return e.Volume, explain(err)
}

func (m *Manager) add(ctx context.Context, spec Spec) error {
	// A name has one directory, so that of a trashed volume comes with its data.
	if _, inTrash := m.catalog.getTrashed(spec.Name); inTrash && isAbsent(m.disk.volumeDir(spec.Name)) {
		spec.From = spec.Name
	}
	if err := m.Admit(spec); err != nil {
		return err
	}
	leave, ok := m.catalog.admit(m.placesFor(spec))
	if !ok {
		return m.refuseForLimit()
	}
	defer leave()
	release, err := m.promise(spec)
	if err != nil {
		return err
	}
	defer release()

	r := record{recordVersion, Volume{State: StateCreating, Spec: spec, Claimed: time.Now().UTC(), Path: m.disk.volumeDir(spec.Name)}}
	r.From = ""
	return m.withNewID(r, func(r record) error {
		if spec.From != "" {
			return m.takeOver(ctx, r, spec.From)
		}
		return m.build(r)
	})
}

// withNewID calls place with an export id in the record, and takes the id back if that fails.
func (m *Manager) withNewID(r record, place func(record) error) (err error) {
	if r.ExportID, err = m.ids.allocate(); err != nil {
		return err
	}
	if err = place(r); err != nil {
		m.ids.release(r.ExportID)
	}
	return err
}

// build writes the record first, so that no directory ever exists without one.
func (m *Manager) build(r record) error {
	err := m.disk.writeRecord(r)
	if err == nil {
		err = m.makeDir(r)
	}
	if err != nil {
		tidied(m.undo(r.Name))
		return err
	}
	m.catalog.put(entry{record: r, moving: true})
	return nil
}

// makeDir gives the directory its name last, so that it is never served without its owner.
func (m *Manager) makeDir(r record) error {
	dir, draft := m.disk.volumeDir(r.Name), m.disk.draftDir(r.Name)
	if !isAbsent(dir) {
		m.measuring.Doubt(r.Name)
		_, err := m.identify(r.Name) // it has lost its record, and keeps the owner that its users gave it
		return err
	}
	err := m.disk.sys.Mkdir(draft)
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = m.disk.sys.SetOwner(draft, r.Owner)
	}
	if err == nil {
		err = m.disk.sys.Rename(draft, dir)
	}
	if err != nil {
		return fmt.Errorf("cannot make the volume's directory: %w", err)
	}
	return nil
}

func (d *Disk) draftDir(name string) string { return d.volumeDir("." + name + atomicfile.TempSuffix) }

// undo removes what is left of a volume that has no directory.
func (m *Manager) undo(name string) error {
	if err := atomicfile.Remove(m.disk.sys, m.disk.draftDir(name)); err != nil {
		return err
	}
	return atomicfile.Remove(m.disk.sys, m.disk.recordFile(name))
}

// Abandon ends the create of a volume that was never handed out. An empty directory is removed,
// by rmdir. One that holds data, or was taken over, is kept and counts as ready.
func (m *Manager) Abandon(ctx context.Context, name string) error {
	defer m.locks.lock(name)()
	e, ok := m.catalog.get(name)
	if !ok || e.State != StateCreating {
		return nil
	}
	if len(e.FormerNames) > 0 || hasEntries(m.disk.volumeDir(name)) {
		return m.mark(name, StateReady, e.Claim)
	}
	if err := m.withdraw(ctx, name); err != nil {
		return err
	}
	if err := atomicfile.Remove(m.disk.sys, m.disk.volumeDir(name)); err != nil {
		return explain(err)
	}
	return explain(m.forget(e))
}

// forget removes a volume whose directory is gone.
func (m *Manager) forget(e entry) error {
	if err := atomicfile.Remove(m.disk.sys, m.disk.recordFile(e.Name)); err != nil {
		return err
	}
	m.drop(e)
	return nil
}

func (m *Manager) drop(e entry) {
	m.catalog.drop(e.Name)
	m.ids.release(e.ExportID)
	m.measuring.Forget(e.Name)
}
