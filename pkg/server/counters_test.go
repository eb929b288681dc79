package server

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"
)

// fakeStats answers in the shapes that Ganesha does.
type fakeStats struct {
	totals              map[string]uint64
	written, operations map[uint16]uint64
	calls               int
}

func (f *fakeStats) call(_ context.Context, method string) *dbus.Call {
	f.calls++
	var rows [][]any
	switch {
	case strings.HasSuffix(method, "GetFastOPS"):
		list := []any{"NFSv3:", "\nNFSv4:"}
		for name, count := range f.totals {
			list = append(list, name, count)
		}
		return &dbus.Call{Body: []any{true, "OK", nil, list}}
	case strings.HasSuffix(method, "GetNFSIO"):
		for id, bytes := range f.written {
			stats := []any{bytes, bytes, uint64(0), uint64(0), uint64(0), uint64(0)}
			rows = append(rows, []any{id, "NFSv42", stats, stats})
		}
		return &dbus.Call{Body: []any{true, "OK", nil, rows}}
	}
	for id, count := range f.operations {
		rows = append(rows, []any{id, "/path", []any{}, count, []any{}})
	}
	return &dbus.Call{Body: []any{nil, rows}}
}

func TestCountersShowWhatCanHaveChanged(t *testing.T) {
	f := &fakeStats{totals: map[string]uint64{}, written: map[uint16]uint64{}, operations: map[uint16]uint64{}}
	c := &counters{call: f.call}
	for _, step := range []struct {
		name   string
		happen func()
		want   string
		calls  int
	}{
		{"reads", func() { f.totals["READ"] = 5 }, "map[]", 1},
		{"a write", func() { f.totals["WRITE"], f.written[1] = 1, 100 }, "map[1:100]", 2},
		{"its late part", func() { f.written[1] = 130 }, "map[1:30]", 2},
		{"nothing", func() {}, "map[]", 1},
		{"a write to an export that was added again", func() { f.totals["WRITE"], f.written[1] = 2, 7 }, "map[1:7]", 2},
		{"a delete", func() { f.totals["REMOVE"], f.operations[2] = 1, 3 }, "map[2:0]", 3},
		{"a new directory", func() { f.totals["CREATE"], f.operations[3] = 1, 9 }, "map[3:4096]", 2},
		{"fallocate", func() { f.totals["ALLOCATE"], f.operations[2] = 1, 6 }, fmt.Sprintf("map[2:%d]", int64(unbounded)), 2},
	} {
		step.happen()
		f.calls = 0
		if got, err := c.changes(t.Context()); fmt.Sprint(got) != step.want || f.calls != step.calls || err != nil {
			t.Fatalf("after %s: got %v, %v with %d calls, want %s with %d", step.name, got, err, f.calls, step.want, step.calls)
		}
	}
}
