package quota

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

const mib = 1 << 20

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// writeNoise writes what no file system can compress, durably, so that its blocks are counted.
func writeNoise(t *testing.T, path string, bytes int, offset int64) {
	t.Helper()
	data := make([]byte, bytes)
	_, err := rand.Read(data)
	check(t, err, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o644)
	check(t, err)
	_, err = file.WriteAt(data, offset)
	check(t, err, file.Sync(), file.Close())
}

func TestScanCountsWhatTheDiskGivesUp(t *testing.T) {
	for name, fill := range map[string]func(dir string){
		"a file in a directory": func(dir string) { writeNoise(t, dir+"/a/b/file", 4*mib, 0) },
		"hard links": func(dir string) {
			writeNoise(t, dir+"/a/file", 4*mib, 0)
			check(t, os.Link(dir+"/a/file", dir+"/second"), os.Link(dir+"/a/file", dir+"/a/third"))
		},
		"a sparse file": func(dir string) { writeNoise(t, dir+"/file", 4*mib, 1<<30) },
		"blocks past the end": func(dir string) {
			writeNoise(t, dir+"/file", 4*mib, 0)
			file, err := os.OpenFile(dir+"/file", os.O_WRONLY, 0)
			check(t, err)
			check(t, unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, 4*mib, 4*mib), file.Close())
		},
		"symlinks and a FIFO": func(dir string) {
			outside := t.TempDir()
			writeNoise(t, dir+"/file", 4*mib, 0)
			writeNoise(t, outside+"/file", 4*mib, 0)
			check(t, os.Symlink(outside, dir+"/out"), os.Symlink(".", dir+"/loop"), unix.Mkfifo(dir+"/pipe", 0o644))
		},
	} {
		dir := t.TempDir()
		fill(dir)
		used, err := scan(t.Context(), dir, newPace())
		check(t, err)
		assertEqual(t, name+", in MiB", used/mib, 4)
	}
}

func TestEmptyVolumeUsesNothing(t *testing.T) {
	used, err := scan(t.Context(), t.TempDir(), newPace())
	check(t, err)
	assertEqual(t, "the use", used, 0)
}

func TestTreeThatIsTooDeepIsReportedAndTheRestCounted(t *testing.T) {
	dir := t.TempDir()
	writeNoise(t, dir+"/file", mib, 0)
	level, err := openDir(unix.AT_FDCWD, dir)
	check(t, err)
	for range maxDepth + 1 {
		check(t, unix.Mkdirat(int(level.Fd()), "d", 0o755))
		next, err := openDir(int(level.Fd()), "d")
		check(t, err, level.Close())
		level = next
	}
	check(t, level.Close())
	if used, err := scan(t.Context(), dir, newPace()); !errors.Is(err, errTooDeep) || used < mib {
		t.Fatalf("got %d, %v", used, err)
	}
}
