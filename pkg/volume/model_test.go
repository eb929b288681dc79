package volume

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"
)

// modelled is what a volume must be. Its one file holds data.
type modelled struct {
	state State
	data  string
	id    uint16
	size  int64
}

// model drives a Manager as the controller does, and knows what must come of that.
type model struct {
	*fixture
	want map[string]modelled
	// holders has the volume that each export id was ever handed out for.
	holders map[uint16]string
}

func newModel(t *testing.T) *model {
	t.Helper()
	return &model{fixture: newFixture(t), want: map[string]modelled{}, holders: map[uint16]string{}}
}

// operation is tried until it succeeds, or until its user changes their mind.
type operation struct {
	name string
	try  func() error
	// done brings the model up to date.
	done func()
	// drop is what the controller does if the operation is no longer wanted after a failure.
	drop func()
	// erases says that it may destroy trashed data.
	erases bool
}

func (m *model) expect(name string, state State, data string) {
	v, _ := m.Get(name)
	if old := m.want[name]; old.state == StateTrashed && state != StateTrashed && old.id == v.ExportID {
		m.t.Fatalf("%s came out of the trash with its old export id", name)
	}
	if holder, used := m.holders[v.ExportID]; used && holder != name {
		m.t.Fatalf("export id %d passed from %s to %s", v.ExportID, holder, name)
	}
	m.holders[v.ExportID], m.want[name] = name, modelled{state, data, v.ExportID, max(1, m.want[name].size)}
}

func (m *model) creating(name string) operation {
	return operation{
		name: "create " + name,
		try:  func() error { _, err := m.Create(m.t.Context(), spec(name)); return err },
		done: func() { m.write(name+"/data", name); m.expect(name, StateCreating, name) },
		drop: func() { check(m.t, m.Abandon(m.t.Context(), name)) },
	}
}

func (m *model) abandoning(name string) operation {
	check(m.t, m.creating(name).try())
	return operation{name: "abandon " + name, try: func() error { return m.Abandon(m.t.Context(), name) }, done: func() {}}
}

func (m *model) marking(name string, state State) operation {
	mark := map[State]func(*Manager, string, Claim) error{StateReady: (*Manager).Bind, StateRetained: (*Manager).Retain}[state]
	return operation{
		name: "mark " + name + " " + string(state),
		try:  func() error { return mark(m.Manager, name, spec(name).Claim) },
		done: func() { m.expect(name, state, m.want[name].data) },
	}
}

func (m *model) growing(name string) operation {
	want := m.want[name]
	want.size++
	return operation{
		name: "grow " + name,
		try:  func() error { _, err := m.Grow(m.t.Context(), name, want.size); return err },
		done: func() { m.want[name] = want },
	}
}

func (m *model) deleting(name string) operation {
	return operation{
		name: "delete " + name,
		try:  func() error { return m.remove(name) },
		done: func() { m.expect(name, StateTrashed, m.want[name].data) },
		drop: func() { // a late change to Retain
			undelete := m.recovering(name)
			check(m.t, undelete.try())
			check(m.t, m.marking(name, StateReady).try())
			undelete.done()
		},
	}
}

func (m *model) restoring(name, source string) operation {
	s := spec(name)
	s.From = source
	moved := func(state State) {
		m.want[name] = modelled{size: m.want[source].size}
		m.expect(name, state, m.want[source].data)
		delete(m.want, source)
	}
	return operation{
		name: "restore " + source + " as " + name,
		try:  func() error { _, err := m.Create(m.t.Context(), s); return err },
		done: func() { moved(StateCreating) },
		drop: func() {
			check(m.t, errors.Join(m.Abandon(m.t.Context(), name), m.Serve(m.t.Context(), name), m.Serve(m.t.Context(), source)))
			if m.Has(name) {
				moved(StateReady)
			}
		},
	}
}

// recovering takes a volume out of the trash, or makes its record again.
func (m *model) recovering(name string) operation {
	v := Volume{Spec: spec(name), Path: m.disk.volumeDir(name), ExportID: m.want[name].id}
	v.Size = m.want[name].size
	return operation{
		name: "recover " + name,
		try: func() error {
			if err := m.Recover(m.t.Context(), v); err != nil {
				return err
			}
			return m.Serve(m.t.Context(), name)
		},
		done: func() { m.expect(name, StateReady, m.want[name].data) },
	}
}

func (m *model) rebuilding(name string) operation {
	m.write(recordOf(name), "{")
	m.restart()
	op, id := m.recovering(name), m.want[name].id
	done := op.done
	op.done = func() { done(); assertEqual(m.t, "the rebuilt export id", m.want[name].id, id) }
	return op
}

