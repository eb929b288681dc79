package quota

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	batchSize = 256
	// maxDepth bounds the open directories. No path that the kernel accepts is as deep.
	maxDepth = 2048
)

var errTooDeep = fmt.Errorf("its directories are nested more than %d deep; remove those", maxDepth)

// entry is a name in an open directory.
type entry struct {
	parent int
	name   string
	stat   unix.Statx_t
}

// walker visits what is below a directory that strangers fill, and may change meanwhile. It
// follows no symlink and enters no other mount. It goes on after a failure, and returns the first.
type walker struct {
	// enter sees every entry, and says whether to look into it if it is a directory.
	enter func(*entry) (bool, error)
	// leave, if set, sees a directory again after what is in it.
	leave func(dir *os.File, before *unix.Statx_t) error

	top unix.Statx_t
}

func openDir(parent int, name string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(parent, name, flags|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) { // only for one's own files, without FOWNER
		fd, err = unix.Openat(parent, name, flags, 0)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func statAt(parent int, name string, stat *unix.Statx_t) error {
	return unix.Statx(parent, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_BASIC_STATS|unix.STATX_MNT_ID, stat)
}

func (w *walker) walk(ctx context.Context, top *os.File) error {
	if err := statAt(int(top.Fd()), "", &w.top); err != nil {
		return err
	}
	return w.walkEntries(ctx, top, 0)
}

func (w *walker) walkEntries(ctx context.Context, dir *os.File, depth int) (failure error) {
	e := entry{parent: int(dir.Fd())}
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(batchSize)
		if errors.Is(err, io.EOF) {
			return failure
		} else if err != nil {
			return cmp.Or(failure, unlessGone(err))
		}
		for _, e.name = range names {
			failure = cmp.Or(failure, unlessGone(w.visit(ctx, &e, depth)))
		}
	}
	return ctx.Err()
}

func (w *walker) visit(ctx context.Context, e *entry, depth int) error {
	if err := statAt(e.parent, e.name, &e.stat); err != nil {
		return err
	}
	if e.stat.Mnt_id != w.top.Mnt_id {
		return nil
	}
	if look, err := w.enter(e); err != nil || !look || fileType(&e.stat) != unix.S_IFDIR {
		return err
	}
	if depth >= maxDepth {
		return errTooDeep
	}
	dir, err := openDir(e.parent, e.name)
	if err != nil {
		return errors.Unwrap(err) // users' names stay out of events
	}
	defer dir.Close()
	if err = w.walkEntries(ctx, dir, depth+1); err == nil && w.leave != nil {
		err = w.leave(dir, &e.stat)
	}
	return err
}

// unlessGone forgives an entry that was removed or replaced while we looked.
func unlessGone(err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	return err
}
