package volume

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDiskHasOneWriterAndKeepsItsID(t *testing.T) {
	f := newFixture(t)
	id := f.disk.ID()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := OpenDisk(ctx, f.root); !errors.Is(err, context.Canceled) {
		t.Fatalf("a second open gave %v", err)
	}
	f.restart()
	if f.disk.ID() != id || newFixture(t).disk.ID() == id {
		t.Fatalf("the id %s became %s", id, f.disk.ID())
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	root := t.TempDir()
	state := filepath.Join(root, stateDirName)
	check(t, os.Mkdir(state, 0o700))
	check(t, os.WriteFile(filepath.Join(state, identityFile), []byte(`{"format": 2, "id": {"new": "shape"}}`), 0o600))
	_, err := OpenDisk(t.Context(), root)
	if entries, _ := os.ReadDir(state); err == nil || !strings.Contains(err.Error(), "has format 2") || len(entries) != 1 {
		t.Fatalf("got %v, and the directory holds %v", err, entries)
	}
}

func TestDiskWithVolumesNeverGetsANewID(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	f.disk.lock.Close()
	for _, damage := range []func(){
		func() { f.write(stateDirName+"/"+identityFile, "") },
		func() { check(t, os.Remove(f.disk.statePath(identityFile))) },
	} {
		damage()
		if _, err := OpenDisk(t.Context(), f.root); err == nil || !strings.Contains(err.Error(), "disk-id annotation") {
			t.Fatalf("got %v", err)
		}
	}
}