func (m *model) purging() operation {
	return operation{
		name: "purge", erases: true,
		try: func() error {
			if heard := m.purgeAfter(2 * time.Hour); len(heard) > 0 {
				return errInjected
			}
			return nil
		},
		done: func() { maps.DeleteFunc(m.want, func(_ string, v modelled) bool { return v.state == StateTrashed }) },
	}
}

func (m *model) run(ops ...operation) {
	m.t.Helper()
	for _, op := range ops {
		check(m.t, op.try())
		op.done()
	}
}

// walk returns what is on the disk for volumes, without the times in names, and where each volume's data is.
func (m *model) walk() (paths []string, places map[string]string) {
	own := regexp.MustCompile(`^\.$|^\.nfs-provisioner(/(disk\.json|lock|export-ids\.json(\.tmp)?|volumes|trash|erasing))?$`)
	stamp := regexp.MustCompile(`@\d{8}T\d{6}\.\d{3}Z`)
	places = map[string]string{}
	check(m.t, fs.WalkDir(os.DirFS(m.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if entry.Name() == "data" {
			places[m.read(path)] = filepath.Join(m.root, filepath.Dir(path))
		} else if !own.MatchString(path) {
			paths = append(paths, stamp.ReplaceAllString(path, ""))
		}
		return err
	}))
	slices.Sort(paths)
	return paths, places
}

// assertSafe checks what must hold at every moment, also with an operation half done.
func (m *model) assertSafe(op operation) {
	m.t.Helper()
	known := map[string]bool{}
	m.catalog.each(func(e entry) { known[m.disk.volumeDir(e.Name)] = true })
	m.catalog.eachTrashed(func(t trashed) {
		if known[m.disk.trashPath(t)] = t.readable; !m.exists(filepath.Join(stateDirName, trashDir, t.dirName(), "data")) {
			m.t.Fatalf("what is left of %s could be restored", t.Name)
		}
	})
	_, places := m.walk()
	for name, v := range m.want {
		if place := places[v.data]; !known[place] && (place == "" || m.Damage(name) == nil) && (!op.erases || v.state != StateTrashed) {
			m.t.Fatalf("the data of %s is lost, or at %q without a record", name, place)
		}
	}
	for id, export := range m.exporter.live {
		v, _ := m.Get(filepath.Base(export.Dir))
		if holder, used := m.holders[id]; isAbsent(export.Dir) || v.ExportID != id || used && holder != v.Name {
			m.t.Fatalf("the export %+v is not that of %+v", export, v)
		}
	}
}

// assertSettled checks that the disk, the catalog, the ids, the limits and the exports are the model, and nothing more.
func (m *model) assertSettled() {
	m.t.Helper()
	var wantPaths []string
	wantExports, wantIDs := map[uint16]string{}, map[uint16]bool{0: true}
	wantLimits, promised := map[string]int64{}, int64(0)
	paths, places := m.walk()
	for name, want := range m.want {
		v, _ := m.Get(name)
		assertEqual(m.t, name, modelled{v.State, want.data, v.ExportID, v.Size}, want)
		source, _ := m.findSource(name)
		assertEqual(m.t, "the place of "+name, places[want.data], source.dir)
		info, err := os.Stat(source.dir)
		check(m.t, err)
		assertEqual(m.t, "the mode of "+name, info.Mode().Perm(), 0o770)
		if inTrash := filepath.Join(stateDirName, trashDir, name); want.state == StateTrashed {
			wantPaths = append(wantPaths, inTrash, inTrash+recordSuffix)
		} else {
			wantPaths, wantExports[want.id], wantIDs[want.id] = append(wantPaths, name, recordOf(name)), source.dir, true
			wantLimits[source.dir], promised = want.size, promised+want.size
		}
	}
	exports := map[uint16]string{}
	for id, export := range m.exporter.live {
		exports[id] = export.Dir
	}
	slices.Sort(wantPaths)
	assertEqual(m.t, "the disk", paths, wantPaths)
	assertEqual(m.t, "the exports", exports, wantExports)
	assertEqual(m.t, "the limits", m.limiter.limits, wantLimits)
	assertEqual(m.t, "the promised bytes", m.room().promised, promised)
	assertEqual(m.t, "the ids in use", m.ids.used, wantIDs)
	assertEqual(m.t, "the number of volumes", len(m.Names())+m.CountTrashed(), len(m.want))
}
