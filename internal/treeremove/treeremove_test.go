package treeremove

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertRemoves(t *testing.T, path string) {
	t.Helper()
	check(t, All(t.Context(), path))
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("%s is still there: %v", path, err)
	}
}

func TestEveryKindOfEntryGoesAndNoLinkIsFollowed(t *testing.T) {
	base := t.TempDir()
	tree, outside := base+"/tree", base+"/outside"
	check(t, errors.Join(
		os.MkdirAll(tree+"/full/empty", 0o700), os.Mkdir(outside, 0o700), os.WriteFile(outside+"/file", []byte("kept"), 0o600),
		os.Symlink(outside, tree+"/absolute"), os.Symlink("../../outside", tree+"/full/relative"), os.Symlink("loop", tree+"/loop"),
		os.Link(outside+"/file", tree+"/hard"), unix.Mkfifo(tree+"/fifo", 0o600), os.WriteFile(tree+"/-\n\xff", nil, 0),
		os.Symlink(outside, base+"/top")))
	for i := range 2*batchSize + 1 {
		check(t, os.WriteFile(fmt.Sprint(tree, "/full/", i), nil, 0o600))
	}

	for _, name := range []string{"tree", "top", "absent"} {
		assertRemoves(t, filepath.Join(base, name))
	}
	if data, err := os.ReadFile(outside + "/file"); string(data) != "kept" {
		t.Fatalf("the file outside holds %q: %v", data, err)
	}
}

func TestDepthNeedsNoMoreOpenFiles(t *testing.T) {
	const openFiles = 4 * maxDepth
	tree := t.TempDir() + "/tree"
	check(t, os.Mkdir(tree, 0o700))
	for range 8 * openFiles {
		check(t, errors.Join(os.Rename(tree, tree+".old"), os.Mkdir(tree, 0o700), os.Rename(tree+".old", tree+"/directory")))
	}
	var limit unix.Rlimit
	check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: openFiles, Max: limit.Max}))
	defer func() { check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }()

	assertRemoves(t, tree)
}

func TestRemovalStopsWithItsContext(t *testing.T) {
	tree := t.TempDir()
	check(t, os.WriteFile(tree+"/file", nil, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := All(ctx, tree); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
