package quota

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A disk's project ids are one of these ranges, which its id picks. They lie far above the ids
// that people, the kubelet and container engines count up from.
const (
	idsPerRange = 1 << 20
	firstRange  = 256
	rangeCount  = 1 << 10
)

// projects gives each directory a project of its own. The directory itself records which.
type projects struct {
	sys     system
	firstID uint32
	scratch string

	mu     sync.Mutex
	nextID uint32
	// These have the projects in hand, some of which are not yet on all of their directory.
	byDir   map[string]uint32
	holders map[uint32]string
}

func newProjects(sys system, diskID, scratch string) *projects {
	return &projects{
		sys: sys, scratch: scratch, byDir: map[string]uint32{}, holders: map[uint32]string{},
		firstID: (firstRange + crc32.ChecksumIEEE([]byte(diskID))%rangeCount) * idsPerRange,
		nextID:  rand.Uint32N(idsPerRange), // so that a start need not step over all ids in use
	}
}

func (p *projects) isOurs(id uint32) bool { return id-p.firstID < idsPerRange }

// join puts a directory into a project with that limit.
func (p *projects) join(ctx context.Context, path string, bytes int64) error {
	dir, current, err := p.open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	id, err := p.hold(dir, current.project)
	if err == nil && current != (tag{id, true}) {
		// With a limit, data that is already over it could not enter the project.
		if err = p.ensureLimit(dir, id, 0); err == nil {
			err = p.retag(ctx, dir, id, id)
		}
	}
	if err == nil {
		// With less than a block, ext4 would show the whole disk's size.
		err = p.ensureLimit(dir, id, uint64(roundUp(bytes, pageBytes)/limitUnit))
	}
	if err != nil {
		return fmt.Errorf("cannot set the project quota of %s: %w", path, err)
	}
	return nil
}

// leave takes a directory out of our project. Unlike a change of the limit, that needs no SYS_ADMIN.
func (p *projects) leave(ctx context.Context, path string) error {
	dir, current, err := p.open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if !p.isOurs(current.project) {
		return nil
	}
	if err := p.retag(ctx, dir, current.project, 0); err != nil {
		return fmt.Errorf("cannot lift the project quota of %s: %w", path, err)
	}
	_ = p.ensureLimit(dir, current.project, 0) // without the capability, the id stays taken and harms nobody
	return nil
}

func (p *projects) open(path string) (dir *os.File, t tag, err error) {
	if dir, err = openDir(unix.AT_FDCWD, path); err != nil {
		return nil, tag{}, err
	}
	if t, err = p.sys.tag(dir); err != nil {
		dir.Close()
		return nil, tag{}, fmt.Errorf("cannot read the project of %s: %w", path, err)
	}
	return dir, t, nil
}

// hold returns the directory's current project if that is ours and no other directory's, as it
// would be if it was moved out of another volume. Else it finds one that nobody uses.
func (p *projects) hold(dir *os.File, current uint32) (uint32, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, held := p.byDir[dir.Name()]
	switch {
	case held:
		return id, nil
	case p.isOurs(current) && p.holders[current] == "":
		id = current
	default:
		var err error
		if id, err = p.findFree(dir); err != nil {
			return 0, err
		}
	}
	p.byDir[dir.Name()], p.holders[id] = id, dir.Name()
	return id, nil
}

func (p *projects) findFree(dir *os.File) (uint32, error) {
	for range idsPerRange {
		p.nextID = (p.nextID + 1) % idsPerRange
		id := p.firstID + p.nextID
		if p.holders[id] != "" {
			continue
		}
		entry, err := p.sys.quota(dir, id)
		if entry.valid = 0; err != nil || entry == (quotaEntry{}) {
			return id, err
		}
	}
	return 0, errors.New("every project id of this disk's range is in use")
}

func (p *projects) ensureLimit(dir *os.File, id uint32, units uint64) error {
	entry, err := p.sys.quota(dir, id)
	if err != nil || entry.hardLimit == units && entry.softLimit == 0 {
		return err
	}
	return p.sys.setLimit(dir, id, units)
}

// release leaves the files in their project, so the id is free only once they are gone.
func (p *projects) release(path string) error {
	p.mu.Lock()
	id, held := p.byDir[path]
	delete(p.byDir, path)
	delete(p.holders, id)
	p.mu.Unlock()
	if !held {
		return nil
	}
	dir, err := openDir(unix.AT_FDCWD, path)
	if err != nil {
		return unlessGone(err)
	}
	defer dir.Close()
	return p.ensureLimit(dir, id, 0)
}

// use is known for a directory that has joined a project.
func (p *projects) use(path string) (bytes int64, known bool, err error) {
	p.mu.Lock()
	id, held := p.byDir[path]
	p.mu.Unlock()
	if !held {
		return 0, false, nil
	}
	dir, current, err := p.open(path)
	if err != nil {
		return 0, true, err
	}
	defer dir.Close()
	entry, err := p.sys.quota(dir, id)
	return int64(entry.bytes), current == tag{id, true}, err
}
