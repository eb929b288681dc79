// Package quota limits and measures what directories hold: by the kernel's project quotas where
// the disk and the process allow, and else by scanning.
package quota

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Mode is how limits are kept.
type Mode string

// The modes. Auto is only asked for, and becomes Hard or Soft.
const (
	Auto Mode = "auto"
	Hard Mode = "hard"
	Soft Mode = "soft"
	None Mode = "none"
)

// Choice is the mode that a disk gets.
type Choice struct {
	Mode Mode
	// Why says, for people, what that means and how it came about.
	Why string
}

// Choose changes nothing. It fails if the wanted mode cannot be enforced in root.
func Choose(wanted Mode, root string) (Choice, error) {
	const (
		hard = "Size limits are hard: the kernel stops a write at the volume's size"
		soft = "Size limits are soft: writes fail shortly after a volume has passed its size"
	)
	switch wanted {
	case None:
		return Choice{None, "Sizes are not limited, as -quota=none asks"}, nil
	case Soft:
		return Choice{Soft, soft + ", as -quota=soft asks"}, nil
	default:
	}
	switch err := checkProjects(root); {
	case err == nil:
		return Choice{Hard, hard + ", since the disk has project quotas and the server may set them"}, nil
	case wanted == Hard:
		return Choice{}, fmt.Errorf("-quota=hard cannot be enforced: %w. Mend that as docs/sizes.md shows, or use -quota=soft", err)
	default:
		return Choice{Soft, fmt.Sprintf("%s. They cannot be hard: %v", soft, err)}, nil
	}
}

// Limiter limits and measures the directories at the top of one disk.
type Limiter struct {
	mode     Mode
	projects *projects
	pace     *pace
	scans    atomic.Uint64
}

// NewLimiter takes a mode that Choose gave. scratch is a directory to make, on the same disk.
func NewLimiter(mode Mode, diskID, scratch string) *Limiter {
	return &Limiter{mode: mode, projects: newProjects(kernel{}, diskID, scratch), pace: newPace()}
}

// Limit has the kernel stop dir at that many bytes, or at none if that is 0. Unless the mode is
// Hard, it removes such a limit. A directory that was last used in another mode is walked, and
// should be idle meanwhile.
func (l *Limiter) Limit(ctx context.Context, dir string, bytes int64) error {
	if l.mode == Hard {
		return l.projects.join(ctx, dir, bytes)
	}
	return l.projects.leave(ctx, dir)
}

// Release frees what Limit has taken for dir, which is about to move or go.
func (l *Limiter) Release(dir string) error { return l.projects.release(dir) }

// Measure returns the bytes that dir uses. With an error, they are those that could be seen.
func (l *Limiter) Measure(ctx context.Context, dir string) (int64, error) {
	if used, known, err := l.projects.use(dir); known {
		return used, err
	}
	l.scans.Add(1)
	return scan(ctx, dir, l.pace)
}

// Scans counts the times that Measure has walked a directory.
func (l *Limiter) Scans() uint64 { return l.scans.Load() }

func roundUp(bytes, unit int64) int64 {
	if bytes > math.MaxInt64-unit {
		return math.MaxInt64 / unit * unit
	}
	return (bytes + unit - 1) / unit * unit
}

func fileType(stat *unix.Statx_t) uint16 { return stat.Mode & unix.S_IFMT }
