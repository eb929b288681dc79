package quota

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	// maxUrgent is so many that a few large volumes do not hold up the small ones.
	maxUrgent = 32

	// A volume that is in no danger waits for lazyDelay, or lazyFactor times its last measurement's length.
	lazyDelay  = 10 * time.Second
	lazyFactor = 20
	// lazyRest keeps such measurements to a fifth of the time that scans have.
	lazyRest = 4
)

// Volumes is what a Schedule measures.
type Volumes interface {
	// Headroom returns the bytes that a volume can gain before something must be done. They are
	// negative for one that is full.
	Headroom(name string) (bytes int64, exists bool)
	// Measure measures a volume and acts on the result. After an error it is called again.
	Measure(ctx context.Context, name string) error
}

// Schedule measures only volumes that have changed or are full, and at once those that may have
// used up their headroom.
type Schedule struct {
	volumes Volumes

	mu sync.Mutex
	// waiting has the volumes to be measured, and past those that have been since the start.
	waiting map[string]change
	past    map[string]measurement
	running map[string]bool
	urgent  int
	lazy    bool
}

type change struct {
	since time.Time
	// grown is the most bytes that the volume can have gained, or -1 if no client has touched it.
	grown int64
}

type measurement struct {
	ended time.Time
	took  time.Duration
}

// NewSchedule has nothing to do until it hears of a change.
func NewSchedule(volumes Volumes) *Schedule {
	return &Schedule{volumes: volumes, waiting: map[string]change{}, past: map[string]measurement{}, running: map[string]bool{}}
}

// Changed says that a volume may have changed, and by how many bytes it can have grown.
func (s *Schedule) Changed(name string, grown int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addLocked(name, grown)
}

// Doubt has a volume measured in due course, although no client has changed it.
func (s *Schedule) Doubt(name string) { s.Changed(name, -1) }

// Forget drops all that is known of a volume.
func (s *Schedule) Forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, name)
	delete(s.past, name)
}

func (s *Schedule) addLocked(name string, grown int64) {
	c, ok := s.waiting[name]
	switch {
	case !ok:
		c = change{time.Now(), grown}
	case grown >= 0:
		c.grown = max(c.grown, 0) + min(grown, math.MaxInt64-max(c.grown, 0))
	}
	s.waiting[name] = c
}

// Start begins the measurements that are due, on wg. Call it often.
func (s *Schedule) Start(ctx context.Context, wg *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.waiting {
		if s.urgent < maxUrgent && s.isUrgent(name) {
			s.urgent++
			s.takeLocked(name)
			wg.Go(func() { s.measureUrgent(ctx, name) })
		}
	}
	if !s.lazy && len(s.waiting) > 0 {
		s.lazy = true
		wg.Go(func() { s.measureLazily(ctx) })
	}
}

func (s *Schedule) isUrgent(name string) bool {
	last, measured := s.past[name]
	if s.running[name] || time.Since(last.ended) < last.took {
		return false
	}
	headroom, exists := s.volumes.Headroom(name)
	if !measured {
		headroom = min(headroom, 0) // what it used at the start is known only roughly
	}
	return exists && s.waiting[name].grown > max(headroom, -1)
}

func (s *Schedule) takeLocked(name string) {
	delete(s.waiting, name)
	s.running[name] = true
}

// measureUrgent goes on to the next urgent volume, if any waits for a place.
func (s *Schedule) measureUrgent(ctx context.Context, name string) {
	for found := true; found && ctx.Err() == nil; name, found = s.take(s.isUrgent) {
		s.measure(ctx, name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.urgent--
}

func (s *Schedule) measureLazily(ctx context.Context) {
	isDue := func(name string) bool {
		return !s.running[name] && time.Since(s.waiting[name].since) >= max(lazyDelay, lazyFactor*s.past[name].took)
	}
	for ctx.Err() == nil {
		name, found := s.take(isDue)
		if !found {
			break
		}
		select {
		case <-time.After(lazyRest * s.measure(ctx, name)):
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lazy = false
}

func (s *Schedule) take(wanted func(name string) bool) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range s.waiting {
		if wanted(name) {
			s.takeLocked(name)
			return name, true
		}
	}
	return "", false
}

func (s *Schedule) measure(ctx context.Context, name string) time.Duration {
	began := time.Now()
	err := s.volumes.Measure(ctx, name)

	s.mu.Lock()
	defer s.mu.Unlock()
	took := time.Since(began)
	delete(s.running, name)
	if headroom, exists := s.volumes.Headroom(name); exists {
		s.past[name] = measurement{time.Now(), took}
		// Counters do not show a clean-up that is done on the disk itself.
		if err != nil || headroom < 0 {
			s.addLocked(name, -1)
		}
	}
	return took
}
