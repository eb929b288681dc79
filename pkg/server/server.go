// Package server runs NFS-Ganesha: its config, its private D-Bus, its exports and its health.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/nfsprobe"
)

// The most that NFS-Ganesha accepts for Options.GracePeriod and Options.LeasePeriod.
const (
	MaxGracePeriod = 180 * time.Second
	MaxLeasePeriod = 120 * time.Second
)

// Options configures a Server.
type Options struct {
	// Ganesha is the version that Preflight found.
	Ganesha Version
	// StateDir, on the data disk, keeps what must outlive the process.
	StateDir string
	// RunDir, off the data disk, gets configs and sockets. It is emptied first.
	RunDir string
	// DiskID is a UUID. It gives the server its identity when StateDir is new.
	DiskID string
	// DiskLock is inherited by Ganesha, so that the lock on it lasts until Ganesha is gone too.
	DiskLock *os.File
	// Clients may see the root of the server, through which every export is mounted.
	Clients []netip.Prefix
	// GracePeriod is the most time that clients get to reclaim locks after a restart.
	GracePeriod time.Duration
	// LeasePeriod is the NFSv4 lease.
	LeasePeriod time.Duration
	// NeedCounters fails the first start unless Changes works.
	NeedCounters bool
	// Env is the environment of child processes.
	Env []string
	// WithRoom, if set, calls a small write to the data disk, and makes room if that finds it full.
	WithRoom func(write func() error) error
	// OnFailure, if set, is told why Ganesha is about to be started again. It must not block.
	OnFailure func(error)
}

// Server supervises one NFS-Ganesha.
type Server struct {
	opts     Options
	settings settings

	changes  chan change
	up       atomic.Bool
	restarts atomic.Uint64
	counters atomic.Pointer[counters]

	// Owned by Run.
	exports   map[uint16]Export
	reclaims  reclaimList
	lastEpoch int64
}

// Preflight checks, without changing anything, that this process can serve exportDir, and
// returns the version of Ganesha that it would run.
func Preflight(ctx context.Context, exportDir string) (Version, error) {
	version, versionErr := supportedVersion(ctx)
	_, busErr := exec.LookPath(busProgram)
	if busErr != nil {
		busErr = fmt.Errorf("%s is not on PATH; use the project's image, or install D-Bus", busProgram)
	}
	// The disk cannot be judged without the capabilities.
	accessErr := checkCapabilities()
	if accessErr == nil {
		accessErr = checkDisk(exportDir)
	}
	tmpErr := unix.Access("/tmp", unix.W_OK)
	if tmpErr != nil {
		tmpErr = fmt.Errorf("/tmp is not writable (%w), and NFS-Ganesha tests file locking there; mount an emptyDir on it", tmpErr)
	}
	return version, errors.Join(versionErr, busErr, accessErr, tmpErr)
}

// New prepares a Server. The caller must hold the disk's lock.
func New(opts Options) (*Server, error) {
	if err := opts.Ganesha.checkSupported(); err != nil {
		return nil, err
	}
	if !opts.Ganesha.keepsLocksAcrossAddresses() {
		klog.Warningf("With NFS-Ganesha %s, clients can lose their locks when the server moves to another node; use 11 or newer", opts.Ganesha)
	}
	if opts.WithRoom == nil {
		opts.WithRoom = func(write func() error) error { return write() }
	}
	if opts.OnFailure == nil {
		opts.OnFailure = func(error) {}
	}
	s := &Server{opts: opts, changes: make(chan change)}
	err := opts.WithRoom(func() (err error) {
		s.settings, err = ensureSettings(opts.StateDir, opts.DiskID)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.reclaims = newReclaimList(opts, s.settings.Recovery.NodeID)
	return s, nil
}

// Ready returns nil if NFS answers a request that reaches the data disk.
func (s *Server) Ready(ctx context.Context) error {
	if !s.Up() {
		return errors.New("NFS-Ganesha is not running yet")
	}
	_, err := probe(ctx)
	return err
}

// Up reports whether Ganesha has started and has not been seen to exit.
func (s *Server) Up() bool { return s.up.Load() }

// Restarts counts the times that Ganesha was started again.
func (s *Server) Restarts() uint64 { return s.restarts.Load() }

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func probe(ctx context.Context) (handle []byte, err error) {
	return nfsprobe.Lookup(ctx, netip.AddrPortFrom(loopback(), nfsprobe.Port), probePath)
}
