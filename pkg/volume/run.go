package volume

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	lookInterval = time.Second
	// sweepPause bounds the cost of looking at every directory while volumes come and go.
	sweepPause = 5 * time.Second
)

// Observer hears of what happens in the background. Its methods must not block.
type Observer interface {
	// DirectoryChanged says that a volume's directory has gone, come back or been replaced. Call Serve.
	DirectoryChanged(name string)
	// RoomMade says that a volume that was refused may now be admitted.
	RoomMade()
	// PurgedEarly says that a trashed volume had to go before its time.
	PurgedEarly(v Volume)
	// PurgeFailed gives a failure that will be tried again.
	PurgeFailed(err error)
	// LevelChanged says that a volume has become more or less full.
	LevelChanged(v Volume, from, to Level)
	// LimitFailed says why a volume is not measured or limited, or why none is, if v is zero.
	LimitFailed(v Volume, err error)
}

// Run purges the trash, measures volumes and watches the disk, until ctx ends. Call it once.
func (m *Manager) Run(ctx context.Context, observer Observer) {
	var wg sync.WaitGroup
	m.observer = observer
	wg.Go(func() {
		repeat(ctx, changesInterval, nil, func() {
			m.noteChanges(ctx)
			m.measuring.Start(ctx, &wg)
		})
	})
	p := &purger{Manager: m, observer: observer, now: time.Now}
	wg.Go(func() { repeat(ctx, lookInterval, m.trashAdded, func() { p.pass(ctx) }) })
	wg.Go(func() { repeat(ctx, lookInterval, nil, func() { m.checkRoom(observer) }) })
	var swept unix.Timespec
	wg.Go(func() { repeat(ctx, sweepPause, nil, func() { swept = m.sweep(swept, observer) }) })
	wg.Wait()
}

func repeat(ctx context.Context, pause time.Duration, wake <-chan struct{}, work func()) {
	for ctx.Err() == nil {
		work()
		select {
		case <-ctx.Done():
		case <-wake:
		case <-time.After(pause):
		}
	}
}

func (m *Manager) checkRoom(observer Observer) {
	m.disk.fillReserve()
	wanted := m.wanted.Load()
	fits := wanted > 0 && wanted <= m.room().left() && m.wanted.CompareAndSwap(wanted, 0)
	if m.refused.Load() && m.Count() < m.opts.MaxVolumes && !m.isLow() && m.refused.Swap(false) || fits {
		observer.RoomMade()
	}
}

// sweep looks at every volume's directory, unless the disk's top has not changed since last.
func (m *Manager) sweep(last unix.Timespec, observer Observer) unix.Timespec {
	var top unix.Stat_t
	if unix.Stat(m.disk.root, &top) != nil || top.Ctim == last {
		return last
	}
	// A change in the same tick of the file system's clock would look like none.
	if time.Since(time.Unix(top.Ctim.Unix())).Abs() < time.Second {
		top.Ctim = unix.Timespec{}
	}
	for _, name := range m.catalog.names() {
		e, known := m.catalog.get(name)
		if dir, err := m.identify(name); known && ((err == nil) != e.served || e.served && dir != e.dir) {
			observer.DirectoryChanged(name)
		}
	}
	return top.Ctim
}
