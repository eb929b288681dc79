package volume

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// The time of a delete is part of the directory's name, so that a delete writes no file and
// works on a full disk.
const (
	trashSeparator  = "@"
	trashTimeLayout = "20060102T150405.000Z"
)

// trashed is a directory in the trash.
type trashed struct {
	Volume
	deleted time.Time
	// readable is false if its record is damaged. Only its name is known then, and it is never purged.
	readable bool
}

func newTrashed(v Volume, deleted time.Time) trashed {
	v.State = StateTrashed
	return trashed{Volume: v, deleted: deleted.UTC().Truncate(time.Millisecond), readable: true}
}

func parseTrashName(text string) (trashed, bool) {
	name, stamp, _ := strings.Cut(text, trashSeparator)
	deleted, err := time.Parse(trashTimeLayout, stamp)
	t := trashed{Volume: Volume{State: StateTrashed, Spec: Spec{Name: name}}, deleted: deleted}
	return t, err == nil && checkName(name) == nil && t.dirName() == text
}

func (t trashed) dirName() string { return t.Name + trashSeparator + t.deleted.Format(trashTimeLayout) }

func (t trashed) is(other trashed) bool {
	return t.Name == other.Name && t.deleted.Equal(other.deleted)
}

func (d *Disk) trashPath(t trashed) string { return filepath.Join(d.statePath(trashDir), t.dirName()) }

// Retention returns how long a volume stays in the trash, if the disk has room.
func (m *Manager) Retention(v Volume) time.Duration {
	if v.TrashSeconds != nil {
		return time.Duration(*v.TrashSeconds) * time.Second
	}
	return m.opts.TrashRetention
}

// fileRecord moves a record after its directory into the trash, once that rename is durable. It
// is safe to repeat, and every later step on a trashed volume begins with it.
func (m *Manager) fileRecord(t trashed) error {
	file := m.disk.recordFile(t.Name)
	if m.Has(t.Name) || isAbsent(file) || !isAbsent(m.disk.volumeDir(t.Name)) {
		return nil
	}
	for _, dir := range []string{m.disk.statePath(trashDir), m.disk.root} {
		if err := m.disk.sys.SyncDir(dir); err != nil {
			return err
		}
	}
	if err := m.disk.move(file, m.disk.trashPath(t)+recordSuffix); err != nil {
		return fmt.Errorf("cannot move the record of %s to the trash: %w", t.Name, err)
	}
	return nil
}
