package volume

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/klog/v2"
)

// ErrNotLimited is in the error for a volume whose limit could not be set or lifted.
var ErrNotLimited = errors.New("the volume's size limit is not as it should be")

// Level is how full a volume is. One without a limit is always at LevelLow.
type Level int

// The levels, in order.
const (
	LevelLow Level = iota
	// LevelHigh begins at 90% of the size.
	LevelHigh
	// LevelFull is where writes fail.
	LevelFull
)

// maxHardSlack is the largest write. The disk refuses one that does not fit as a whole, and so stops short of a hard limit.
const maxHardSlack = 1 << 20

// Limits returns what the Manager was made with.
func (m *Manager) Limits() Limits { return m.opts.Limits }

// Level returns how full a volume was when it was last measured.
func (m *Manager) Level(v Volume) Level {
	switch high, full := m.thresholds(v); {
	case !m.opts.Limits.bind(v) || v.Used <= high:
		return LevelLow
	case v.Used <= full:
		return LevelHigh
	}
	return LevelFull
}

// thresholds returns the most that v can use below LevelHigh, and below LevelFull.
func (m *Manager) thresholds(v Volume) (high, full int64) {
	high, full = v.Size-v.Size/10-1, v.Size
	if m.opts.Limits == LimitsHard {
		full -= min(maxHardSlack, v.Size/20)
	}
	return high, full
}

func (m *Manager) mustRefuse(v Volume) bool {
	return m.opts.Limits == LimitsSoft && m.Level(v) == LevelFull
}

// limit hands the size to the Limiter, unless it has it.
func (m *Manager) limit(ctx context.Context, e *entry) error {
	if e.limited {
		return nil
	}
	var bytes int64
	if m.opts.Limits.bind(e.Volume) {
		bytes = e.Size
	}
	if err := m.opts.Limiter.Limit(ctx, m.disk.volumeDir(e.Name), bytes); err != nil {
		return fmt.Errorf("%w: %w", ErrNotLimited, err)
	}
	e.limited = true
	return nil
}

// limitAll comes before anything is served. Serve tries again what fails here.
func (m *Manager) limitAll(ctx context.Context) {
	for _, name := range m.catalog.names() {
		e, _ := m.catalog.get(name)
		if !e.served || ctx.Err() != nil {
			continue
		}
		if err := m.limit(ctx, &e); err != nil {
			klog.ErrorS(err, "Serving a volume without its limit", "volume", name)
		}
		e.refusing = m.mustRefuse(e.Volume)
		m.catalog.put(e)
		if m.Level(e.Volume) == LevelFull {
			m.measuring.Doubt(name)
		}
	}
}
