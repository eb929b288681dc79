package volume

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

// strayPrefix tells a volume's directory that has lost its record from other things on the disk.
const strayPrefix = "pvc-"

// load fills the catalog. Where a crash has left a record and its directory apart, the directory
// decides. A fault with one volume costs only that volume's export.
func (m *Manager) load() error {
	if err := m.loadTrash(); err != nil {
		return err
	}
	records, err := m.readRecords()
	if err != nil {
		return err
	}
	records = m.dropOutdated(records)
	m.ids = openIDs(m.disk, m.opts.ReservedExportIDs, records)
	slices.SortStableFunc(records, m.disk.compareRecords)
	for _, r := range records {
		if !m.ids.take(r.ExportID) {
			m.markDamaged(r.Name, m.disk.recordFile(r.Name), fmt.Errorf("its export id %d is taken", r.ExportID))
			continue
		}
		e := entry{record: r, storedUse: r.Used, moving: r.State == StateCreating}
		e.dir, err = m.identify(r.Name)
		e.served = err == nil
		m.catalog.put(e)
	}
	return m.findStrays()
}

// compareRecords puts the older of two records with one export id first: a copy or an edit made the other.
func (d *Disk) compareRecords(a, b record) int {
	if a.ExportID == b.ExportID {
		infoA, errA := os.Stat(d.recordFile(a.Name))
		infoB, errB := os.Stat(d.recordFile(b.Name))
		if errA == nil && errB == nil {
			return infoA.ModTime().Compare(infoB.ModTime())
		}
	}
	return cmp.Compare(a.ExportID, b.ExportID)
}

func (m *Manager) loadTrash() error {
	dir := m.disk.statePath(trashDir)
	files, err := listDir(dir)
	slices.Sort(files)
	for _, file := range slices.Backward(files) { // a record that is still to be filed is the latest delete's
		stem, isRecord := strings.CutSuffix(file, recordSuffix)
		t, ours := parseTrashName(stem)
		switch {
		case ours && !isRecord:
			m.loadTrashed(t)
		case ours && isAbsent(m.disk.trashPath(t)):
			tidied(m.disk.sys.Remove(filepath.Join(dir, file)))
		}
	}
	return err
}

func (m *Manager) loadTrashed(t trashed) {
	file := m.disk.trashPath(t) + recordSuffix
	if err := m.fileRecord(t); err != nil {
		tidied(err)
		file = m.disk.recordFile(t.Name)
	}
	if r, err := readRecord(t.Name, file); err != nil {
		m.markDamaged(t.Name, file, err)
	} else {
		t = newTrashed(r.Volume, t.deleted)
	}
	m.catalog.putTrashed(t)
}

func (m *Manager) readRecords() ([]record, error) {
	dir := m.disk.statePath(recordsDir)
	files, err := listDir(dir)
	slices.Sort(files)
	var records []record
	for _, file := range files {
		name, isRecord := strings.CutSuffix(file, recordSuffix)
		switch _, inTrash := m.catalog.getTrashed(name); {
		case strings.HasSuffix(file, atomicfile.TempSuffix):
			tidied(m.disk.sys.Remove(filepath.Join(dir, file)))
		case !isRecord || checkName(name) != nil || inTrash && isAbsent(m.disk.volumeDir(name)):
		default:
			if r, err := readRecord(name, m.disk.recordFile(name)); err != nil {
				m.markDamaged(name, m.disk.recordFile(name), err)
			} else {
				records = append(records, r)
			}
		}
	}
	return records, err
}

// dropOutdated removes the record of a volume whose directory never came, or was taken over.
func (m *Manager) dropOutdated(records []record) []record {
	takenOver := map[string]bool{}
	for _, r := range records {
		if r.State == StateCreating && len(r.FormerNames) > 0 && !isAbsent(m.disk.volumeDir(r.Name)) {
			takenOver[r.FormerNames[len(r.FormerNames)-1]] = true
		}
	}
	return slices.DeleteFunc(records, func(r record) bool {
		outdated := (r.State == StateCreating || takenOver[r.Name]) && isAbsent(m.disk.volumeDir(r.Name))
		if outdated {
			tidied(m.undo(r.Name))
		}
		return outdated
	})
}

func (m *Manager) findStrays() error {
	names, err := listDir(m.disk.root)
	for _, name := range names {
		if strings.HasPrefix(name, strayPrefix) && checkName(name) == nil && !m.Has(name) && m.Damage(name) == nil {
			m.markDamaged(name, m.disk.recordFile(name), fs.ErrNotExist)
		}
	}
	return err
}

func (m *Manager) markDamaged(name, file string, cause error) {
	if errors.Is(cause, fs.ErrNotExist) {
		cause = errors.New("it is missing")
	}
	err := fmt.Errorf("the record %s cannot be used (%w)", file, cause)
	klog.ErrorS(err, "A volume's data is kept but not served", "volume", name)
	m.catalog.setDamage(name, err)
}

// tidied reports a failure that the next start can make good.
func tidied(err error) {
	if err != nil {
		klog.ErrorS(err, "Cannot tidy up after unfinished work")
	}
}
