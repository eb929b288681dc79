package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const maxLogShown = 32 << 10

// Mount is a directory or a file in a container. With no Source, it is a tmpfs.
type Mount struct {
	Source   string
	ReadOnly bool
}

// Container is a process in the image, with mounts and PIDs of its own. As in a pod, its root is
// an overlay, and it can open no device unless it is privileged.
type Container struct {
	Host    *Host
	Command []string
	Env     map[string]string
	// Mounts are keyed by their place in the container.
	Mounts       map[string]Mount
	Capabilities []string
	Privileged   bool
	ReadOnlyRoot bool
	// Race runs the server that was built with the race detector.
	Race bool
}

// bwrapArgv wants a file with descriptor 3, to which it writes the first process's id.
func (c *Container) bwrapArgv() []string {
	binary := Binary
	if c.Race {
		binary = raceBinary
	}
	argv := []string{"bwrap", "--info-fd", "3", "--unshare-pid", "--unshare-ipc", "--as-pid-1",
		"--overlay-src", imageDir, "--tmp-overlay", "/", "--proc", "/proc", "--ro-bind", "/sys", "/sys",
		"--ro-bind", binary, "/usr/local/bin/nfs-provisioner",
		"--clearenv", "--setenv", "PATH", "/usr/local/bin:/usr/sbin:/usr/bin", "--chdir", "/"}
	if c.Privileged {
		argv = append(argv, "--dev-bind", "/dev", "/dev")
	} else {
		argv = append(argv, "--dev", "/dev", "--cap-drop", "ALL")
		for _, capability := range c.Capabilities {
			argv = append(argv, "--cap-add", "CAP_"+capability)
		}
	}
	for _, target := range slices.Sorted(maps.Keys(c.Mounts)) {
		// bwrap cannot follow the image's absolute link from /var/run to /run.
		switch mount, target := c.Mounts[target], strings.Replace(target, "/var/run/", "/run/", 1); {
		case mount.Source == "":
			argv = append(argv, "--tmpfs", target)
		case mount.ReadOnly:
			argv = append(argv, "--ro-bind", mount.Source, target)
		default:
			argv = append(argv, "--bind", mount.Source, target)
		}
	}
	if c.ReadOnlyRoot {
		argv = append(argv, "--remount-ro", "/")
	}
	for name, value := range c.Env {
		argv = append(argv, "--setenv", name, value)
	}
	return append(append(argv, "--"), c.Command...)
}

// Process is a running Container.
type Process struct {
	// PID is that of the container's first process.
	PID  int
	Host *Host

	t      T
	cmd    *exec.Cmd
	exited chan struct{}
	log    lockedBuffer
}

// Start runs the container until it exits or t ends. If t fails, it prints the container's log.
func (c *Container) Start(t T) *Process {
	t.Helper()
	if _, err := os.Stat(raceBinary); c.Race && err != nil {
		t.Fatalf("the race detector needs a C compiler, and cc was not on PATH")
	}
	infoReader, infoWriter, err := os.Pipe()
	Check(t, err)
	defer infoReader.Close()
	argv := c.Host.Command(c.bwrapArgv()...)
	p := &Process{Host: c.Host, t: t, cmd: exec.CommandContext(context.Background(), argv[0], argv[1:]...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = &p.log, &p.log, []*os.File{infoWriter}
	err = p.cmd.Start()
	infoWriter.Close()
	Check(t, err)
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Wait reports the exit code
	}()

	var info struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(infoReader).Decode(&info); err != nil {
		<-p.exited
		t.Fatalf("the container did not start: %s", p.Log())
	}
	p.PID = info.PID
	t.Cleanup(func() {
		p.Kill()
		log := p.Log()
		if _, race, found := strings.Cut(log, "WARNING: DATA RACE"); found {
			t.Fatalf("the server has a data race:%.8000s", race)
		}
		if t.Failed() {
			t.Logf("log of %s:\n%s", strings.Join(c.Command, " "), log[max(0, len(log)-maxLogShown):])
		}
	})
	return p
}

// Log returns all that the container has printed.
func (p *Process) Log() string { return p.log.String() }

// AwaitLog waits until the container has printed text.
func (p *Process) AwaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, fmt.Sprintf("%q in the log", text), func() error {
		if !strings.Contains(p.Log(), text) {
			return errors.New("it is not there")
		}
		return nil
	})
}

// Running reports whether the container has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		p.t.Fatalf("the container did not exit")
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM, and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	Check(p.t, syscall.Kill(p.PID, syscall.SIGTERM))
	return p.Wait()
}

// Kill sends SIGKILL, and waits for the container's end.
func (p *Process) Kill() {
	p.t.Helper()
	if p.Running() {
		_ = syscall.Kill(p.PID, syscall.SIGKILL) // it may have exited just now
		p.Wait()
	}
}

// Processes returns the ids of the container's live processes that have a name, and the number of its zombies.
func (p *Process) Processes(name string) (pids []int, zombies int) {
	namespaceOf := func(pid string) string {
		link, _ := os.Readlink("/proc/" + pid + "/ns/pid")
		return link
	}
	namespace := namespaceOf(strconv.Itoa(p.PID))
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || namespaceOf(entry.Name()) != namespace {
			continue
		}
		if stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat"); bytes.Contains(stat, []byte(") Z ")) {
			zombies++
		} else if bytes.Contains(stat, []byte(" ("+name+") ")) {
			pids = append(pids, pid)
		}
	}
	return pids, zombies
}

// Signal sends a signal to the container's one process of that name.
func (p *Process) Signal(name string, signal syscall.Signal) {
	p.t.Helper()
	pids, _ := p.Processes(name)
	if len(pids) != 1 {
		p.t.Fatalf("the container has %d processes named %s", len(pids), name)
	}
	Check(p.t, syscall.Kill(pids[0], signal))
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
