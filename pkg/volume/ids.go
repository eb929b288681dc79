package volume

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"sync"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

// idBatch is how many ids one write of the counter covers. A restart skips what is left of them.
const idBatch = 32

var errNoFreeID = errors.New("every export id is in use")

// idCounter is the content of idsFile.
type idCounter struct {
	// Next is where a new process starts. It counts on past 65535, and ids wrap.
	Next uint64 `json:"next"`
}

func (d *Disk) writeCounter(next uint64) error {
	return d.WithRoom(func() error { return atomicfile.WriteJSON(d.sys, d.statePath(idsFile), idCounter{Next: next}) })
}

// idAllocator hands out export ids from a counter that only advances, so that the id of a
// deleted volume, which clients may still hold in handles, is the last to be used again.
type idAllocator struct {
	disk *Disk

	mu     sync.Mutex
	next   uint64
	stored uint64
	used   map[uint16]bool
}

// openIDs counts no id as in use but the reserved ones. The records only help if the counter is lost.
func openIDs(disk *Disk, reserved []uint16, records []record) *idAllocator {
	a := &idAllocator{disk: disk, used: map[uint16]bool{0: true}}
	for _, id := range reserved {
		a.used[id] = true
	}
	var highest uint16
	for _, r := range records {
		highest = max(highest, r.ExportID)
	}

	var counter idCounter
	file := disk.statePath(idsFile)
	data, err := atomicfile.Read(file)
	if err == nil {
		err = json.Unmarshal(data, &counter)
	}
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || len(records) > 0) {
		// Half way round is as far as one can get from the ids that were given out last.
		counter.Next = uint64(highest) + math.MaxUint16/2
		klog.ErrorS(err, "The export id counter is lost; going on far from the ids in use", "file", file)
	}
	a.next, a.stored = counter.Next, counter.Next
	return a
}

func (a *idAllocator) allocate() (uint16, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.used) > math.MaxUint16 {
		return 0, errNoFreeID
	}
	for a.used[uint16(a.next)] {
		a.next++
	}
	if a.next >= a.stored {
		if err := a.disk.writeCounter(a.next + idBatch); err != nil {
			return 0, fmt.Errorf("cannot reserve an export id: %w", err)
		}
		a.stored = a.next + idBatch
	}
	id := uint16(a.next)
	a.next++
	a.used[id] = true
	return id, nil
}

// take marks a given id as in use, and reports whether it was free.
func (a *idAllocator) take(id uint16) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	free := !a.used[id]
	a.used[id] = true
	return free
}

func (a *idAllocator) release(id uint16) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.used, id)
}
