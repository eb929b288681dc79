package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
)

func TestCreateIsSafeToRepeat(t *testing.T) {
	f := newFixture(t)
	first := f.create("a")
	check(t, os.Chmod(first.Path, 0o700))
	f.restart()

	changed := spec("a")
	changed.RootSquash = true
	again, err := f.Create(t.Context(), changed)
	check(t, err)
	info, err := os.Stat(first.Path)
	check(t, err)
	if !reflect.DeepEqual(again, first) || info.Mode().Perm() != 0o700 || len(f.exporter.live) != 1 {
		t.Fatalf("got %+v with mode %v and exports %v, want %+v", again, info.Mode(), f.exporter.live, first)
	}
}

func TestCreateGoesOnAfterAFailedExport(t *testing.T) {
	f := newFixture(t)
	f.exporter.failing = true
	if _, err := f.Create(t.Context(), spec("a")); !errors.Is(err, errInjected) {
		t.Fatalf("got %v", err)
	}
	f.exporter.failing = false
	if v := f.create("a"); v.ExportID != 1 || f.exporter.live[1].Dir != v.Path {
		t.Fatalf("got %+v and exports %v", v, f.exporter.live)
	}
}

func TestNoNameLeavesTheDisk(t *testing.T) {
	f := newFixture(t)
	outside := t.TempDir()
	check(t, os.Symlink(outside, filepath.Join(f.root, "link")))
	for _, name := range []string{"", ".", "..", "../a", "a/b", "/a", stateDirName, "a\n", `a"`, "link", strings.Repeat("a", 201)} {
		if _, err := f.Create(t.Context(), spec(name)); err == nil {
			t.Errorf("%q was created", name)
		}
		if err := f.Delete(t.Context(), name); err == nil {
			t.Errorf("%q was deleted", name)
		}
	}
	if f.Count() != 0 || len(f.exporter.live) != 0 {
		t.Fatalf("%d volumes and the exports %v are left", f.Count(), f.exporter.live)
	}
}

func TestConcurrentCreatesKeepToTheLimit(t *testing.T) {
	f := newFixture(t)
	f.options.MaxVolumes = 5
	f.restart()
	var wg sync.WaitGroup
	for i := range 40 {
		wg.Go(func() { _, _ = f.Create(t.Context(), spec(fmt.Sprint("v", i/2))) })
	}
	wg.Wait()
	if f.Count() != 5 || len(f.exporter.live) != 5 {
		t.Fatalf("there are %d volumes and %d exports", f.Count(), len(f.exporter.live))
	}
}

func TestUnfinishedCreateIsUndoneOnlyIfEmpty(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"empty", "used"} {
		f.create(name)
		r, _ := f.lookup(name)
		_, err := f.mark(r, stateCreating)
		check(t, err)
	}
	check(t, os.Remove(filepath.Join(f.root, "empty/data")))
	f.restart()
	if f.Has("empty") || f.exists("empty") || !f.exists("used/data") || len(f.exporter.live) != 0 {
		t.Fatalf("the records are %v", f.records)
	}
	if _, err := f.Create(t.Context(), spec("used")); err != nil || !f.exists("used/data") {
		t.Fatalf("the create did not finish: %v", err)
	}
}

func TestInterruptedDeleteIsFinishedAndNeverExportedAgain(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	f.exporter.failing = true
	if err := f.Delete(t.Context(), "a"); !errors.Is(err, errInjected) || !f.exists("a/data") {
		t.Fatalf("a volume that is still exported was moved: %v", err)
	}
	f.restart()
	if f.Has("a") || f.exists("a") || len(f.exporter.live) != 0 {
		t.Fatalf("the records are %v", f.records)
	}
	check(t, f.Delete(t.Context(), "a"))
	check(t, f.trash.empty())
	if entries, _ := os.ReadDir(f.trash.dir); len(entries) != 0 {
		t.Fatalf("the trash holds %v", entries)
	}
}

func TestDamagedRecordCostsOneExportAndNoData(t *testing.T) {
	f := newFixture(t)
	f.create("good")
	f.create("bad")
	f.write(stateDirName+"/volumes/bad.json", `{"version": 1, "sta`)
	f.restart()
	if err := f.Delete(t.Context(), "bad"); err == nil || !f.exists("bad/data") || len(f.exporter.live) != 1 {
		t.Fatalf("the delete gave %v, and the exports are %v", err, f.exporter.live)
	}
}

func TestVanishedDirectoryIsNotMadeAgain(t *testing.T) {
	f := newFixture(t)
	check(t, os.RemoveAll(f.create("a").Path))
	f.restart()
	if _, err := f.Create(t.Context(), spec("a")); err == nil || f.exists("a") || len(f.exporter.live) != 0 {
		t.Fatalf("the create gave %v, and the exports are %v", err, f.exporter.live)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"version":1,"state":"ready","name":"a","path":"/export/a","exportID":1,"allowedClients":["10.0.0.0/8"],"owner":{"gid":5}}`)
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseRecord("a", []byte(text))
		if err != nil {
			return
		}
		data, err := json.Marshal(r)
		check(t, err)
		again, err := parseRecord("a", data)
		if err != nil || again.ExportID != r.ExportID || again.ExportID == 0 || len(again.AllowedClients) != len(r.AllowedClients) {
			t.Fatalf("%q is written as %s, which reads as %+v, %v", text, data, again, err)
		}
	})
}
