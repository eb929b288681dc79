package volume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

// Admit returns the reason for which Create would now refuse spec, if any. It changes nothing.
func (m *Manager) Admit(spec Spec) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.admitLocked(spec)
}

func (m *Manager) admitLocked(spec Spec) error {
	if err := checkName(spec.Name); err != nil {
		return err
	}
	if r, exists := m.records[spec.Name]; exists {
		if r.State == stateDeleting {
			return fmt.Errorf("volume %s is being deleted", spec.Name)
		}
		return nil
	}
	for _, network := range spec.AllowedClients {
		if len(allowlist.Intersect([]netip.Prefix{network}, m.opts.Clients)) == 0 && !allowlist.IsEveryone(spec.AllowedClients) {
			return fmt.Errorf("allowedClients names %s, which is outside the server's -export-subnet (%s); remove it, or widen -export-subnet",
				network, allowlist.String(m.opts.Clients))
		}
	}
	if len(m.records) >= m.opts.MaxVolumes {
		return fmt.Errorf("the server already holds its limit of %d volumes; delete one, raise -max-exports, or install another server",
			m.opts.MaxVolumes)
	}
	return nil
}

// Create returns once the volume's record is durable and its export is live. It is safe to
// repeat, and then returns the volume as it was first made.
func (m *Manager) Create(ctx context.Context, spec Spec) (Volume, error) {
	defer m.locks.lock(spec.Name)()

	r, err := m.reserve(spec)
	if err != nil {
		return Volume{}, err
	}
	if r.State == stateCreating {
		ready, err := m.build(r)
		if err != nil {
			_ = m.undoCreate(r) // else the next attempt or the next start settles it
			return Volume{}, err
		}
		r = ready
	}
	if err := m.checkDir(r.Name); err != nil {
		return Volume{}, err
	}
	if err := m.opts.Exporter.Export(ctx, m.exportOf(r)); err != nil {
		return Volume{}, err
	}
	return r.Volume, nil
}

// reserve returns the volume's record, counting a new one against the limit from now on.
func (m *Manager) reserve(spec Spec) (record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.admitLocked(spec); err != nil {
		return record{}, err
	}
	r, exists := m.records[spec.Name]
	if !exists {
		r = record{Version: recordVersion, State: stateCreating, Volume: Volume{Spec: spec, Path: m.disk.volumeDir(spec.Name)}}
		m.records[spec.Name] = r
	}
	return r, nil
}

// build records the intent first, so that no directory ever exists without a record.
func (m *Manager) build(r record) (_ record, err error) {
	if r.ExportID == 0 {
		if r.ExportID, err = m.ids.allocate(); err != nil {
			return record{}, err
		}
		m.remember(r)
	}
	if err := m.store.write(r); err != nil {
		return record{}, err
	}
	if err := makeDir(m.disk.volumeDir(r.Name), r.Owner); err != nil {
		return record{}, fmt.Errorf("cannot make the volume's directory: %w", err)
	}
	if err := atomicfile.SyncDir(m.disk.root); err != nil {
		return record{}, err
	}
	return m.mark(r, stateReady)
}

func makeDir(path string, owner Owner) error {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer dir.Close()
	// A directory that holds data has the owner and mode that its users gave it.
	if _, err := dir.Readdirnames(1); !errors.Is(err, io.EOF) {
		return err
	}
	gid := os.Getegid()
	if owner.GID != nil {
		gid = *owner.GID
	}
	if err := dir.Chown(owner.UID, gid); err != nil {
		return err
	}
	if err := unix.Fchmod(int(dir.Fd()), owner.Mode); err != nil {
		return fmt.Errorf("chmod %s: %w", path, err)
	}
	return dir.Sync()
}

// undoCreate uses rmdir alone, which cannot remove data.
func (m *Manager) undoCreate(r record) error {
	dir := m.disk.volumeDir(r.Name)
	if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENOTDIR) {
		return fmt.Errorf("rmdir %s: %w", dir, err)
	}
	if err := atomicfile.SyncDir(m.disk.root); err != nil {
		return err
	}
	return m.forget(r.Name)
}
