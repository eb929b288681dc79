package server

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	ganeshaProgram = "ganesha.nfsd"
	busProgram     = "dbus-daemon"

	pollInterval = 5 * time.Millisecond
	stopTimeout  = 10 * time.Second
)

// instance is one life of Ganesha and its bus. Neither works without the other.
type instance struct {
	// exited gets the reason for a hang, and for each child's end.
	exited    chan error
	exportBus *exportBus

	mu       sync.Mutex
	children []*child
}

// start returns once Ganesha answers both NFS and D-Bus.
func (s *Server) start(ctx context.Context, launcher *launcher, pin *handlePin) (*instance, error) {
	s.reclaims.prepare()
	in := &instance{exited: make(chan error, 3)}
	err := in.guard(ctx, startingPatience(len(s.exports)), func(ctx context.Context) error {
		if err := s.startBus(ctx, launcher, in); err != nil {
			return err
		}
		if err := s.startGanesha(launcher, in, pin); err != nil {
			return err
		}
		return in.await(ctx, func() error {
			handle, err := probe(ctx)
			if err == nil {
				err = in.exportBus.ping(ctx)
			}
			if err == nil {
				pin.verify(handle)
			}
			return err
		})
	})
	if err != nil {
		in.stop()
		return nil, err
	}
	return in, nil
}

func (s *Server) startBus(ctx context.Context, launcher *launcher, in *instance) error {
	config := filepath.Join(s.opts.RunDir, "dbus.conf")
	if err := os.WriteFile(config, []byte(busConfig(s.opts.RunDir)), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(busProgram, "--config-file="+config, "--nofork", "--nopidfile", "--nosyslog")
	cmd.Env = s.opts.Env
	if err := in.launch(launcher, cmd); err != nil {
		return err
	}
	return in.await(ctx, func() (err error) {
		in.exportBus, err = connectBus(ctx, s.opts.RunDir)
		return err
	})
}

func (s *Server) startGanesha(launcher *launcher, in *instance, pin *handlePin) error {
	config := filepath.Join(s.opts.RunDir, "ganesha.conf")
	if err := os.WriteFile(config, []byte(s.config()), 0o600); err != nil {
		return err
	}
	// Clients notice a restart by the epoch, which by default repeats within one second.
	s.lastEpoch = max(time.Now().Unix(), s.lastEpoch+1)
	cmd := exec.Command(ganeshaProgram, "-F", "-L", "STDERR", "-f", config,
		"-p", filepath.Join(s.opts.RunDir, "ganesha.pid"),
		"-I", strconv.Itoa(s.settings.Recovery.NodeID), "-E", strconv.FormatInt(s.lastEpoch, 10))
	cmd.Env = append(slices.Clone(s.opts.Env), "DBUS_SYSTEM_BUS_ADDRESS="+busAddress(s.opts.RunDir), pin.env())
	cmd.ExtraFiles = []*os.File{s.opts.DiskLock}
	return in.launch(launcher, cmd)
}

func (in *instance) launch(launcher *launcher, cmd *exec.Cmd) error {
	started, err := launcher.start(cmd, in.exited)
	if err != nil {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.children = append(in.children, started)
	return nil
}

func (in *instance) pids() []int {
	in.mu.Lock()
	defer in.mu.Unlock()
	var pids []int
	for _, child := range in.children {
		pids = append(pids, child.process.Pid)
	}
	return pids
}

// kill ends children that would not heed a request to stop.
func (in *instance) kill(reason error) {
	in.exited <- reason
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, child := range in.children {
		_ = child.process.Kill() // fails once it has exited
	}
}

// await polls until answers returns nil, a child exits or ctx ends.
func (in *instance) await(ctx context.Context, answers func() error) error {
	for {
		err := answers()
		if err == nil {
			return nil
		}
		select {
		case exit := <-in.exited:
			return exit
		case <-ctx.Done():
			return fmt.Errorf("no answer in time: %w", err)
		case <-time.After(pollInterval):
		}
	}
}

// stop ends Ganesha before the bus, without which it cannot stop cleanly.
func (in *instance) stop() {
	for _, child := range slices.Backward(in.children) {
		child.stop(stopTimeout)
	}
	if in.exportBus != nil {
		in.exportBus.close()
	}
}
