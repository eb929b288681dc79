package volume

import (
	"fmt"
	"math"
	"net/netip"
	"os"
	"sync"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
)

// Options configures a Manager.
type Options struct {
	Exporter Exporter
	// ReservedExportIDs are never given to a volume.
	ReservedExportIDs []uint16
	// MaxVolumes bounds the number of volumes. A negative value means as many as ids allow.
	MaxVolumes int
	// Clients may mount volumes, old and new. An empty list admits nobody.
	Clients []netip.Prefix
}

// Manager creates and deletes volumes. Calls for different volumes run concurrently.
type Manager struct {
	disk  *Disk
	opts  Options
	store recordStore
	ids   *idAllocator
	trash *trash
	locks nameLocks

	mu      sync.Mutex
	records map[string]record
}

// NewManager reads the disk's records, and settles the work that the last process left undone.
func NewManager(disk *Disk, opts Options) (*Manager, error) {
	if idCount := math.MaxUint16 - len(opts.ReservedExportIDs); opts.MaxVolumes < 0 || opts.MaxVolumes > idCount {
		opts.MaxVolumes = idCount
	}
	m := &Manager{
		disk:    disk,
		opts:    opts,
		store:   recordStore(disk.statePath(recordsDir)),
		trash:   newTrash(disk.statePath(trashDir)),
		records: map[string]record{},
	}
	records, err := m.store.readAll()
	if err != nil {
		return nil, err
	}
	if m.ids, err = openIDs(disk.statePath(idsFile), opts.ReservedExportIDs, records); err != nil {
		return nil, err
	}
	for _, r := range records {
		m.records[r.Name] = r
		switch r.State {
		case stateCreating:
			err = m.undoCreate(r)
		case stateDeleting:
			err = m.finishDelete(r)
		case stateReady:
			err = nil
		}
		if err != nil {
			klog.ErrorS(err, "Cannot settle unfinished work on a volume", "volume", r.Name, "state", r.State)
		}
	}
	return m, nil
}

// Count returns the number of volumes.
func (m *Manager) Count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.records)
}

// Has reports whether a volume has a record, in whatever state.
func (m *Manager) Has(name string) bool {
	_, ok := m.lookup(name)
	return ok
}

// Exports returns the export of every volume that can be served.
func (m *Manager) Exports() []Export {
	m.mu.Lock()
	defer m.mu.Unlock()
	var exports []Export
	for _, r := range m.records {
		if r.State != stateReady {
			continue
		}
		if err := m.checkDir(r.Name); err != nil {
			klog.ErrorS(err, "Cannot serve a volume", "volume", r.Name)
			continue
		}
		exports = append(exports, m.exportOf(r))
	}
	return exports
}

func (m *Manager) exportOf(r record) Export {
	clients := m.opts.Clients
	if len(r.AllowedClients) > 0 {
		clients = allowlist.Intersect(r.AllowedClients, clients)
	}
	return Export{ID: r.ExportID, Dir: m.disk.volumeDir(r.Name), Path: r.Path, RootSquash: r.RootSquash, Clients: clients}
}

// checkDir refuses a symlink too, through which something else would be served.
func (m *Manager) checkDir(name string) error {
	dir := m.disk.volumeDir(name)
	if info, err := os.Lstat(dir); err != nil {
		return fmt.Errorf("the volume's directory is gone (%w); put it back", err)
	} else if !info.IsDir() {
		return fmt.Errorf("%s is not a directory; put the volume's directory there", dir)
	}
	return nil
}

func (m *Manager) lookup(name string) (record, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, ok := m.records[name]
	return r, ok
}

func (m *Manager) remember(r record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.records[r.Name] = r
}

// mark durably moves a volume to another state.
func (m *Manager) mark(r record, to state) (record, error) {
	r.State = to
	if err := m.store.write(r); err != nil {
		return record{}, err
	}
	m.remember(r)
	return r, nil
}

// forget removes the record of a volume whose directory is gone.
func (m *Manager) forget(name string) error {
	if err := m.store.remove(name); err != nil {
		return err
	}
	if r, _ := m.lookup(name); r.ExportID != 0 {
		m.ids.release(r.ExportID)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.records, name)
	return nil
}
