package volume

import (
	"context"
	"math"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/quota"
)

// Options configures a Manager.
type Options struct {
	Exporter Exporter
	Limiter  Limiter
	Limits   Limits
	// Capacity, unless 0, counts the disk as no larger than that many bytes.
	Capacity int64
	// OvercommitRatio is the multiple of the disk that may be promised to volumes. 0 is no bound.
	OvercommitRatio float64
	// ReservedExportIDs are never given to a volume.
	ReservedExportIDs []uint16
	// MaxVolumes bounds the number of volumes. A negative value means as many as ids allow.
	MaxVolumes int
	// Clients may mount volumes, old and new. An empty list admits nobody.
	Clients []netip.Prefix
	// TrashRetention is how long a deleted volume is kept, unless it has a time of its own.
	TrashRetention time.Duration
	// MinFree is the free space under which the trash is purged early and no new volume is made.
	MinFree MinFree
}

// Manager keeps the volumes of a disk. Calls for different volumes run concurrently.
type Manager struct {
	disk    *Disk
	opts    Options
	catalog *catalog
	ids     *idAllocator
	locks   nameLocks
	// measuring has the volumes whose use may have changed.
	measuring *quota.Schedule
	// observer is set once, by Run.
	observer Observer

	// trashAdded wakes the purge.
	trashAdded chan struct{}
	// refused says that a volume was refused since room was last reported.
	refused atomic.Bool
	// wanted, unless 0, is the least size that was refused for want of room since then.
	wanted atomic.Int64
}

// NewManager reads the disk's records, and settles the work that the last process left undone.
// It gives each volume its limit, which takes long only after a change of Limits. The caller must
// then serve Exports.
func NewManager(ctx context.Context, disk *Disk, opts Options) (*Manager, error) {
	if idCount := math.MaxUint16 - len(opts.ReservedExportIDs); opts.MaxVolumes < 0 || opts.MaxVolumes > idCount {
		opts.MaxVolumes = idCount
	}
	m := &Manager{disk: disk, opts: opts, catalog: newCatalog(opts.Limits), trashAdded: make(chan struct{}, 1)}
	m.measuring = quota.NewSchedule(meter{m})
	if err := m.load(); err != nil {
		return nil, err
	}
	m.limitAll(ctx)
	disk.fillReserve()
	return m, ctx.Err()
}

// Count returns the number of volumes outside the trash.
func (m *Manager) Count() int { return m.catalog.count() }

// CountTrashed returns the number of volumes in the trash.
func (m *Manager) CountTrashed() (count int) {
	m.catalog.eachTrashed(func(trashed) { count++ })
	return count
}

// Has reports whether a volume exists outside the trash.
func (m *Manager) Has(name string) bool {
	_, ok := m.catalog.get(name)
	return ok
}

// Get returns a volume, also from the trash.
func (m *Manager) Get(name string) (Volume, bool) {
	if e, ok := m.catalog.get(name); ok {
		return e.Volume, true
	}
	t, ok := m.catalog.getTrashed(name)
	return t.Volume, ok && t.readable
}

// Names returns those of the volumes outside the trash, and those for which Damage has an error.
func (m *Manager) Names() []string { return m.catalog.names() }

// Damage says why data of that name has no usable record, or returns nil.
func (m *Manager) Damage(name string) error { return m.catalog.damage(name) }

// OfClaim returns the volumes, outside the trash, whose claim has that namespace and name.
func (m *Manager) OfClaim(namespace, name string) []Volume {
	return m.catalog.ofClaim(claimName{namespace, name})
}

// TrashedOfClaim is OfClaim for the trash. It looks at all of that.
func (m *Manager) TrashedOfClaim(namespace, name string) []Volume {
	var volumes []Volume
	m.catalog.eachTrashed(func(t trashed) {
		if t.Claim.key() == (claimName{namespace, name}) {
			volumes = append(volumes, t.Volume)
		}
	})
	return volumes
}

// Successor returns the volume that has taken over a former volume's data. It looks at all volumes.
func (m *Manager) Successor(former string) (successor Volume, found bool) {
	m.catalog.eachTrashed(func(t trashed) {
		if slices.Contains(t.FormerNames, former) {
			successor, found = t.Volume, true
		}
	})
	m.catalog.each(func(e entry) {
		if slices.Contains(e.FormerNames, former) {
			successor, found = e.Volume, true
		}
	})
	return successor, found
}
