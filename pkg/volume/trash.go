package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

const purgeRetryInterval = time.Minute

// trash holds deleted volumes until they are purged, so that a delete costs one rename however
// many files there are.
type trash struct {
	dir   string
	added chan struct{}
}

func newTrash(dir string) *trash { return &trash{dir: dir, added: make(chan struct{}, 1)} }

// add moves dir into the trash, unless it is already gone.
func (t *trash) add(dir, name string) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := atomicfile.Rename(dir, filepath.Join(t.dir, name)); err != nil {
		return fmt.Errorf("cannot move the volume to the trash: %w", err)
	}
	select {
	case t.added <- struct{}{}:
	default:
	}
	return nil
}

func (t *trash) empty() error {
	entries, err := os.ReadDir(t.dir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(t.dir, entry.Name())))
	}
	return err
}

// Purge frees the space of deleted volumes, until ctx ends.
func (m *Manager) Purge(ctx context.Context) {
	for {
		var retry <-chan time.Time
		if err := m.trash.empty(); err != nil {
			klog.ErrorS(err, "Cannot purge deleted volumes; will try again")
			retry = time.After(purgeRetryInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-m.trash.added:
		case <-retry:
		}
	}
}
