package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

const (
	recordVersion = 1
	recordSuffix  = ".json"
)

type state string

const (
	// stateCreating was never exported, so its directory, if any, holds nothing of a client's.
	stateCreating state = "creating"
	stateReady    state = "ready"
	// stateDeleting is never exported again.
	stateDeleting state = "deleting"
)

// record is all that the disk knows about one volume.
type record struct {
	Version int   `json:"version"`
	State   state `json:"state"`
	Volume
}

func parseRecord(name string, data []byte) (record, error) {
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return record{}, err
	}
	switch {
	case r.Version != recordVersion:
		return record{}, fmt.Errorf("it has version %d, and only %d is known", r.Version, recordVersion)
	case r.Name != name:
		return record{}, fmt.Errorf("it describes %.80q", r.Name)
	case !slices.Contains([]state{stateCreating, stateReady, stateDeleting}, r.State):
		return record{}, fmt.Errorf("its state %.80q is unknown", r.State)
	case r.ExportID == 0 || !path.IsAbs(r.Path):
		return record{}, errors.New("it lacks an export id or a path")
	case slices.Contains(r.AllowedClients, netip.Prefix{}):
		return record{}, errors.New("it has an empty client")
	}
	return r, checkName(name)
}

// recordStore is a directory with one file for each record.
type recordStore string

func (s recordStore) path(name string) string { return filepath.Join(string(s), name+recordSuffix) }

func (s recordStore) write(r record) error {
	if err := atomicfile.WriteJSON(s.path(r.Name), r); err != nil {
		return fmt.Errorf("cannot write the record of %s: %w", r.Name, err)
	}
	return nil
}

func (s recordStore) remove(name string) error { return atomicfile.Remove(s.path(name)) }

// readAll reports and skips a record that it cannot read, so that it costs only that volume's export.
func (s recordStore) readAll() ([]record, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil {
		return nil, err
	}
	var records []record
	for _, entry := range entries {
		file := filepath.Join(string(s), entry.Name())
		if strings.HasSuffix(file, atomicfile.TempSuffix) {
			_ = os.Remove(file) // if it stays, it is ignored again
			continue
		}
		name, isRecord := strings.CutSuffix(entry.Name(), recordSuffix)
		if !isRecord {
			continue
		}
		var r record
		data, err := os.ReadFile(file)
		if err == nil {
			r, err = parseRecord(name, data)
		}
		if err != nil {
			klog.ErrorS(err, "Cannot read a record; the volume's data is kept but not served", "file", file)
			continue
		}
		records = append(records, r)
	}
	return records, nil
}
