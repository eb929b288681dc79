package volume

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

// source is data that a volume can take over.
type source struct {
	Volume
	dir, recordFile string
	// vacate readies it for the move, and gone forgets it afterwards.
	vacate func(context.Context) error
	gone   func()
}

func (m *Manager) findSource(name string) (source, bool) {
	if e, ok := m.catalog.get(name); ok {
		return source{
			Volume: e.Volume, dir: m.disk.volumeDir(name), recordFile: m.disk.recordFile(name),
			vacate: func(ctx context.Context) error { return m.withdraw(ctx, name) },
			gone:   func() { m.drop(e) },
		}, true
	}
	t, ok := m.catalog.getTrashed(name)
	return source{
		Volume: t.Volume, dir: m.disk.trashPath(t), recordFile: m.disk.trashPath(t) + recordSuffix,
		vacate: func(context.Context) error { return m.fileRecord(t) },
		gone:   func() { m.catalog.dropTrashed(t) },
	}, ok
}

// takeOver gives a new volume the directory of another.
func (m *Manager) takeOver(ctx context.Context, r record, from string) error {
	old, ok := m.findSource(from)
	switch {
	case !ok || old.Claim.Namespace != r.Claim.Namespace:
		return fmt.Errorf("namespace %s has no volume %.80q to restore", r.Claim.Namespace, from)
	case isAbsent(old.dir):
		return fmt.Errorf("the directory %s, which is to be restored, has vanished from the server's disk. Put it back", old.dir)
	case !isAbsent(m.disk.volumeDir(r.Name)):
		return fmt.Errorf("%s exists already, so %s cannot be restored there. Move it away", m.disk.volumeDir(r.Name), from)
	}
	r.Owner, r.Size, r.Used, r.FormerNames = old.Owner, max(r.Size, old.Size), old.Used, old.FormerNames
	if from != r.Name {
		r.FormerNames = append(slices.Clone(old.FormerNames[max(0, len(old.FormerNames)+1-maxFormerNames):]), from)
	}
	return m.moveIn(ctx, r, old)
}

// moveIn writes the new record, renames the directory, and leaves the old record to settle.
func (m *Manager) moveIn(ctx context.Context, r record, old source) error {
	if err := old.vacate(ctx); err != nil {
		return err
	}
	err := m.disk.keepRecord(r)
	if err == nil {
		err = m.disk.move(old.dir, m.disk.volumeDir(r.Name))
	}
	if err != nil {
		tidied(m.undo(r.Name))
		return fmt.Errorf("cannot restore %s: %w", old.Name, err)
	}
	m.catalog.put(entry{record: r, storedUse: r.Used, moving: true, oldRecord: old.recordFile})
	old.gone()
	m.measuring.Doubt(r.Name)
	return nil
}

// settle makes durable the rename that gave a volume its directory, and only then removes the
// record that the directory had before. Every later step on the volume begins with it.
func (m *Manager) settle(name string) (entry, error) {
	e, _ := m.catalog.get(name)
	if !e.moving {
		return e, nil
	}
	if err := m.disk.sys.SyncDir(m.disk.root); err != nil {
		return entry{}, err
	}
	if e.oldRecord != "" && !m.Has(strings.TrimSuffix(filepath.Base(e.oldRecord), recordSuffix)) {
		if err := atomicfile.Remove(m.disk.sys, e.oldRecord); err != nil {
			return entry{}, err
		}
	}
	e.moving, e.oldRecord = false, ""
	m.catalog.put(e)
	return e, nil
}

// Recover brings back a volume that someone still uses, given what they know of it. Its directory
// may have lost its record, and then keeps its export id if that is free. Or it may be in the
// trash, and gets a new one. Serve must follow.
func (m *Manager) Recover(ctx context.Context, v Volume) error {
	if err := checkName(v.Name); err != nil {
		return err
	}
	defer m.locks.lock(v.Name)()
	if err := m.checkOverwrite(v.Name); err != nil || m.Has(v.Name) {
		return err
	}
	r := record{recordVersion, v}
	r.State, r.Claimed = StateReady, time.Now().UTC()

	_, err := m.identify(v.Name)
	if err == nil {
		return explain(m.rebuild(r))
	}
	old, inTrash := m.findSource(v.Name)
	if !inTrash || isAbsent(old.dir) {
		return explain(err)
	}
	r.Used, r.FormerNames = old.Used, old.FormerNames
	return explain(m.withNewID(r, func(r record) error { return m.moveIn(ctx, r, old) }))
}

func (m *Manager) rebuild(r record) error {
	write := func(r record) error {
		err := m.disk.keepRecord(r)
		if err == nil {
			m.catalog.put(entry{record: r})
		}
		return err
	}
	if !m.ids.take(r.ExportID) {
		return m.withNewID(r, write)
	}
	err := write(r)
	if err != nil {
		m.ids.release(r.ExportID)
	}
	return err
}
