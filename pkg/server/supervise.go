package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

const (
	minRestartDelay = 100 * time.Millisecond
	maxRestartDelay = 10 * time.Second
	// steadyRun is how long Ganesha must have run for its next restart to be a quick one.
	steadyRun = 30 * time.Second
)

// Run serves exports, and those added later, until ctx ends. All existing exports must be given
// here: one added a moment after the start has already answered "stale" to waiting clients.
//
// A failure of the first start is returned, since it is a fault of the set-up. After that,
// Ganesha is started again whenever it or its bus exits or hangs.
func (s *Server) Run(ctx context.Context, exports []Export) error {
	s.exports = make(map[uint16]Export, len(exports))
	for _, export := range exports {
		if err := export.validate(); err != nil {
			klog.ErrorS(err, "Cannot serve a volume", "dir", export.Dir)
			continue
		}
		s.exports[export.ID] = export
	}

	if err := resetRunDir(s.opts.RunDir); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(s.opts.RunDir) }() // else the next start empties it
	defer s.reclaims.moveBack()

	pin, err := pinHandles(s.opts.StateDir, s.opts.RunDir, s.settings.FileHandles.UUID)
	if err != nil {
		return err
	}
	launcher := newLauncher(func() {
		pin.hideDevice()
		shedCapabilities()
	})
	defer launcher.close()

	running, err := s.start(ctx, launcher, pin)
	if err != nil {
		return fmt.Errorf("cannot start NFS-Ganesha: %w", err)
	}
	if s.opts.NeedCounters {
		if _, err := newCounters(running.exportBus).changes(ctx); err != nil && !errors.Is(err, errDown) {
			running.stop()
			return err
		}
	}
	s.supervise(ctx, running, func() (*instance, error) { return s.start(ctx, launcher, pin) })
	return nil
}

// supervise serves with running, and then with each instance that restart gives, until ctx ends.
func (s *Server) supervise(ctx context.Context, running *instance, restart func() (*instance, error)) {
	var err error
	for delay := minRestartDelay; ; delay = min(2*delay, maxRestartDelay) {
		if err == nil {
			began := time.Now()
			if err = s.serve(ctx, running); time.Since(began) > steadyRun {
				delay = minRestartDelay
			}
		}
		if ctx.Err() != nil {
			return
		}
		klog.ErrorS(err, "NFS is down; restarting it", "delay", delay)
		s.opts.OnFailure(err)
		if !sleep(ctx, delay) {
			return
		}
		s.restarts.Add(1)
		running, err = restart()
	}
}

// serve applies changes until a child exits or hangs or ctx ends, and leaves no child running.
func (s *Server) serve(ctx context.Context, running *instance) error {
	defer running.stop()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() { running.watch(ctx) })

	s.counters.Store(newCounters(running.exportBus))
	defer s.counters.Store(nil)
	s.up.Store(true)
	defer s.up.Store(false)
	klog.InfoS("Serving NFS", "ganesha", s.opts.Ganesha, "exports", len(s.exports))

	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-running.exited:
			return err
		case c := <-s.changes:
			c.done <- s.apply(ctx, running.exportBus, c)
		}
	}
}

func resetRunDir(dir string) error {
	if err := CheckPath(dir); err != nil {
		return err
	}
	err := os.RemoveAll(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot make the run directory: %w; mount a writable file system there, or set -run-dir", err)
	}
	return nil
}
