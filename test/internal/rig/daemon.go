package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// Daemon is one process of a control plane.
type Daemon struct {
	argv  []string
	log   string
	ready func() error
	cmd   *exec.Cmd
}

func newDaemon(dir string, ready func() error, argv ...string) *Daemon {
	return &Daemon{argv: argv, log: filepath.Join(dir, argv[0]+".log"), ready: ready}
}

// Start returns once the daemon is ready. It keeps its state from one start to the next.
func (d *Daemon) Start() error {
	log, err := os.Create(d.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.Background(), d.argv[0], d.argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	if err := cmd.Start(); err != nil {
		return err
	}
	d.cmd = cmd
	if err := poll(d.ready); err != nil {
		text, _ := os.ReadFile(d.log)
		return fmt.Errorf("%s did not start: %w\n%s", d.argv[0], err, text[max(0, len(text)-4096):])
	}
	return nil
}

// Kill sends SIGKILL, and waits for the daemon's end.
func (d *Daemon) Kill() {
	if d.cmd != nil {
		_ = d.cmd.Process.Kill() // it may have exited
		_ = d.cmd.Wait()         // reports the kill
		d.cmd = nil
	}
}

// Freeze stops the daemon until thaw is called. Its connections stay open.
func (d *Daemon) Freeze(t T) (thaw func()) {
	t.Helper()
	Check(t, d.cmd.Process.Signal(syscall.SIGSTOP))
	return func() { Check(t, d.cmd.Process.Signal(syscall.SIGCONT)) }
}
