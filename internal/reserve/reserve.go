// Package reserve holds bytes and inodes of a disk, to give them up when the server's own small
// writes find it full.
package reserve

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// The size of a whole reserve.
const (
	Files = 128
	Bytes = Files * fileBytes

	fileBytes = 32 << 10
	// releaseStep is small, because a busy client may take what is given up before we can.
	releaseStep = 4
)

// Reserve is a directory of files that hold nothing but their space.
type Reserve struct {
	dir string

	mu    sync.Mutex
	whole bool
}

// New returns the reserve in dir, without touching the disk.
func New(dir string) *Reserve { return &Reserve{dir: dir} }

// IsFull reports whether err says that a disk has no bytes or no inodes left.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// Spend calls write, and again after giving up some of the reserve for as long as the disk is full.
func (r *Reserve) Spend(write func() error) error {
	for {
		if err := write(); !IsFull(err) || !r.release() {
			return err
		}
	}
}

func (r *Reserve) release() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.whole = false
	released := 0
	for i := 0; i < Files && released < releaseStep; i++ {
		if os.Remove(r.file(i)) == nil {
			released++
		}
	}
	return released > 0
}

// Fill makes the reserve whole. It costs nothing when it is.
func (r *Reserve) Fill() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.whole {
		return nil
	}
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	for i := range Files {
		if err := allocate(r.file(i)); err != nil {
			return err
		}
	}
	r.whole = true
	return nil
}

func (r *Reserve) file(i int) string { return filepath.Join(r.dir, strconv.Itoa(i)) }

// allocate writes noise, because a file system that compresses would give zeros no space.
func allocate(path string) error {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) == nil && stat.Blocks*512 >= fileBytes {
		return nil
	}
	noise := make([]byte, fileBytes)
	_, _ = rand.Read(noise) // never fails
	return os.WriteFile(path, noise, 0o600)
}
