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
	"time"

	"golang.org/x/sys/unix"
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
	f.sys.always = "export"
	if _, err := f.Create(t.Context(), spec("a")); !errors.Is(err, errInjected) {
		t.Fatalf("got %v", err)
	}
	f.sys.always = ""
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
		if err := f.remove(name); err == nil {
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
		_, err := f.Create(t.Context(), spec(name))
		check(t, err)
	}
	f.write("used/data", "")
	f.create("bound")
	check(t, os.Remove(filepath.Join(f.root, "bound/data")))
	for _, name := range []string{"empty", "used", "bound"} {
		check(t, f.Abandon(t.Context(), name))
	}
	assertEqual(t, "what exists", []bool{f.exists("empty"), f.exists("used/data"), f.exists("bound")}, []bool{false, true, true})
	assertEqual(t, "the number of exports", len(f.exporter.live), 2)
}

func TestDeleteThatIsCalledOffKeepsTheVolume(t *testing.T) {
	f := newFixture(t)
	v := f.create("a")
	assertFails(t, f.Delete(t.Context(), "a", func() error { return errInjected }), errInjected.Error())
	check(t, f.Serve(t.Context(), "a"))
	assertEqual(t, "the export", f.exporter.live[v.ExportID].Dir, v.Path)
}

func TestDamagedRecordCostsOneExportAndNoData(t *testing.T) {
	for name, damage := range map[string]func(*fixture){
		"cut short": func(f *fixture) { f.write(recordOf("pvc-bad"), `{"version": 1, "sta`) },
		"empty":     func(f *fixture) { f.write(recordOf("pvc-bad"), "") },
		"missing":   func(f *fixture) { check(t, os.Remove(f.disk.recordFile("pvc-bad"))) },
		"another's": func(f *fixture) { f.write(recordOf("pvc-bad"), f.read(recordOf("pvc-good"))) },
		"id twice": func(f *fixture) {
			f.write(recordOf("pvc-bad"), strings.ReplaceAll(f.read(recordOf("pvc-good")), "pvc-good", "pvc-bad"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.create("pvc-good")
			check(t, os.Chtimes(f.disk.recordFile("pvc-good"), time.Time{}, time.Unix(1, 0)))
			bad := f.create("pvc-bad")
			damage(f)
			f.restart()
			assertFails(t, f.Damage("pvc-bad"), "pvc-bad.json cannot be used")
			assertFails(t, f.remove("pvc-bad"), "its data is kept")
			assertEqual(t, "the number of exports", len(f.exporter.live), 1)

			check(t, errors.Join(f.Recover(t.Context(), bad), f.Serve(t.Context(), "pvc-bad"), f.Damage("pvc-bad")))
			assertEqual(t, "the export", f.exporter.live[bad.ExportID].Dir, bad.Path)
			assertEqual(t, "the data", f.read("pvc-bad/data"), "pvc-bad")
		})
	}
}

func TestNewerRecordIsNeverOverwritten(t *testing.T) {
	f := newFixture(t)
	v := f.create("a")
	const newer = `{"version": 2, "name": {"new": "shape"}}`
	f.write(recordOf("a"), newer)
	f.restart()
	_, err := f.Create(t.Context(), spec("a"))
	assertFails(t, err, "run that version")
	assertFails(t, f.Recover(t.Context(), v), "run that version")
	assertEqual(t, "the record", f.read(recordOf("a")), newer)
}

func TestRecordSavedByAnEditorReadsTheSame(t *testing.T) {
	f := newFixture(t)
	want := f.create("a")
	f.write(recordOf("a"), "\ufeff\r\n"+strings.NewReplacer("\n", "\r\n", "exportID", "exportid").Replace(f.read(recordOf("a"))))
	f.restart()
	got, _ := f.Get("a")
	assertEqual(t, "the volume", got, want)
}

func TestVanishedDirectoryIsReportedAndNotMadeAgain(t *testing.T) {
	f := newFixture(t)
	v := f.create("a")
	f.create("b")
	check(t, os.Rename(v.Path, v.Path+".moved"))
	var heard news
	f.sweep(unix.Timespec{}, &heard)
	assertEqual(t, "the news", heard, news{"changed a"})

	f.restart()
	_, err := f.Create(t.Context(), spec("a"))
	assertFails(t, err, "has vanished")
	if f.exists("a") || len(f.exporter.live) != 1 {
		t.Fatalf("the exports are %v", f.exporter.live)
	}

	check(t, os.Rename(v.Path+".moved", v.Path))
	check(t, f.Serve(t.Context(), "a"))
	assertEqual(t, "the export", f.exporter.live[v.ExportID].Dir, v.Path)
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
