package quota

import (
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

var errInjected = errors.New("injected failure")

// fakeKernel keeps tags by inode. test/kernel has the real one.
type fakeKernel struct {
	tags   map[uint64]tag
	quotas map[uint32]quotaEntry
	// changesLeft, once it has fallen to 0, fails every change.
	changesLeft int
}

func inodeOf(file *os.File) uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(int(file.Fd()), &stat)
	return stat.Ino
}

func (k *fakeKernel) change(apply func()) error {
	if k.changesLeft == 0 {
		return errInjected
	}
	k.changesLeft--
	apply()
	return nil
}

func (k *fakeKernel) tag(file *os.File) (tag, error) { return k.tags[inodeOf(file)], nil }

func (k *fakeKernel) setTag(file *os.File, t tag) error {
	return k.change(func() { k.tags[inodeOf(file)] = t })
}

func (k *fakeKernel) quota(_ *os.File, id uint32) (quotaEntry, error) { return k.quotas[id], nil }

func (k *fakeKernel) setLimit(_ *os.File, id uint32, units uint64) error {
	return k.change(func() { k.quotas[id] = quotaEntry{hardLimit: units} })
}

type scene struct {
	*fakeKernel
	t    *testing.T
	root string
}

func newScene(t *testing.T) scene {
	t.Helper()
	s := scene{&fakeKernel{map[uint64]tag{}, map[uint32]quotaEntry{}, -1}, t, t.TempDir()}
	writeNoise(t, s.root+"/a/sub/file", 1, 0)
	check(t, os.Mkdir(s.root+"/b", 0o755), os.Symlink("file", s.root+"/a/sub/link"))
	return s
}

func (s scene) start() *projects {
	check(s.t, os.RemoveAll(s.root+"/scratch"))
	return newProjects(s.fakeKernel, "disk", s.root+"/scratch")
}

func (s scene) tagOf(path string) tag {
	file, err := os.Open(filepath.Join(s.root, path))
	check(s.t, err)
	defer file.Close()
	return s.tags[inodeOf(file)]
}

func (s scene) assertIn(id uint32) {
	s.t.Helper()
	assertEqual(s.t, "the tags", [3]tag{s.tagOf("a"), s.tagOf("a/sub"), s.tagOf("a/sub/link")}, [3]tag{{id, id != 0}, {id, id != 0}, {id, false}})
}

func TestChangeOfModeThatIsCutShortEndsInEitherMode(t *testing.T) {
	join := func(s scene) error { return s.start().join(t.Context(), s.root+"/a", mib) }
	leave := func(s scene) error { return s.start().leave(t.Context(), s.root+"/a") }
	for _, joining := range []bool{true, false} {
		for steps, cut := 0, true; cut; steps++ {
			for _, endsHard := range []bool{true, false} {
				s, first := newScene(t), join
				if !joining {
					check(t, join(s))
					first = leave
				}
				s.changesLeft = steps
				cut, s.changesLeft = first(s) != nil, -1
				if !endsHard {
					check(t, leave(s))
					s.assertIn(0)
					continue
				}
				check(t, join(s))
				s.assertIn(s.tagOf("a").project)
				assertEqual(t, "the limit in KiB", s.quotas[s.tagOf("a").project].hardLimit, 1024)
			}
		}
	}
}

func TestProjectsInUseAreLeftAlone(t *testing.T) {
	s := newScene(t)
	p := s.start()
	p.nextID = idsPerRange - 2 // so that it wraps
	taken := map[uint32]quotaEntry{p.firstID + idsPerRange - 1: {inodes: 1}, p.firstID: {inodeLimits: [2]uint64{0, 5}}, 7: {hardLimit: 9}}
	maps.Copy(s.quotas, taken)
	dir, _, err := p.open(s.root + "/a")
	check(t, err, s.setTag(dir, tag{7, true}), dir.Close())

	check(t, p.leave(t.Context(), s.root+"/a"))
	assertEqual(t, "another's tag in soft mode", s.tagOf("a"), tag{7, true})
	check(t, p.join(t.Context(), s.root+"/a", mib))
	s.assertIn(p.firstID + 1)
	for id, entry := range taken {
		assertEqual(t, "another's quota", s.quotas[id], entry)
	}
}

func TestDirectoryFromAnotherVolumeGetsAProjectOfItsOwn(t *testing.T) {
	s := newScene(t)
	p := s.start()
	check(t, p.join(t.Context(), s.root+"/a", 1), os.Rename(s.root+"/a/sub", s.root+"/c"), p.join(t.Context(), s.root+"/c", math.MaxInt64))
	assertEqual(t, "the limits in KiB", [2]uint64{s.quotas[s.tagOf("a").project].hardLimit, s.quotas[s.tagOf("c/file").project].hardLimit}, [2]uint64{4, 1<<53 - 4})

	check(t, p.release(s.root+"/a"))
	assertEqual(t, "a released quota", s.quotas[s.tagOf("a").project], quotaEntry{})
}
