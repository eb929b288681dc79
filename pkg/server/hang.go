package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// checkPause is the time between two questions to a Ganesha that answers.
	checkPause     = 2 * time.Second
	attemptTimeout = 5 * time.Second
	sampleInterval = 500 * time.Millisecond
)

// patience is how long children may give no answer, by what they are doing meanwhile. There is
// no limit while they wait for the disk, because a new process would wait for it too.
type patience struct{ stopped, idle, working time.Duration }

func servingPatience() patience {
	return patience{stopped: 10 * time.Second, idle: 10 * time.Second, working: 5 * time.Minute}
}

// startingPatience is generous, because a start that is cut off begins again from nothing, and
// may sit idle in a name lookup.
func startingPatience(exports int) patience {
	return patience{stopped: 10 * time.Second, idle: time.Minute, working: 5*time.Minute + 10*loadTime(exports)}
}

// silence tells a hang from work. It counts samples, so time in which we too were frozen does not count.
type silence struct {
	limit                 patience
	stopped, idle, wasted time.Duration
}

// add returns an error once the silence is a hang.
func (s *silence) add(doing activity) error {
	switch doing {
	case activityStopped:
		s.stopped += sampleInterval
	case activityIdle:
		s.idle += sampleInterval
	case activityWorking:
		s.stopped, s.idle = 0, 0
	case activityWaitingForDisk:
		s.stopped, s.idle = 0, 0
		return nil
	}
	switch s.wasted += sampleInterval; {
	case s.stopped >= s.limit.stopped:
		return fmt.Errorf("NFS-Ganesha or its bus hung: stopped by a signal for %s", s.limit.stopped)
	case s.idle >= s.limit.idle:
		return fmt.Errorf("NFS-Ganesha or its bus hung: no answer and no work for %s", s.limit.idle)
	case s.wasted >= s.limit.working:
		return fmt.Errorf("NFS-Ganesha or its bus hung: busy, but no answer for %s", s.limit.working)
	}
	return nil
}

// guard calls wait. If the children hang meanwhile, it kills them and says so.
func (in *instance) guard(ctx context.Context, limit patience, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var hang error
	var watching sync.WaitGroup
	watching.Go(func() {
		defer cancel()
		quiet, meter := silence{limit: limit}, activityMeter{}
		for hang == nil && sleep(ctx, sampleInterval) {
			hang = quiet.add(meter.sample(in.pids()))
		}
		if hang != nil {
			in.kill(hang)
		}
	})
	err := wait(ctx)
	cancel()
	watching.Wait()
	if hang != nil && err != nil {
		return fmt.Errorf("%w (%w)", hang, err)
	}
	return cmp.Or(hang, err)
}

// watch asks Ganesha for answers until ctx ends or it has hung.
func (in *instance) watch(ctx context.Context) {
	for sleep(ctx, checkPause) {
		if in.guard(ctx, servingPatience(), in.awaitAnswer) != nil {
			return
		}
	}
}

// awaitAnswer takes an error, or a connection that is turned away, as an answer: a restart would
// not mend a failing disk or too many clients.
func (in *instance) awaitAnswer(ctx context.Context) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		_, err := probe(attempt)
		answered := attempt.Err() == nil && !errors.Is(err, unix.ECONNREFUSED)
		cancel()
		if answered && in.exportBus.ping(ctx) == nil {
			return nil
		}
		if !sleep(ctx, sampleInterval) {
			return ctx.Err()
		}
	}
}

// sleep reports whether ctx has outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
