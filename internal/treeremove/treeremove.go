// Package treeremove erases a directory tree that strangers have filled.
package treeremove

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	batchSize = 1024
	// maxDepth bounds the open directories. A deeper one is moved up to the top of the tree.
	maxDepth = 64
)

var errMount = errors.New("something is mounted there; unmount it")

// All removes path and what is below it. It follows no symlink and enters no other mount, not
// even a bind mount of the same file system. It removes what it can, and returns the first failure.
func All(ctx context.Context, path string) error {
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	r := remover{}
	if r.mount, _, err = identify(parent); err != nil {
		return err
	}
	return r.remove(ctx, parent, filepath.Base(path), 0)
}

// mountID has the device too, which tells btrfs subvolumes apart and works before Linux 5.8.
type mountID struct {
	id           uint64
	major, minor uint32
}

func identify(dir *os.File) (mount mountID, inode uint64, err error) {
	var stat unix.Statx_t
	err = unix.Statx(int(dir.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID|unix.STATX_INO, &stat)
	return mountID{stat.Mnt_id, stat.Dev_major, stat.Dev_minor}, stat.Ino, err
}

type remover struct {
	mount mountID
	top   *os.File
	// changes counts what was removed or moved, to tell when another pass is of use.
	changes int
}

func (r *remover) remove(ctx context.Context, parent *os.File, name string, depth int) error {
	err := unix.Unlinkat(int(parent.Fd()), name, 0)
	if errors.Is(err, unix.EISDIR) {
		// Tried first, because every kernel answers "busy" for a mount point.
		err = unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
		if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) {
			return r.removeFull(ctx, parent, name, depth)
		}
	}
	return r.result(parent, name, err)
}

func (r *remover) removeFull(ctx context.Context, parent *os.File, name string, depth int) error {
	fd, err := unix.Openat(int(parent.Fd()), name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return r.result(parent, name, err)
	}
	dir := os.NewFile(uintptr(fd), filepath.Join(parent.Name(), name))
	defer dir.Close()
	mount, inode, err := identify(dir)
	switch {
	case err != nil || mount != r.mount:
		return r.result(parent, name, cmp.Or(err, errMount))
	case depth == 0:
		r.top = dir
	case depth > maxDepth:
		return r.result(parent, name, unix.Renameat(int(parent.Fd()), name, int(r.top.Fd()), fmt.Sprintf(".deep-%d-%d", inode, r.changes)))
	}
	for {
		before := r.changes
		failure := r.removeEntries(ctx, dir, depth+1)
		err := unix.Unlinkat(int(parent.Fd()), name, unix.AT_REMOVEDIR)
		// Only the top makes further passes, which find what was moved there or missed anywhere.
		if err == nil {
			return r.result(parent, name, nil)
		} else if depth > 0 || r.changes == before {
			return cmp.Or(failure, r.result(parent, name, err))
		}
	}
}

func (r *remover) removeEntries(ctx context.Context, dir *os.File, depth int) (failure error) {
	if _, err := dir.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(batchSize)
		if errors.Is(err, io.EOF) {
			return failure
		} else if err != nil {
			return err
		}
		for _, name := range names {
			failure = cmp.Or(failure, r.remove(ctx, dir, name, depth))
		}
	}
	return ctx.Err()
}

func (r *remover) result(parent *os.File, name string, err error) error {
	switch {
	case err == nil:
		r.changes++
		return nil
	case errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.EBUSY):
		err = errMount
	}
	return fmt.Errorf("cannot remove %.300q: %w", filepath.Join(parent.Name(), name), err)
}
