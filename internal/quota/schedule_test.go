package quota

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type fakeVolumes struct {
	mu       sync.Mutex
	headroom map[string]int64
	takes    map[string]time.Duration
	began    map[string][]time.Duration
	start    time.Time
}

func (v *fakeVolumes) Headroom(name string) (int64, bool) {
	bytes, exists := v.headroom[name]
	return bytes, exists
}

func (v *fakeVolumes) Measure(_ context.Context, name string) error {
	v.mu.Lock()
	v.began[name] = append(v.began[name], time.Since(v.start))
	v.mu.Unlock()
	time.Sleep(v.takes[name])
	return nil
}

// simulate calls tick once a second for 30 s of a fake clock, and prints when each volume was measured.
func simulate(t *testing.T, v *fakeVolumes, tick func(s *Schedule, second int)) (times string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		v.began, v.start = map[string][]time.Duration{}, time.Now()
		s := NewSchedule(v)
		var wg sync.WaitGroup
		for second := range 30 {
			tick(s, second)
			s.Start(t.Context(), &wg)
			time.Sleep(time.Second)
		}
		wg.Wait()
	})
	return fmt.Sprint(v.began)
}

func TestVolumeIsMeasuredSoonerTheNearerItCanBeToItsLimit(t *testing.T) {
	v := &fakeVolumes{headroom: map[string]int64{"near": 35, "far": math.MaxInt64, "idle": 1, "shrunk": 1, "full": -1}}
	got := simulate(t, v, func(s *Schedule, second int) {
		if second < 14 {
			s.Changed("near", 10)
			s.Changed("far", math.MaxInt64/2)
		}
		switch second {
		case 0:
			s.Changed("shrunk", 0)
			s.Doubt("full")
		case 13:
			s.Changed("full", 0)
		}
	})
	assertEqual(t, "the measurements", got, "map[far:[0s 11s 22s] full:[10s 13s 23s] near:[0s 4s 8s 12s 23s] shrunk:[10s]]")
}

func TestLargeVolumeRestsAndHoldsUpNoOther(t *testing.T) {
	v := &fakeVolumes{headroom: map[string]int64{"large": 0, "small": 0}, takes: map[string]time.Duration{"large": 6200 * time.Millisecond}}
	got := simulate(t, v, func(s *Schedule, second int) {
		if s.Changed("large", 1); second == 2 {
			s.Changed("small", 1)
		}
	})
	assertEqual(t, "the measurements", got, "map[large:[0s 13s 26s] small:[2s]]")
}

func TestScansRunFreelyForASecondAndThenAQuarterOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := newPace(), time.Now()
		work := func(length time.Duration) time.Duration {
			for range length / turnLength {
				began := p.take()
				time.Sleep(turnLength)
				p.giveBack(began)
			}
			p.take()
			defer func() { <-p.turn }()
			return time.Since(start)
		}
		assertEqual(t, "the time after a second's work", work(time.Second), time.Second)
		assertEqual(t, "the time after ten more", work(10*time.Second), 41*time.Second)
	})
}
