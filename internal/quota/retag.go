package quota

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

// retag moves a tree into project id. Meanwhile the top has the project marker without passing it
// on, by which a start after a crash knows that the tree is neither in nor out.
func (p *projects) retag(ctx context.Context, top *os.File, marker, id uint32) error {
	if err := p.sys.setTag(top, tag{project: marker}); err != nil {
		return err
	}
	links := relinker{projects: p, id: id}
	defer links.close()
	announced := false
	w := walker{
		enter: func(e *entry) (bool, error) {
			if !announced {
				announced = true
				klog.InfoS("Changing the quota mode of a volume, file by file", "dir", top.Name())
			}
			switch kind := fileType(&e.stat); {
			case kind == unix.S_IFREG || kind == unix.S_IFDIR:
				return true, unlessImmutable(p.retagEntry(e, tag{id, id != 0 && kind == unix.S_IFDIR}))
			case kind == unix.S_IFLNK && id != 0 && e.stat.Nlink == 1:
				return false, unlessImmutable(links.replace(e))
			}
			return false, nil
		},
		leave: restoreTimes,
	}
	if err := w.walk(ctx, top); err != nil {
		return err
	}
	if err := restoreTimes(top, &w.top); err != nil {
		return err
	}
	return p.sys.setTag(top, tag{id, id != 0})
}

// unlessImmutable passes over what chattr has locked, which no client can add to.
func unlessImmutable(err error) error {
	if errors.Is(err, unix.EPERM) {
		return nil
	}
	return err
}

func (p *projects) retagEntry(e *entry, t tag) error {
	fd, err := unix.Openat(e.parent, e.name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), e.name)
	defer file.Close()
	return p.sys.setTag(file, t)
}

// restoreTimes undoes what replacing a symlink does to its directory.
func restoreTimes(dir *os.File, before *unix.Statx_t) error {
	var now unix.Statx_t
	if err := statAt(int(dir.Fd()), "", &now); err != nil || now.Mtime == before.Mtime {
		return err
	}
	return setTimes(int(dir.Fd()), ".", before)
}

func setTimes(parent int, name string, from *unix.Statx_t) error {
	return unix.UtimesNanoAt(parent, name, []unix.Timespec{
		{Sec: from.Atime.Sec, Nsec: int64(from.Atime.Nsec)}, {Sec: from.Mtime.Sec, Nsec: int64(from.Mtime.Nsec)},
	}, unix.AT_SYMLINK_NOFOLLOW)
}

// relinker replaces symlinks by equal ones that are born in the project. A symlink cannot be opened
// to set its project, and one from outside the project could not be renamed within the volume.
type relinker struct {
	*projects
	id  uint32
	dir *os.File
}

const draftLink = "link"

func (r *relinker) replace(e *entry) error {
	if err := r.prepare(); err != nil {
		return fmt.Errorf("cannot prepare %s: %v", r.scratch, err) //nolint:errorlint // the walk must not forgive it
	}
	target := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(e.parent, e.name, target)
	if err != nil {
		return err
	}
	dir := int(r.dir.Fd())
	_ = unix.Unlinkat(dir, draftLink, 0) // left by a failure, if at all
	err = unix.Symlinkat(string(target[:length]), dir, draftLink)
	if err == nil {
		err = unix.Fchownat(dir, draftLink, int(e.stat.Uid), int(e.stat.Gid), unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil {
		err = setTimes(dir, draftLink, &e.stat)
	}
	if err == nil {
		err = unix.Renameat(dir, draftLink, e.parent, e.name)
	}
	return err
}

func (r *relinker) prepare() error {
	if r.dir != nil {
		return nil
	}
	path := filepath.Join(r.scratch, fmt.Sprint(r.id))
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	dir, err := openDir(unix.AT_FDCWD, path)
	if err != nil {
		return err
	}
	if err := r.sys.setTag(dir, tag{r.id, true}); err != nil {
		dir.Close()
		return err
	}
	r.dir = dir
	return nil
}

func (r *relinker) close() {
	if r.dir == nil {
		return
	}
	r.dir.Close()
	if err := os.RemoveAll(r.dir.Name()); err != nil {
		klog.ErrorS(err, "Cannot remove a scratch directory")
	}
}
