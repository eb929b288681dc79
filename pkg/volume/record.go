package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"path/filepath"
	"slices"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"

	maxFormerNames  = 16
	maxTrashSeconds = 1 << 32
)

var errNewerRecord = errors.New("a newer version wrote it")

// record is all that the disk knows about one volume.
type record struct {
	Version int `json:"version"`
	Volume
}

func parseRecord(name string, data []byte) (record, error) {
	// The version is read alone, because a newer record may have changed the other fields.
	var version struct{ Version int }
	if json.Unmarshal(data, &version) == nil && version.Version > recordVersion {
		return record{}, errNewerRecord
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return record{}, err
	}
	return r, r.validate(name)
}

func (r record) validate(name string) error {
	switch {
	case r.Version != recordVersion:
		return errors.New("it has no version")
	case r.Name != name:
		return fmt.Errorf("it describes %.80q", r.Name)
	case !slices.Contains([]State{StateCreating, StateReady, StateRetained}, r.State):
		return fmt.Errorf("its state %.80q is unknown", r.State)
	case r.ExportID == 0 || !path.IsAbs(r.Path):
		return errors.New("it lacks an export id or a path")
	case r.Size < 1 || r.Used < 0:
		return errors.New("its size or its use is out of range")
	case slices.Contains(r.AllowedClients, netip.Prefix{}):
		return errors.New("it has an empty client")
	case r.TrashSeconds != nil && (*r.TrashSeconds < 0 || *r.TrashSeconds > maxTrashSeconds):
		return errors.New("its time in the trash is out of range")
	}
	for _, former := range r.FormerNames {
		if err := checkName(former); err != nil {
			return err
		}
	}
	return checkName(name)
}

func readRecord(name, file string) (record, error) {
	data, err := atomicfile.Read(file)
	if err != nil {
		return record{}, err
	}
	return parseRecord(name, data)
}

func (d *Disk) recordFile(name string) string {
	return filepath.Join(d.statePath(recordsDir), name+recordSuffix)
}

// writeRecord writes nothing that the next start would refuse.
func (d *Disk) writeRecord(r record) error {
	err := r.validate(r.Name)
	if err == nil {
		err = atomicfile.WriteJSON(d.sys, d.recordFile(r.Name), r)
	}
	if err != nil {
		return fmt.Errorf("cannot write the record of %s: %w", r.Name, err)
	}
	return nil
}

// keepRecord is writeRecord for data that exists, which may use the reserve.
func (d *Disk) keepRecord(r record) error {
	return d.WithRoom(func() error { return d.writeRecord(r) })
}

func (d *Disk) move(from, to string) error {
	return d.WithRoom(func() error { return d.sys.Rename(from, to) })
}
