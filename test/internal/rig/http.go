package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
)

const httpPort = 8080

// Get returns the body of one of the server's HTTP routes, and an error unless its status is 200.
func (p *Process) Get(route string) (string, error) { return get(p.t, p.Host.IPv4, route) }

func get(t T, server netip.Addr, route string) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+netip.AddrPortFrom(server, httpPort).String()+route, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", route, response.Status, body)
	}
	return string(body), err
}

// AwaitReady waits until the server says that it is ready.
func (p *Process) AwaitReady() *Process {
	p.t.Helper()
	Eventually(p.t, "the server to be ready", func() error {
		if !p.Running() {
			p.t.Fatalf("the server exited with code %d", p.Wait())
		}
		_, err := p.Get("/readyz")
		return err
	})
	return p
}
