package server

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

// launcher starts children from one thread that lives as long as it does, because the kernel
// ties the signal that ends a child with its parent to the thread that started it.
type launcher struct {
	calls chan func()

	mu      sync.Mutex
	running map[int]bool
}

// newLauncher runs prepareThread on the thread that children will inherit from.
func newLauncher(prepareThread func()) *launcher {
	l := &launcher{calls: make(chan func()), running: map[int]bool{}}
	childExits := make(chan os.Signal, 1)
	if os.Getpid() == 1 {
		signal.Notify(childExits, unix.SIGCHLD)
	}
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with this goroutine
		defer signal.Stop(childExits)
		prepareThread()
		for {
			select {
			case call, open := <-l.calls:
				if !open {
					return
				}
				call()
			case <-childExits:
				l.reapOrphans()
			}
		}
	}()
	return l
}

func (l *launcher) close() { close(l.calls) }

// start runs cmd with its output in our log. When it exits, the reason is sent to exited.
func (l *launcher) start(cmd *exec.Cmd, exited chan<- error) (*child, error) {
	name := filepath.Base(cmd.Path)
	log := &childLog{program: name}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.WaitDelay = time.Second
	// In a group of its own, a terminal's Ctrl-C reaches only us, and we stop things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL, Setpgid: true}

	started := make(chan error)
	l.calls <- func() {
		err := cmd.Start()
		if err == nil {
			l.setRunning(cmd.Process.Pid, true)
		}
		started <- err
	}
	if err := <-started; err != nil {
		return nil, err
	}

	c := &child{name: name, process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		_ = cmd.Wait() // ProcessState says the same
		l.setRunning(cmd.Process.Pid, false)
		exited <- fmt.Errorf("%s ended (%s)%s", name, cmd.ProcessState, log.lastErrors())
	}()
	return c, nil
}

func (l *launcher) setRunning(pid int, running bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if running {
		l.running[pid] = true
	} else {
		delete(l.running, pid)
	}
}

// reapOrphans collects the processes that a container's PID 1 inherits. Waiting for any child
// would steal the exit status of our own, so it waits for each other process by id.
func (l *launcher) reapOrphans() {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		klog.ErrorS(err, "Cannot look for orphaned processes")
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && !l.running[pid] {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // fails for one that is not our child
		}
	}
}

type child struct {
	name    string
	process *os.Process
	done    chan struct{}
}

// stop asks the child to exit, and kills it after timeout.
func (c *child) stop(timeout time.Duration) {
	_ = c.process.Signal(unix.SIGTERM) // fails once it has exited
	_ = c.process.Signal(unix.SIGCONT) // a stopped process would not see it
	select {
	case <-c.done:
	case <-time.After(timeout):
		klog.InfoS("Killing a child that did not stop", "program", c.name, "waited", timeout)
		_ = c.process.Kill()
		<-c.done
	}
}
