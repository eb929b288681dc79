package volume

import (
	"maps"
	"slices"
	"sync"
)

// entry is a volume whose directory is, or should be, at the top of the disk.
type entry struct {
	record
	// dir is the directory that was last exported, and served says that it still is.
	dir    dirID
	served bool
	// limited says that the Limiter has its size, and refusing that its export is Full.
	limited, refusing bool
	// storedUse is the Used of the record on the disk, which follows only changes that matter.
	storedUse int64
	// moving lasts from the rename that put the directory there until that is durable.
	moving bool
	// oldRecord is the file that described the directory before that rename.
	oldRecord string
}

type claimName struct{ namespace, name string }

func (c Claim) key() claimName { return claimName{c.Namespace, c.Name} }

// catalog is what the disk holds, in memory. Changing a name's part of it needs that name's lock.
type catalog struct {
	mu      sync.Mutex
	entries map[string]entry
	byClaim map[claimName][]string
	byID    map[uint16]string
	// trash has a name more than once only if someone copied a directory out of it. The latest is last.
	trash map[string][]trashed
	// damaged says, for data that has no usable record, what is wrong.
	damaged map[string]error
	// admitted counts the volumes that have a place but no entry yet.
	admitted int
	limits   Limits
	ledger   *ledger
}

func newCatalog(limits Limits) *catalog {
	return &catalog{
		entries: map[string]entry{}, byClaim: map[claimName][]string{}, byID: map[uint16]string{},
		trash: map[string][]trashed{}, damaged: map[string]error{}, limits: limits, ledger: newLedger(),
	}
}

func (c *catalog) nameOf(exportID uint16) (string, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name, ok := c.byID[exportID]
	return name, ok
}

func (c *catalog) get(name string) (entry, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries[name]
	return e, ok
}

// each calls visit, which must be quick and must not use the catalog.
func (c *catalog) each(visit func(entry)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		visit(e)
	}
}

func (c *catalog) put(e entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(e.Name)
	c.entries[e.Name], c.byID[e.ExportID] = e, e.Name
	c.ledger.charge(e.Name, c.limits.cost(e.Volume))
	c.byClaim[e.Claim.key()] = append(c.byClaim[e.Claim.key()], e.Name)
	delete(c.damaged, e.Name)
}

func (c *catalog) drop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(name)
	c.ledger.charge(name, 0)
}

func (c *catalog) dropLocked(name string) {
	if e, ok := c.entries[name]; ok {
		removeFrom(c.byClaim, e.Claim.key(), func(other string) bool { return other == name })
		delete(c.entries, name)
		delete(c.byID, e.ExportID)
	}
}

func (c *catalog) ofClaim(claim claimName) []Volume {
	c.mu.Lock()
	defer c.mu.Unlock()
	var volumes []Volume
	for _, name := range c.byClaim[claim] {
		volumes = append(volumes, c.entries[name].Volume)
	}
	return volumes
}

// admit takes one of limit places, until leave is called.
func (c *catalog) admit(limit int) (leave func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries)+c.admitted >= limit {
		return nil, false
	}
	c.admitted++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.admitted--
	}, true
}

func (c *catalog) count() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries)
}

func (c *catalog) getTrashed(name string) (trashed, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if all := c.trash[name]; len(all) > 0 {
		return all[len(all)-1], true
	}
	return trashed{}, false
}

func (c *catalog) hasTrashed(t trashed) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.trash[t.Name], t.is)
}

// eachTrashed is each for the trash.
func (c *catalog) eachTrashed(visit func(trashed)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, all := range c.trash {
		for _, t := range all {
			visit(t)
		}
	}
}

func (c *catalog) putTrashed(t trashed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trash[t.Name] = append(c.trash[t.Name], t)
	slices.SortFunc(c.trash[t.Name], func(a, b trashed) int { return a.deleted.Compare(b.deleted) })
}

func (c *catalog) dropTrashed(t trashed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	removeFrom(c.trash, t.Name, t.is)
}

func (c *catalog) damage(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.damaged[name]
}

func (c *catalog) setDamage(name string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.damaged[name] = err; err == nil {
		delete(c.damaged, name)
	}
}

func (c *catalog) names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.AppendSeq(slices.Collect(maps.Keys(c.entries)), maps.Keys(c.damaged))
}

func removeFrom[K comparable, V any](lists map[K][]V, key K, matches func(V) bool) {
	if lists[key] = slices.DeleteFunc(lists[key], matches); len(lists[key]) == 0 {
		delete(lists, key)
	}
}
