package volume

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

var errInjected = errors.New("injected failure")

type faultKind string

const (
	// faultError fails one step, which has no effect.
	faultError faultKind = "error"
	// faultPartial fails one step, after as much of its effect as a real failure can leave.
	faultPartial faultKind = "partial"
	// faultCrash is faultPartial, and no later step has any effect.
	faultCrash faultKind = "crash"
	// faultPowerCut is faultCrash, and changes to directories that were not synced are lost.
	faultPowerCut faultKind = "power cut"
)

func allFaults() []faultKind { return []faultKind{faultError, faultPartial, faultCrash, faultPowerCut} }

func (k faultKind) isFatal() bool { return k == faultCrash || k == faultPowerCut }

// faults counts the steps of the disk and the exporter, and fails one.
type faults struct {
	mu   sync.Mutex
	kind faultKind
	// countdown is the number of the step to fail, from 1.
	countdown int
	// struck names the step that has failed.
	struck string
	// always fails every step of that name.
	always string
}

func (f *faults) arm(kind faultKind, step int) { f.kind, f.countdown, f.struck = kind, step, "" }

func (f *faults) step(name string, whole func() error, part func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if name == f.always || f.struck != "" && f.kind.isFatal() {
		return errInjected
	}
	if f.countdown--; f.countdown != 0 {
		return whole()
	}
	f.struck = name
	if f.kind != faultError && part != nil {
		part()
	}
	return errInjected
}

// unsynced is a change that a sync of one of its directories makes durable.
type unsynced struct {
	dirs []string
	undo func()
}

// faultySystem changes a real directory. It only takes note of syncs, which makes it quick.
type faultySystem struct {
	faults
	space   func() space
	pending []unsynced
}

// newFaultySystem has a disk that is too small for a reserve.
func newFaultySystem() *faultySystem {
	return &faultySystem{space: func() space { return space{bytes: 100, freeBytes: 100} }}
}

func (s *faultySystem) cutPower() {
	for _, change := range slices.Backward(s.pending) {
		change.undo()
	}
	s.pending = nil
}

func (s *faultySystem) note(err error, undo func(), paths ...string) error {
	if err == nil {
		for i, path := range paths {
			paths[i] = filepath.Dir(path)
		}
		s.pending = append(s.pending, unsynced{paths, undo})
	}
	return err
}

// restorer returns what puts back the file or the empty directory that is now at path.
func restorer(path string) func() {
	if data, err := os.ReadFile(path); err == nil {
		return func() { _ = os.WriteFile(path, data, 0o600) }
	} else if !isAbsent(path) {
		return func() { _ = os.Mkdir(path, 0o700) }
	}
	return func() { _ = os.Remove(path) }
}

func (s *faultySystem) WriteFile(path string, data []byte) error {
	write := func(data []byte) error {
		undo := restorer(path)
		return s.note(os.WriteFile(path, data, 0o600), undo, path)
	}
	return s.step("write", func() error { return write(data) }, func() { _ = write(data[:len(data)/2]) })
}

func (s *faultySystem) Rename(from, to string) error {
	return s.step("rename", func() error {
		restore := restorer(to)
		return s.note(os.Rename(from, to), func() { _ = os.Rename(to, from); restore() }, from, to)
	}, nil)
}

func (s *faultySystem) Remove(path string) error {
	return s.step("remove", func() error {
		undo := restorer(path)
		return s.note(os.Remove(path), undo, path)
	}, nil)
}

func (s *faultySystem) Mkdir(path string) error {
	return s.step("mkdir", func() error { return s.note(os.Mkdir(path, 0o700), func() { _ = os.Remove(path) }, path) }, nil)
}

func (s *faultySystem) SyncDir(path string) error {
	sync := func() {
		s.pending = slices.DeleteFunc(s.pending, func(change unsynced) bool { return slices.Contains(change.dirs, path) })
	}
	return s.step("sync", func() error { sync(); return nil }, sync)
}

func (s *faultySystem) SetOwner(dir string, owner Owner) error {
	return s.step("chown", func() error { return os.Chmod(dir, os.FileMode(owner.Mode).Perm()) }, nil)
}

func (s *faultySystem) RemoveTree(ctx context.Context, path string) error {
	return s.step("erase", func() error { return realSystem{}.RemoveTree(ctx, path) }, func() { _ = os.Remove(filepath.Join(path, "data")) })
}

func (s *faultySystem) Space(string) (space, error) { return s.space(), nil }
