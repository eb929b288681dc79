// Package rig runs the real parts on one machine: etcd, kube-apiserver, kube-controller-manager,
// Helm, the server with NFS-Ganesha, and an NFS client.
//
// All of it lives in a sandbox with mounts, processes and a network of its own, so nothing can
// reach another host and nothing is left behind. The rig stands in only for the kubelet and
// kube-proxy, and takes what it does for them from the objects that the chart creates.
package rig

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	waitTimeout  = 90 * time.Second
	pollInterval = 25 * time.Millisecond
)

// T is the part of testing.T that the rig needs.
type T interface {
	Helper()
	Context() context.Context
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
	Failed() bool
	Cleanup(func())
}

// Check fails t if err is not nil.
func Check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Eventually waits until condition returns nil, and fails t with its last error if it never does.
func Eventually(t T, what string, condition func() error) {
	t.Helper()
	if err := poll(condition); err != nil {
		t.Fatalf("timed out waiting for %s: %v", what, err)
	}
}

// CountDown waits until left returns 0, for as long as its number keeps falling.
func CountDown(t T, what string, left func() int) {
	t.Helper()
	for last := left(); last > 0; {
		Eventually(t, what, func() error {
			time.Sleep(time.Duration(last) * time.Millisecond) // counting many costs the API server
			now := left()
			if now >= last {
				return fmt.Errorf("%d are left", now)
			}
			last = now
			return nil
		})
	}
}

func poll(condition func() error) error {
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(pollInterval) {
		if err := condition(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Try runs a program, and returns its standard output. An error has all that it printed.
func Try(argv ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Run is Try for a program that must succeed.
func Run(t T, argv ...string) string {
	t.Helper()
	output, err := Try(argv...)
	Check(t, err)
	return output
}
