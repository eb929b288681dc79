package server

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func assertClients(t *testing.T, root string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(filepath.Join(root, clientListsDir, "node0"))
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s lists %v, want %v", root, got, want)
	}
}

func TestClientListLeavesAFullDiskAndComesBack(t *testing.T) {
	full := true
	list := newReclaimList(Options{StateDir: t.TempDir(), RunDir: t.TempDir(), WithRoom: func(write func() error) error {
		if full {
			return syscall.ENOSPC
		}
		return write()
	}}, 0)
	lists := filepath.Join(list.onDisk, clientListsDir)
	if err := errors.Join(os.MkdirAll(lists+"/node0.a/first", 0o700), os.Symlink("node0.a", lists+"/node0")); err != nil {
		t.Fatal(err)
	}

	list.prepare()
	if err := os.Mkdir(filepath.Join(list.root(), clientListsDir, "node0", "second"), 0o700); err != nil {
		t.Fatal(err)
	}
	list.prepare()
	assertClients(t, list.root(), "first", "second")
	assertClients(t, list.onDisk)

	full = false
	list.prepare()
	assertClients(t, list.onDisk, "first", "second")
	if list.root() != list.onDisk {
		t.Fatalf("Ganesha is given %s", list.root())
	}
}

func TestOnlyTheCurrentListOfClientsIsKept(t *testing.T) {
	dir := t.TempDir()
	for _, list := range []string{"node0.current/client", "node0.unused/client", "node1.other"} {
		if err := os.MkdirAll(filepath.Join(dir, list), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("node0.current", filepath.Join(dir, "node0")); err != nil {
		t.Fatal(err)
	}
	dropUnusedLists(dir, "node0")
	left, _ := filepath.Glob(dir + "/*")
	if want := []string{dir + "/node0", dir + "/node0.current", dir + "/node1.other"}; !slices.Equal(left, want) {
		t.Fatalf("got %v", left)
	}
}
