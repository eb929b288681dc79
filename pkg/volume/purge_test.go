package volume

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func keptFor(retention time.Duration) func(*Spec) {
	return func(s *Spec) { s.TrashSeconds = new(int64(retention.Seconds())) }
}

// fillTrash deletes volumes in another order than that in which they expire.
func fillTrash(f *fixture) {
	f.create("day", keptFor(24*time.Hour))
	f.create("default")
	f.create("minute", keptFor(time.Minute))
	for _, name := range []string{"day", "default", "minute"} {
		check(f.t, f.remove(name))
	}
}

func TestTrashIsPurgedWhenItsTimeIsUp(t *testing.T) {
	f := newFixture(t)
	fillTrash(f)
	f.restart()
	for _, step := range []struct {
		wait time.Duration
		left []string
	}{
		{0, []string{"day", "default", "minute"}},
		{2 * time.Minute, []string{"day", "default"}},
		{2 * time.Hour, []string{"day"}},
		{25 * time.Hour, nil},
	} {
		assertEqual(t, "the news", f.purgeAfter(step.wait), nil)
		assertEqual(t, "the trash after "+step.wait.String(), f.inTrash(), step.left)
	}
}

func TestLowDiskPurgesThoseNearestToExpiryAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		least MinFree
		space func(free uint64) space
	}{
		"percent": {MinFree{Percent: 15}, func(free uint64) space { return space{bytes: 100, freeBytes: free} }},
		"size":    {MinFree{Bytes: 15}, func(free uint64) space { return space{bytes: 100, freeBytes: free} }},
		"inodes":  {MinFree{Percent: 15}, func(free uint64) space { return space{100, 100, 100, free} }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.options.MinFree = c.least
			f.restart()
			fillTrash(f)
			f.sys.space = func() space { return c.space(uint64(30 - 10*len(f.inTrash()))) }
			assertFails(t, f.Admit(spec("new")), "-min-free")

			heard := f.purgeAfter(0)
			f.checkRoom(&heard)
			assertEqual(t, "the news", heard, news{"early minute", "early default", "room"})
			assertEqual(t, "the trash", f.inTrash(), []string{"day"})
			check(t, f.Admit(spec("new")))
		})
	}
}

func TestPurgeLeavesWhatItDoesNotUnderstand(t *testing.T) {
	f := newFixture(t)
	fillTrash(f)
	damaged, _ := f.catalog.getTrashed("default")
	check(t, os.WriteFile(f.disk.trashPath(damaged)+recordSuffix, nil, 0o600))
	foreign := []string{filepath.Join(stateDirName, trashDir, "notes"), filepath.Join(stateDirName, erasingDir, "notes")}
	for _, path := range foreign {
		f.write(path, "")
	}
	f.restart()
	f.purgeAfter(25 * time.Hour)
	assertEqual(t, "the trash", f.inTrash(), []string{"default"})
	assertEqual(t, "that others' files exist", f.exists(foreign[0]) && f.exists(foreign[1]), true)
}

func TestOneFailingPurgeStopsNoOther(t *testing.T) {
	f := newFixture(t)
	fillTrash(f)
	f.sys.arm(faultError, 1)
	assertEqual(t, "the number of failures", len(f.purgeAfter(25*time.Hour)), 1)
	assertEqual(t, "the trash", f.inTrash(), []string{"minute"})
}

func FuzzTrashName(f *testing.F) {
	f.Add("pvc-1@20260102T150405.000Z")
	f.Add("../a@20260102T150405,000Z")
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, ours := parseTrashName(text); ours && (filepath.Base(text) != text || newTrashed(parsed.Volume, parsed.deleted).dirName() != text) {
			t.Fatalf("%q reads as %+v", text, parsed)
		}
	})
}
