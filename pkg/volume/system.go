package volume

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
	"nfs-provisioner.io/nfs-provisioner/internal/reserve"
	"nfs-provisioner.io/nfs-provisioner/internal/treeremove"
)

// system is every step by which volumes change the disk, so that a test can make each one fail.
type system interface {
	atomicfile.System
	// SetOwner is durable.
	SetOwner(dir string, owner Owner) error
	RemoveTree(ctx context.Context, path string) error
	Space(dir string) (space, error)
}

type realSystem struct{ atomicfile.OS }

func (realSystem) SetOwner(path string, owner Owner) error {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	gid := os.Getegid()
	if owner.GID != nil {
		gid = *owner.GID
	}
	if err := dir.Chown(owner.UID, gid); err != nil {
		return err
	}
	if err := unix.Fchmod(int(dir.Fd()), owner.Mode); err != nil {
		return &fs.PathError{Op: "chmod", Path: path, Err: err}
	}
	return dir.Sync()
}

func (realSystem) RemoveTree(ctx context.Context, path string) error {
	return treeremove.All(ctx, path)
}

func (realSystem) Space(dir string) (space, error) {
	var stats unix.Statfs_t
	err := unix.Statfs(dir, &stats)
	block := uint64(stats.Frsize)
	return space{bytes: stats.Blocks * block, freeBytes: stats.Bavail * block, inodes: stats.Files, freeInodes: stats.Ffree}, err
}

// explain adds the next step to an error of the disk.
func explain(err error) error {
	var errno unix.Errno
	switch {
	case reserve.IsFull(err):
		return fmt.Errorf("%w. Delete data or claims, or grow the server's disk (chart: persistence.size)", err)
	case errors.As(err, &errno) && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w. Check the server's disk and its mounts", err)
	}
	return err
}

// isAbsent is false when in doubt, since absence is a reason to drop records.
func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func hasEntries(path string) bool {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

func listDir(path string) ([]string, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(0)
}
