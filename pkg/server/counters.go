package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/godbus/dbus/v5"
)

const (
	statsIface = "org.ganesha.nfsd.exportstats"

	// blockBytes is what an operation can take beyond the bytes that it carries.
	blockBytes = 4096
	// unbounded is far above any size, and still safe to add to.
	unbounded = math.MaxInt64 / 2
)

// Changes returns the exports that clients may have changed since the last call, each with the
// most bytes by which it can have grown. While Ganesha is down, there are none.
func (s *Server) Changes(ctx context.Context) (map[uint16]int64, error) {
	c := s.counters.Load()
	if c == nil {
		return nil, nil
	}
	changes, err := c.changes(ctx)
	if errors.Is(err, errDown) {
		err = nil
	}
	return changes, err
}

// totals are the operations, on all exports together, that can change what a volume uses.
type totals struct {
	writes, creates uint64
	// bulk operations take space that no counter of bytes shows.
	bulk uint64
	// others only free space, or next to nothing.
	others uint64
}

func (t *totals) add(operation string, count uint64) {
	switch strings.TrimPrefix(operation, "OP_") {
	case "WRITE":
		t.writes += count
	case "CREATE", "LINK", "SETXATTR":
		t.creates += count
	case "ALLOCATE", "COPY", "CLONE", "WRITE_SAME":
		t.bulk += count
	case "REMOVE", "RENAME", "SETATTR", "DEALLOCATE":
		t.others += count
	}
}

// counters follows the statistics of one life of Ganesha. The totals are cheap to get, and the
// lists by export are not, so those are read only when the totals have moved.
type counters struct {
	call func(ctx context.Context, method string) *dbus.Call

	mu sync.Mutex
	// An operation enters the totals a moment before its export's figures, so each counts for two calls.
	last, beforeLast    totals
	written, operations map[uint16]uint64
}

func newCounters(bus *exportBus) *counters {
	return &counters{call: func(ctx context.Context, method string) *dbus.Call {
		return bus.manager().CallWithContext(ctx, method, 0)
	}}
}

func (c *counters) changes(ctx context.Context) (map[uint16]int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, err := c.readTotals(ctx)
	if err != nil {
		return nil, err
	}
	old, written, operations := c.beforeLast, c.written, c.operations
	if now.writes != old.writes {
		written, err = c.readWritten(ctx)
	}
	if err == nil && (now.creates != old.creates || now.bulk != old.bulk || now.others != old.others) {
		operations, err = c.readOperations(ctx)
	}
	if err != nil {
		return nil, err
	}

	changes := map[uint16]int64{}
	if now != old {
		// Ganesha does not say which export had which operation, so any that had some may have had these.
		eachRise(c.operations, operations, func(id uint16, count uint64) {
			if changes[id] = int64(min(count, now.creates-old.creates)) * blockBytes; now.bulk != old.bulk {
				changes[id] = unbounded
			}
		})
		eachRise(c.written, written, func(id uint16, bytes uint64) { changes[id] += int64(bytes) })
	}
	c.beforeLast, c.last, c.written, c.operations = c.last, now, written, operations
	return changes, nil
}

// eachRise takes a counter that has fallen for that of an export that was added again.
func eachRise(old, now map[uint16]uint64, visit func(id uint16, rise uint64)) {
	for id, count := range now {
		if count > old[id] {
			visit(id, count-old[id])
		} else if count > 0 && count < old[id] {
			visit(id, count)
		}
	}
}

// readTotals gets a list of names in which each operation's name is followed by its count.
func (c *counters) readTotals(ctx context.Context) (sum totals, err error) {
	var list []any
	if err := c.readStats(ctx, "GetFastOPS", &list); err != nil {
		return totals{}, err
	}
	name := ""
	for _, item := range list {
		switch item := item.(type) {
		case string:
			name = item
		case uint64:
			sum.add(name, item)
		}
	}
	return sum, nil
}

type transferStats struct{ Requested, Transferred, Operations, Errors, Latency, Unused uint64 }

// readWritten returns the most space that each export's writes can have taken.
func (c *counters) readWritten(ctx context.Context) (map[uint16]uint64, error) {
	var rows []struct {
		ID          uint16
		Protocol    string
		Read, Write transferStats
	}
	err := c.readStats(ctx, "GetNFSIO", &rows)
	written := map[uint16]uint64{}
	for _, row := range rows {
		written[row.ID] += row.Write.Transferred + (row.Write.Operations-min(row.Write.Errors, row.Write.Operations))*blockBytes
	}
	return written, err
}

// readOperations picks an export's id and its count by their types, since each major version has other fields.
func (c *counters) readOperations(ctx context.Context) (map[uint16]uint64, error) {
	const method = exportManagerIface + ".ShowExports"
	var rows [][]any
	if err := c.read(ctx, method, 1, &rows); err != nil {
		return nil, err
	}
	operations := map[uint16]uint64{}
	for _, row := range rows {
		id, hasID := firstOf[uint16](row)
		count, hasCount := firstOf[uint64](row)
		if !hasID || !hasCount {
			return nil, countersFailure(method, errors.New("an export lacks its id or its count"))
		}
		operations[id] = count
	}
	return operations, nil
}

func firstOf[T uint16 | uint64](fields []any) (T, bool) {
	for _, field := range fields {
		if value, ok := field.(T); ok {
			return value, true
		}
	}
	return 0, false
}

// readStats skips the status, its text and the time, with which such replies begin.
func (c *counters) readStats(ctx context.Context, method string, into any) error {
	return c.read(ctx, statsIface+"."+method, 3, into)
}

func (c *counters) read(ctx context.Context, method string, field int, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply := c.call(ctx, method)
	switch {
	case isUnanswered(reply.Err):
		return errDown
	case reply.Err != nil:
		return countersFailure(method, reply.Err)
	case len(reply.Body) <= field:
		return countersFailure(method, errors.New("the reply is too short"))
	}
	if status, ok := reply.Body[1].(string); ok && status != "OK" {
		return countersFailure(method, errors.New(status))
	}
	return countersFailure(method, dbus.Store(reply.Body[field:field+1], into))
}

func countersFailure(method string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read NFS-Ganesha's counters, which show the volumes that are written to (%s: %w); use the project's image", method, err)
}
