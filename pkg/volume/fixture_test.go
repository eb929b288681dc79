package volume

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
)

var errInjected = errors.New("injected failure")

type fakeExporter struct {
	mu      sync.Mutex
	live    map[uint16]Export
	failing bool
}

func (e *fakeExporter) Export(_ context.Context, export Export) error {
	return e.change(func() { e.live[export.ID] = export })
}

func (e *fakeExporter) Unexport(_ context.Context, id uint16) error {
	return e.change(func() { delete(e.live, id) })
}

func (e *fakeExporter) change(apply func()) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failing {
		return errInjected
	}
	apply()
	return nil
}

// fixture is a Manager that can be restarted on its disk.
type fixture struct {
	*Manager
	t        *testing.T
	root     string
	exporter *fakeExporter
	options  Options
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, root: t.TempDir(), options: Options{MaxVolumes: -1, Clients: allowlist.Everyone()}}
	f.restart()
	return f
}

func (f *fixture) restart() {
	f.t.Helper()
	if f.Manager != nil {
		f.disk.lock.Close()
	}
	disk, err := OpenDisk(f.t.Context(), f.root)
	check(f.t, err)
	f.exporter = &fakeExporter{live: map[uint16]Export{}}
	f.options.Exporter = f.exporter
	f.Manager, err = NewManager(disk, f.options)
	check(f.t, err)
	for _, export := range f.Exports() {
		f.exporter.live[export.ID] = export
	}
}

func spec(name string) Spec {
	return Spec{Name: name, Size: 1, Owner: Owner{UID: os.Getuid(), Mode: 0o770}}
}

// create makes a volume with a file in it.
func (f *fixture) create(name string) Volume {
	f.t.Helper()
	v, err := f.Create(f.t.Context(), spec(name))
	check(f.t, err)
	f.write(name+"/data", name)
	return v
}

func (f *fixture) write(path, text string) {
	f.t.Helper()
	check(f.t, os.WriteFile(filepath.Join(f.root, path), []byte(text), 0o600))
}

func (f *fixture) exists(path string) bool {
	_, err := os.Lstat(filepath.Join(f.root, path))
	return err == nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
