package volume

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"testing"
)

func sized(bytes int64) func(*Spec) { return func(s *Spec) { s.Size = bytes } }

// newBoundedFixture has a disk of 100 bytes.
func newBoundedFixture(t *testing.T, ratio float64) *fixture {
	t.Helper()
	f := newFixture(t)
	f.options.OvercommitRatio = ratio
	f.restart()
	return f
}

func (f *fixture) admit(size int64) error {
	s := spec("new")
	s.Size = size
	return f.Admit(s)
}

// measure has the volume found to use that much.
func (f *fixture) measure(name string, used int64) (heard news) {
	f.t.Helper()
	f.observer, f.limiter.used[name] = &heard, used
	check(f.t, meter{f.Manager}.Measure(f.t.Context(), name))
	return heard
}

func TestConcurrentCreatesAndGrowthsFillTheBoundExactly(t *testing.T) {
	f := newBoundedFixture(t, 2)
	var wg sync.WaitGroup
	for i := range 10 {
		f.create(fmt.Sprint("old", i), sized(10))
	}
	for i := range 10 {
		s := spec(fmt.Sprint("new", i))
		s.Size = 10
		wg.Go(func() { _, _ = f.Create(t.Context(), s) })
		wg.Go(func() { _, _ = f.Grow(t.Context(), fmt.Sprint("old", i), 20) })
	}
	wg.Wait()
	f.restart()
	assertEqual(t, "the promised bytes", f.room().promised, 200)
}

func TestPromisesPastSixtyFourBitsAreNotLost(t *testing.T) {
	f := newBoundedFixture(t, 0)
	for _, name := range []string{"a", "b"} {
		f.create(name, sized(math.MaxInt64))
	}
	f.create("c", sized(40))
	f.options.OvercommitRatio = 1
	f.restart()
	assertFails(t, f.admit(1), "has 0 left")
	check(t, errors.Join(f.remove("a"), f.remove("b"), f.admit(60)))
	assertFails(t, f.admit(61), "has 60 left")
}

func TestRoomIsReportedOnceTheSmallestRefusedVolumeFits(t *testing.T) {
	f := newBoundedFixture(t, 1)
	f.create("large", sized(90))
	f.create("small", sized(10))
	assertFails(t, errors.Join(f.admit(50), f.admit(15), f.admit(70)), "needs 15")
	var heard news
	for _, step := range []struct {
		remove string
		want   news
	}{{"small", nil}, {"large", news{"room"}}} {
		check(t, f.remove(step.remove))
		f.checkRoom(&heard)
		f.checkRoom(&heard)
		assertEqual(t, "the news without "+step.remove, heard, step.want)
	}
}

func TestRestoreNeedsRoomOnlyForWhatItAdds(t *testing.T) {
	f := newBoundedFixture(t, 1)
	f.create("trashed", sized(50))
	check(t, f.remove("trashed"))
	f.create("retained", sized(90))
	assertEqual(t, "the size", f.create("back", from("retained"), sized(100)).Size, 100)
	s := spec("second")
	s.From = "trashed"
	assertFails(t, f.Admit(s), "needs 50")
}

func TestGrowthThatDoesNotFitNamesTheLargestThatDoes(t *testing.T) {
	f := newBoundedFixture(t, 1)
	f.create("a", sized(30))
	f.create("b", sized(50))
	_, err := f.Grow(t.Context(), "a", math.MaxInt64)
	assertFails(t, err, "lower the request to 50 or less")
	v, err := f.Grow(t.Context(), "a", 50)
	check(t, err)
	assertEqual(t, "the limit", f.limiter.limits[v.Path], 50)
	v, err = f.Grow(t.Context(), "a", 10)
	check(t, err)
	assertEqual(t, "the size after asking for less", v.Size, 50)
}

func TestSoftLimitRefusesWritesOnlyPastTheSize(t *testing.T) {
	f := newFixture(t)
	v := f.create("a", sized(100))
	for _, step := range []struct {
		used int64
		want news
	}{{89, nil}, {90, news{"a high"}}, {100, nil}, {101, news{"a full"}}, {500, nil}, {100, news{"a high"}}, {0, news{"a low"}}, {101, news{"a full"}}} {
		assertEqual(t, fmt.Sprint("the news at ", step.used), f.measure("a", step.used), step.want)
		for range 2 {
			assertEqual(t, fmt.Sprint("that it is full at ", step.used), f.exporter.live[v.ExportID].Full, step.used > 100)
			f.restart()
		}
	}
	_, err := f.Grow(t.Context(), "a", 101)
	check(t, err)
	assertEqual(t, "that it is full after growth", f.exporter.live[v.ExportID].Full, false)
}

func TestOnlySoftLimitsRefuseWritesOnTheExport(t *testing.T) {
	for limits, wantLimit := range map[Limits]int64{LimitsHard: 10, LimitsNone: 0} {
		f := newFixture(t)
		v := f.create("a", sized(10))
		f.measure("a", 40)
		f.options.Limits = limits
		f.restart()
		assertEqual(t, "that the export is full", f.exporter.live[v.ExportID].Full, false)
		assertEqual(t, "the limit", f.limiter.limits[v.Path], wantLimit)
		assertEqual(t, "the promised bytes", f.room().promised, cmp.Or(wantLimit, 40))
	}
}

func TestVolumeWhoseLimitFailsIsServedAndReported(t *testing.T) {
	f := newFixture(t)
	f.create("a")
	f.sys.always = "limit"
	f.restart()
	assertEqual(t, "the number of exports", len(f.exporter.live), 1)
	assertEqual(t, "that the limit is reported", errors.Is(f.Serve(t.Context(), "a"), ErrNotLimited), true)
	_, err := f.Create(t.Context(), spec("b"))
	assertEqual(t, "that a new volume is refused", errors.Is(err, ErrNotLimited), true)
	f.sys.always = ""
	check(t, f.Serve(t.Context(), "a"))
}

func TestPercentOfMinFreeIsOfTheCapacity(t *testing.T) {
	f := newFixture(t)
	f.options.MinFree, f.options.Capacity = MinFree{Percent: 10}, 50
	f.restart()
	for free, low := range map[uint64]bool{6: false, 4: true} {
		assertEqual(t, fmt.Sprint("low with ", free), f.isBelowMinFree(space{bytes: 1000, freeBytes: free}), low)
	}
}
