package quota

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

const (
	sectorBytes = 512
	// largeFile is the size from which a file is remembered, so that it counts once if it moves during a scan.
	largeFile = 256 << 10
)

// scan adds up the blocks of what is in dir. dir's own are left out: ext4 never shrinks a directory,
// so they could keep an empty volume full.
func scan(ctx context.Context, dir string, p *pace) (used int64, err error) {
	top, err := openDir(unix.AT_FDCWD, dir)
	if err != nil {
		return 0, err
	}
	defer top.Close()

	began := p.take()
	defer func() { p.giveBack(began) }()
	seen := map[uint64]bool{}
	w := walker{enter: func(e *entry) (bool, error) {
		if time.Since(began) > turnLength {
			p.giveBack(began)
			began = p.take()
		}
		bytes := bytesOf(&e.stat)
		if e.stat.Nlink > 1 || fileType(&e.stat) == unix.S_IFDIR || bytes >= largeFile {
			if seen[e.stat.Ino] {
				return false, nil
			}
			seen[e.stat.Ino] = true
		}
		used += bytes
		return true, nil
	}}
	err = w.walk(ctx, top)
	return used, err
}

// bytesOf leaves out the blocks past a file's end, which XFS takes in advance for a while: up to
// as many again as the file has. Over NFS, nobody can ask for such blocks.
func bytesOf(stat *unix.Statx_t) int64 {
	bytes := int64(stat.Blocks) * sectorBytes
	if fileType(stat) == unix.S_IFREG {
		return min(bytes, roundUp(int64(stat.Size), min(int64(stat.Blksize), pageBytes)))
	}
	return bytes
}
