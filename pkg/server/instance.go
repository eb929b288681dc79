package server

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const (
	ganeshaProgram = "ganesha.nfsd"
	busProgram     = "dbus-daemon"

	pollInterval = 5 * time.Millisecond
	// startTimeout is generous, because a start that is cut off begins again from nothing.
	startTimeout = time.Minute
	stopTimeout  = 10 * time.Second
)

// instance is one life of Ganesha and its bus. Neither works without the other.
type instance struct {
	children  []*child
	exited    chan error
	exportBus *exportBus
}

// start returns once Ganesha answers both NFS and D-Bus.
func (s *Server) start(ctx context.Context, launcher *launcher, pin *handlePin) (_ *instance, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout+10*loadTime(len(s.exports)))
	defer cancel()
	in := &instance{exited: make(chan error, 2)}
	defer func() {
		if err != nil {
			in.stop()
		}
	}()

	if err := s.startBus(ctx, launcher, in); err != nil {
		return nil, err
	}
	if err := s.startGanesha(launcher, in, pin); err != nil {
		return nil, err
	}
	var handle []byte
	err = in.await(ctx, func() (err error) {
		if handle, err = probe(ctx); err != nil {
			return err
		}
		return in.exportBus.ping(ctx)
	})
	if err != nil {
		return nil, err
	}
	pin.verify(handle)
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
	in.children = append(in.children, started)
	return nil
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
