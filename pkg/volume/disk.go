package volume

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
	"nfs-provisioner.io/nfs-provisioner/internal/reserve"
)

// formatVersion covers everything under stateDirName. docs/format.md describes it.
const formatVersion = 1

const (
	stateDirName = ".nfs-provisioner"
	identityFile = "disk.json"
	lockFile     = "lock"
	recordsDir   = "volumes"
	trashDir     = "trash"
	erasingDir   = "erasing"
	reserveDir   = "reserve"
	scratchDir   = "scratch"
	idsFile      = "export-ids.json"

	lockPollInterval = 100 * time.Millisecond
)

type identity struct {
	Format int       `json:"format"`
	ID     uuid.UUID `json:"id"`
}

// Disk is a data disk that this process alone may change. The lock lasts until the process
// exits, so no late write can follow its release.
type Disk struct {
	root    string
	id      uuid.UUID
	lock    *os.File
	sys     system
	reserve *reserve.Reserve
}

// OpenDisk waits for the lock of the disk at root, and gives a new disk its identity.
func OpenDisk(ctx context.Context, root string) (_ *Disk, err error) {
	d := &Disk{root: root, sys: realSystem{}}
	d.reserve = reserve.New(d.statePath(reserveDir))
	// Read before the lock is made too, so that a disk that we refuse stays untouched.
	if _, err := d.readIdentity(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := atomicfile.EnsureDir(d.sys, d.StateDir()); err != nil {
		return nil, fmt.Errorf("cannot write to the disk: %w", err)
	}
	if d.lock, err = acquireLock(ctx, d.statePath(lockFile)); err != nil {
		return nil, err
	}
	if err := d.prepare(); err != nil {
		d.lock.Close()
		return nil, err
	}
	return d, nil
}

// ID returns the UUID that tells this disk from all others.
func (d *Disk) ID() string { return d.id.String() }

// StateDir returns the directory for what the server keeps about itself.
func (d *Disk) StateDir() string { return filepath.Join(d.root, stateDirName) }

// ScratchDir returns the name of a directory on the disk that each start removes.
func (d *Disk) ScratchDir() string { return d.statePath(scratchDir) }

// LockFile returns the locked file. A process that inherits it keeps the disk locked.
func (d *Disk) LockFile() *os.File { return d.lock }

// WithRoom calls write, which must be small and safe to repeat. While that finds the disk full,
// it gives up some of the disk's reserve and calls it again.
func (d *Disk) WithRoom(write func() error) error { return d.reserve.Spend(write) }

func (d *Disk) statePath(name string) string { return filepath.Join(d.StateDir(), name) }

func (d *Disk) volumeDir(name string) string { return filepath.Join(d.root, name) }

func (d *Disk) prepare() error {
	stored, err := d.readIdentity()
	if errors.Is(err, fs.ErrNotExist) {
		stored, err = d.createIdentity()
	}
	if err != nil {
		return err
	}
	d.id = stored.ID
	tidied(os.RemoveAll(d.ScratchDir()))
	for _, dir := range []string{recordsDir, trashDir, erasingDir} {
		if err := d.WithRoom(func() error { return atomicfile.EnsureDir(d.sys, d.statePath(dir)) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *Disk) readIdentity() (identity, error) {
	data, err := atomicfile.Read(d.statePath(identityFile))
	if err != nil {
		return identity{}, err
	}
	// The version is read alone, because a newer format may have changed the other fields.
	var version struct{ Format int }
	if json.Unmarshal(data, &version) == nil && version.Format > formatVersion {
		return identity{}, fmt.Errorf("the disk at %s has format %d, and this version knows only up to %d; run a newer version",
			d.root, version.Format, formatVersion)
	}
	var stored identity
	if json.Unmarshal(data, &stored) != nil || stored.Format < 1 || stored.ID == uuid.Nil {
		return identity{}, d.lostIdentity("is damaged")
	}
	return stored, nil
}

func (d *Disk) createIdentity() (identity, error) {
	// A new id would disown every PV of the volumes that are here.
	if hasEntries(d.statePath(recordsDir)) {
		return identity{}, d.lostIdentity("is missing, but the disk holds volumes")
	}
	created := identity{Format: formatVersion, ID: uuid.New()}
	return created, atomicfile.WriteJSON(d.sys, d.statePath(identityFile), created)
}

func (d *Disk) lostIdentity(how string) error {
	return fmt.Errorf(`%s %s; restore it, or write {"format": %d, "id": "ID"} there, with the ID in the `+
		`nfs-provisioner.io/disk-id annotation of this server's PVs`, d.statePath(identityFile), how, formatVersion)
}

func acquireLock(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot lock the disk: %w", err)
	}
	for first := true; ; first = false {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			if first {
				klog.InfoS("Waiting for the disk's lock, which another server holds", "lock", path)
			}
			select {
			case <-time.After(lockPollInterval):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		file.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
}
