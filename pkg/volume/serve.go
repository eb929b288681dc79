package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
)

// dirID tells a directory from another that was put in its place, which may get the same inode.
type dirID struct {
	inode uint64
	born  unix.StatxTimestamp
}

// Exports returns the export of every volume that is served.
func (m *Manager) Exports() []Export {
	var exports []Export
	m.catalog.each(func(e entry) {
		if e.served {
			exports = append(exports, m.exportOf(e))
		}
	})
	return exports
}

func (m *Manager) exportOf(e entry) Export {
	clients := m.opts.Clients
	if len(e.AllowedClients) > 0 {
		clients = allowlist.Intersect(e.AllowedClients, clients)
	}
	return Export{ID: e.ExportID, Dir: m.disk.volumeDir(e.Name), Path: e.Path, RootSquash: e.RootSquash, Clients: clients, Full: m.mustRefuse(e.Volume)}
}

// Serve limits and exports a volume unless that is done, or says why it cannot be. It never makes
// a directory. After ErrNotLimited the volume is served all the same.
func (m *Manager) Serve(ctx context.Context, name string) error {
	defer m.locks.lock(name)()
	if !m.Has(name) {
		return nil
	}
	_, err := m.serve(ctx, name)
	return explain(err)
}

func (m *Manager) serve(ctx context.Context, name string) (entry, error) {
	e, err := m.settle(name)
	if err != nil {
		return entry{}, err
	}
	dir, err := m.identify(name)
	if err != nil || e.dir != dir {
		// The export of a missing directory stays, for the mounts of one that was only moved.
		e.served, e.limited = false, false
		m.catalog.put(e)
	}
	if err == nil && e.dir != dir && e.State != StateCreating {
		m.measuring.Doubt(name)
	}
	if err == nil && e.dir != dir && e.dir != (dirID{}) {
		err = m.withdraw(ctx, name)
	}
	if err != nil {
		return entry{}, err
	}
	e.dir = dir
	// A large tree from another mode would never get through under the caller's deadline.
	limitErr := m.limit(context.WithoutCancel(ctx), &e)
	if full := m.mustRefuse(e.Volume); !e.served || e.refusing != full {
		err = m.opts.Exporter.Export(ctx, m.exportOf(e))
		e.served, e.refusing = err == nil, full
	}
	m.catalog.put(e)
	return e, cmp.Or(err, limitErr)
}

// withdraw unexports a volume whose directory is about to move. If it then stays, Serve undoes this.
func (m *Manager) withdraw(ctx context.Context, name string) error {
	e, err := m.settle(name)
	if err != nil {
		return err
	}
	e.served, e.limited = false, false // also if a call fails, since it may have taken effect
	m.catalog.put(e)
	if err := m.opts.Exporter.Unexport(ctx, e.ExportID); err != nil {
		return err
	}
	// A limit that stays costs one project id, which is no reason to keep a volume.
	if err := m.opts.Limiter.Release(m.disk.volumeDir(name)); err != nil {
		klog.ErrorS(err, "Cannot lift a volume's limit", "volume", name)
	}
	return nil
}

// identify refuses a symlink too, through which something else would be served.
func (m *Manager) identify(name string) (dirID, error) {
	dir := m.disk.volumeDir(name)
	var stat unix.Statx_t
	switch err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &stat); {
	case errors.Is(err, fs.ErrNotExist):
		return dirID{}, fmt.Errorf("the volume's directory %s has vanished from the server's disk. "+
			"Put it back, or make an empty one there to begin again, and it is served by itself", dir)
	case err != nil:
		return dirID{}, &fs.PathError{Op: "stat", Path: dir, Err: err}
	case stat.Mode&unix.S_IFMT != unix.S_IFDIR:
		return dirID{}, fmt.Errorf("%s is not a directory. Put the volume's directory there, and it is served by itself", dir)
	}
	return dirID{stat.Ino, stat.Btime}, nil
}
