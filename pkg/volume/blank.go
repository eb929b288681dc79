package volume

import (
	"errors"
	"io/fs"
)

// Inspect reports, without changing anything, whether the disk at root is blank: it has never
// held a volume, and has not been accepted. The id is empty unless the disk has one.
func Inspect(root string) (id string, blank bool, err error) {
	d := &Disk{root: root}
	if stored, err := d.readIdentity(); err == nil {
		id = stored.ID.String()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	return id, d.isBlank(), nil
}

// Accept makes a blank disk count as in use from now on. Call it before NewManager.
func (d *Disk) Accept() error {
	if !d.isBlank() {
		return nil
	}
	return d.writeCounter(0)
}

func (d *Disk) isBlank() bool {
	return isAbsent(d.statePath(idsFile)) && !hasEntries(d.statePath(recordsDir))
}
