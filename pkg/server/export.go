package server

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// ReservedExportID belongs to the server's own health probe.
const ReservedExportID = 152

// maxPathBytes is the longest path that NFS's mount protocol carries.
const maxPathBytes = 1024

// Export is one directory that clients can mount.
type Export struct {
	// ID is part of every file handle. It is neither 0 nor ReservedExportID.
	ID uint16
	// Dir is the directory on the data disk.
	Dir string
	// Path is what clients mount.
	Path string
	// RootSquash maps root to nobody.
	RootSquash bool
	// Clients may mount it. An empty list admits nobody.
	Clients []netip.Prefix
	// Full refuses writes past a file's first 512 bytes. Reads and deletes go on.
	Full bool
}

func (e Export) validate() error {
	if e.ID == 0 || e.ID == ReservedExportID {
		return fmt.Errorf("export id %d is reserved", e.ID)
	}
	for _, network := range e.Clients {
		if !network.IsValid() {
			return fmt.Errorf("export %d has an invalid client network", e.ID)
		}
	}
	if err := CheckPath(e.Dir); err != nil {
		return err
	}
	return CheckPath(e.Path)
}

// CheckPath returns an error unless Ganesha's config can hold p as plain text.
func CheckPath(p string) error {
	special := func(r rune) bool { return r == '"' || r == '\\' || r == utf8.RuneError || unicode.IsControl(r) }
	switch {
	case len(p) > maxPathBytes:
		return fmt.Errorf("the path %.40q... is longer than %d bytes; choose a shorter one", p, maxPathBytes)
	case !path.IsAbs(p) || path.Clean(p) != p || p == "/":
		return fmt.Errorf("%q is not a clean absolute path below /", p)
	case strings.ContainsFunc(p, special):
		return fmt.Errorf("the path %q has a quote, a backslash or a control character; choose one without", p)
	}
	return nil
}

// changeWait is how long a change waits for a Ganesha that is down, before the caller hears of it.
const changeWait = 10 * time.Second

// errDown has one text for all the ways in which a call finds Ganesha gone.
var errDown = errors.New("NFS-Ganesha is down or does not answer. The server restarts it and goes on by itself; " +
	"if this lasts, read the events and the log of the server's pod")

// change is one request to the supervisor, which applies them one at a time.
type change struct {
	export Export
	remove bool
	done   chan error
}

// Export adds or updates an export, and returns once it is live. It waits a while if Ganesha
// is down, and is safe to repeat.
func (s *Server) Export(ctx context.Context, export Export) error {
	if err := export.validate(); err != nil {
		return err
	}
	return s.request(ctx, change{export: export})
}

// Unexport removes an export. It waits a while if Ganesha is down, and is safe to repeat.
func (s *Server) Unexport(ctx context.Context, id uint16) error {
	return s.request(ctx, change{export: Export{ID: id}, remove: true})
}

func (s *Server) request(ctx context.Context, c change) error {
	c.done = make(chan error, 1)
	select {
	case s.changes <- c:
		return <-c.done
	case <-time.After(changeWait):
		return errDown
	case <-ctx.Done():
		return fmt.Errorf("waiting for NFS-Ganesha: %w", ctx.Err())
	}
}

// apply keeps s.exports, from which the next start is configured, in step with the running Ganesha.
func (s *Server) apply(ctx context.Context, bus *exportBus, c change) error {
	if c.remove {
		if _, ok := s.exports[c.export.ID]; !ok {
			return nil
		}
		if err := bus.remove(ctx, c.export.ID); err != nil {
			return err
		}
		delete(s.exports, c.export.ID)
		return nil
	}
	// Recorded first, because a call that times out may still take effect.
	s.exports[c.export.ID] = c.export
	return bus.update(ctx, c.export)
}
