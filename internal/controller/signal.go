package controller

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"
)

// signal wakes one loop. Raising it many times before the loop looks counts as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns when s is raised or, unless it is 0, the timeout passes. It reports whether ctx lives.
func (s signal) wait(ctx context.Context, timeout time.Duration) bool {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	select {
	case <-s:
	case <-expired:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (s signal) onAnyChange() cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { s.raise() },
		UpdateFunc: func(_, _ any) { s.raise() },
		DeleteFunc: func(any) { s.raise() },
	}
}

// pause reports whether ctx has outlasted the time.
func pause(ctx context.Context, length time.Duration) bool { return signal(nil).wait(ctx, length) }
