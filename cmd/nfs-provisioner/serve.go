package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
	"nfs-provisioner.io/nfs-provisioner/internal/controller"
	"nfs-provisioner.io/nfs-provisioner/internal/health"
	"nfs-provisioner.io/nfs-provisioner/internal/metrics"
	"nfs-provisioner.io/nfs-provisioner/internal/quota"
	"nfs-provisioner.io/nfs-provisioner/pkg/server"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

func runServe(ctx context.Context, args []string, out io.Writer) error {
	config, err := parseServeConfig(args, os.Getenv, out)
	if err != nil {
		return err
	}
	klog.InfoS("Starting", "version", version, "provisioner", config.provisioner, "disk", config.exportDir)
	if err := serve(ctx, config); ctx.Err() == nil {
		return err
	}
	klog.InfoS("Stopped")
	return nil
}

func serve(ctx context.Context, config *serveConfig) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ganesha, err := server.Preflight(ctx, config.exportDir)
	if err != nil {
		return err
	}
	limits, err := quota.Choose(config.quota, config.exportDir)
	if err != nil {
		return err
	}
	client, err := config.api.newClient()
	if err != nil {
		return err
	}
	probes, registry := &health.Probes{}, metrics.NewRegistry(version)
	if err := startHTTP(ctx, config.httpAddress, probes, registry); err != nil {
		return err
	}
	controllerOptions := controller.Options{Client: client, Provisioner: config.provisioner, Address: config.address}
	disk, err := openDisk(ctx, config, controllerOptions)
	if err != nil {
		return err
	}
	p, err := assemble(ctx, config, disk, controllerOptions, ganesha, limits.Mode)
	if err != nil {
		return err
	}
	p.controller.ReportLimits(limits.Why)
	if config.capacity == 0 {
		if shared := disk.SharedSize(); shared > 0 {
			p.controller.ReportSharedDisk(shared)
		}
	}
	registry.Observe(metrics.Sources{
		GaneshaUp: p.nfs.Up, GaneshaRestarts: p.nfs.Restarts, AddressOK: p.controller.AddressOK,
		Volumes: p.volumes.Count, VolumesWithoutPV: p.controller.VolumesWithoutPV, TrashedVolumes: p.volumes.CountTrashed,
		Scans: p.limiter.Scans,
	})

	// Taken before the controller can add to them.
	exports, empty := toServerExports(p.volumes.Exports()), p.volumes.Count() == 0
	go p.controller.Run(ctx)
	defer p.controller.FlushEvents(ctx)
	// Volumes are served whatever the API server and DNS say. With none, failing is the plainer message.
	if empty {
		if err := p.controller.AwaitAddress(ctx); err != nil {
			return err
		}
	}
	probes.SetCheck(p.nfs.Ready)
	return p.nfs.Run(ctx, exports)
}

type parts struct {
	nfs        *server.Server
	limiter    *quota.Limiter
	volumes    *volume.Manager
	controller *controller.Controller
}

// openDisk waits for the disk's lock. A blank disk that may stand in for the real one is left untouched.
func openDisk(ctx context.Context, config *serveConfig, opts controller.Options) (*volume.Disk, error) {
	id, blank, err := volume.Inspect(config.exportDir)
	if err != nil {
		return nil, err
	}
	if opts.DiskID = id; blank && !config.acceptBlankDisk {
		if err := controller.CheckBlankDisk(ctx, opts); err != nil {
			return nil, err
		}
	}
	disk, err := volume.OpenDisk(ctx, config.exportDir)
	if err == nil && config.acceptBlankDisk {
		err = disk.Accept()
	}
	return disk, err
}

// assemble plugs the parts together.
func assemble(ctx context.Context, config *serveConfig, disk *volume.Disk, opts controller.Options, ganesha server.Version, limits quota.Mode) (p parts, err error) {
	runDir, err := runDirFor(config.runDir, config.exportDir)
	if err != nil {
		return parts{}, err
	}
	p.nfs, err = server.New(server.Options{
		Ganesha:      ganesha,
		StateDir:     filepath.Join(disk.StateDir(), "nfs"),
		RunDir:       runDir,
		DiskID:       disk.ID(),
		DiskLock:     disk.LockFile(),
		Clients:      config.clients,
		GracePeriod:  config.gracePeriod,
		LeasePeriod:  config.leasePeriod,
		NeedCounters: config.quota == quota.Soft,
		Env:          os.Environ(),
		WithRoom:     disk.WithRoom,
		OnFailure:    func(err error) { p.controller.ReportNFSFailure(err) },
	})
	if err != nil {
		return parts{}, err
	}
	p.limiter = quota.NewLimiter(limits, disk.ID(), disk.ScratchDir())
	p.volumes, err = volume.NewManager(ctx, disk, volume.Options{
		Limiter:           p.limiter,
		Limits:            volume.Limits(limits),
		Capacity:          config.capacity,
		OvercommitRatio:   config.overcommitRatio,
		Exporter:          exporter{p.nfs},
		ReservedExportIDs: []uint16{server.ReservedExportID},
		MaxVolumes:        config.maxExports,
		Clients:           config.clients,
		TrashRetention:    config.trashRetention,
		MinFree:           config.minFree,
	})
	if err != nil {
		return parts{}, err
	}
	opts.Volumes, opts.DiskID = p.volumes, disk.ID()
	opts.Address.History = address.OpenHistory(disk.StateDir(), disk.WithRoom)
	p.controller, err = controller.New(opts)
	return p, err
}

// runDirFor gives each disk a directory of its own under base, which its lock then covers.
func runDirFor(base, exportDir string) (string, error) {
	var disk unix.Stat_t
	if err := unix.Stat(exportDir, &disk); err != nil {
		return "", fmt.Errorf("stat %s: %w", exportDir, err)
	}
	return filepath.Join(base, fmt.Sprintf("disk-%x-%x", disk.Dev, disk.Ino)), nil
}

func startHTTP(ctx context.Context, listenAddress string, probes *health.Probes, registry *metrics.Registry) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", listenAddress)
	if err != nil {
		return fmt.Errorf("%w; choose another -http-address", err)
	}
	mux := http.NewServeMux()
	probes.Register(mux)
	registry.Register(mux)
	httpServer := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { klog.ErrorS(httpServer.Serve(listener), "The HTTP server has stopped") }()
	return nil
}

// exporter lets volume use server without knowing it.
type exporter struct{ *server.Server }

func (e exporter) Export(ctx context.Context, export volume.Export) error {
	return e.Server.Export(ctx, server.Export(export))
}

func toServerExports(exports []volume.Export) []server.Export {
	converted := make([]server.Export, len(exports))
	for i, export := range exports {
		converted[i] = server.Export(export)
	}
	return converted
}
