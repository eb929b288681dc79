package volume

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
)

type fakeExporter struct {
	faults *faults
	mu     sync.Mutex
	live   map[uint16]Export
}

func (e *fakeExporter) Export(_ context.Context, export Export) error {
	return e.change("export", func() { e.live[export.ID] = export })
}

func (e *fakeExporter) Unexport(_ context.Context, id uint16) error {
	return e.change("unexport", func() { delete(e.live, id) })
}

func (e *fakeExporter) Changes(context.Context) (map[uint16]int64, error) { return nil, nil }

// fakeLimiter keeps limits as a disk does: by directory, and across restarts.
type fakeLimiter struct {
	faults *faults
	limits map[string]int64
	// used is what Measure finds, by the volume's name.
	used map[string]int64
}

func (l *fakeLimiter) Limit(_ context.Context, dir string, bytes int64) error {
	apply := func() { l.limits[dir] = bytes }
	return l.faults.step("limit", func() error { apply(); return nil }, apply)
}

func (l *fakeLimiter) Release(dir string) error {
	l.faults.mu.Lock()
	defer l.faults.mu.Unlock()
	delete(l.limits, dir)
	return nil
}

func (l *fakeLimiter) Measure(_ context.Context, dir string) (int64, error) {
	return l.used[filepath.Base(dir)], nil
}

// change may take effect although it fails, as when only the reply is lost.
func (e *fakeExporter) change(name string, apply func()) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.faults.step(name, func() error { apply(); return nil }, apply)
}

// news is an Observer that writes down what it hears.
type news []string

func (n *news) DirectoryChanged(name string) { *n = append(*n, "changed "+name) }
func (n *news) RoomMade()                    { *n = append(*n, "room") }
func (n *news) PurgedEarly(v Volume)         { *n = append(*n, "early "+v.Name) }
func (n *news) PurgeFailed(err error)        { *n = append(*n, err.Error()) }

func (n *news) LimitFailed(_ Volume, err error) { *n = append(*n, err.Error()) }
func (n *news) LevelChanged(v Volume, _, to Level) {
	*n = append(*n, v.Name+" "+[]string{"low", "high", "full"}[to])
}

// fixture is a Manager that can be restarted on its disk.
type fixture struct {
	*Manager
	t        *testing.T
	root     string
	sys      *faultySystem
	exporter *fakeExporter
	limiter  *fakeLimiter
	options  Options
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	return openFixture(t, t.TempDir())
}

func openFixture(t *testing.T, root string) *fixture {
	t.Helper()
	f := &fixture{t: t, root: root, sys: newFaultySystem()}
	f.limiter = &fakeLimiter{faults: &f.sys.faults, limits: map[string]int64{}, used: map[string]int64{}}
	f.options = Options{Limiter: f.limiter, Limits: LimitsSoft, MaxVolumes: -1, Clients: allowlist.Everyone(), TrashRetention: time.Hour}
	f.restart()
	t.Cleanup(func() { f.disk.lock.Close() })
	return f
}

func (f *fixture) restart() {
	f.t.Helper()
	if f.Manager != nil {
		f.disk.lock.Close()
	}
	disk, err := OpenDisk(f.t.Context(), f.root)
	check(f.t, err)
	disk.sys = f.sys
	f.exporter = &fakeExporter{faults: &f.sys.faults, live: map[uint16]Export{}}
	f.options.Exporter = f.exporter
	f.Manager, err = NewManager(f.t.Context(), disk, f.options)
	check(f.t, err)
	for _, export := range f.Exports() {
		f.exporter.live[export.ID] = export
	}
}

func spec(name string) Spec {
	return Spec{Name: name, Claim: Claim{"apps", name, "uid-" + name}, Size: 1, Owner: Owner{UID: os.Getuid(), Mode: 0o770}}
}

// create makes a volume, hands it out, and puts a file in it.
func (f *fixture) create(name string, changes ...func(*Spec)) Volume {
	f.t.Helper()
	s := spec(name)
	for _, change := range changes {
		change(&s)
	}
	_, err := f.Create(f.t.Context(), s)
	check(f.t, err)
	check(f.t, f.Bind(name, s.Claim))
	if !f.exists(name + "/data") {
		f.write(name+"/data", name)
	}
	v, _ := f.Get(name)
	return v
}

func from(source string) func(*Spec) { return func(s *Spec) { s.From = source } }

func (f *fixture) remove(name string) error {
	return f.Delete(f.t.Context(), name, func() error { return nil })
}

// purgeAfter runs the purge as it would run that much later.
func (f *fixture) purgeAfter(wait time.Duration) (heard news) {
	p := purger{Manager: f.Manager, observer: &heard, now: func() time.Time { return time.Now().Add(wait) }}
	p.pass(f.t.Context())
	return heard
}

// inTrash returns the names of the volumes whose directories are in the trash.
func (f *fixture) inTrash() (names []string) {
	files, err := listDir(f.disk.statePath(trashDir))
	check(f.t, err)
	for _, file := range files {
		if t, ours := parseTrashName(file); ours {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (f *fixture) write(path, text string) {
	f.t.Helper()
	check(f.t, os.WriteFile(filepath.Join(f.root, path), []byte(text), 0o600))
}

func (f *fixture) read(path string) string {
	f.t.Helper()
	data, err := os.ReadFile(filepath.Join(f.root, path))
	check(f.t, err)
	return string(data)
}

func (f *fixture) exists(path string) bool { return !isAbsent(filepath.Join(f.root, path)) }

func recordOf(name string) string { return filepath.Join(stateDirName, recordsDir, name+recordSuffix) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func assertFails(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}
