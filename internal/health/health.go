// Package health answers the kubelet's probes.
package health

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
)

const readyTimeout = 4 * time.Second

// Check returns nil if the server is ready.
type Check func(ctx context.Context) error

// Probes is alive from the start, so that a server that waits for its disk is not killed, and
// is ready only when its check says so.
type Probes struct{ check atomic.Pointer[Check] }

// SetCheck decides readiness from now on.
func (p *Probes) SetCheck(check Check) { p.check.Store(&check) }

// Register adds /healthz and /readyz to mux.
func (p *Probes) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := p.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

func (p *Probes) ready(ctx context.Context) error {
	check := p.check.Load()
	if check == nil {
		return errors.New("waiting for the disk, its lock or the address check; the log says which")
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	return (*check)(ctx)
}
