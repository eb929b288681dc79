package address

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

const historyFile = "addresses.json"

// ServiceIP is an IP that the Service has or had.
type ServiceIP struct {
	IP netip.Addr `json:"ip"`
	// Replaced is zero while the Service has it.
	Replaced time.Time `json:"replaced,omitzero"`
}

type storedHistory struct {
	ServiceIPs []ServiceIP `json:"serviceIPs"`
}

// History remembers, on the data disk, every IP that the Service has had. A kernel mount keeps
// the IP that it resolved, so with a name too the old ones stay in use.
type History struct {
	file     string
	withRoom func(write func() error) error

	mu      sync.Mutex
	ips     []ServiceIP
	unsaved bool
}

// OpenHistory reads the history in stateDir. Serving does not depend on it, so a damaged one is
// reported and begun again. Writes go through withRoom, which makes room on a full disk.
func OpenHistory(stateDir string, withRoom func(write func() error) error) *History {
	h := &History{file: filepath.Join(stateDir, historyFile), withRoom: withRoom}
	var stored storedHistory
	data, err := atomicfile.Read(h.file)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		klog.ErrorS(err, "Cannot read the past Service IPs, so they will not be held", "file", h.file)
	}
	h.ips = slices.DeleteFunc(stored.ServiceIPs, func(entry ServiceIP) bool { return !entry.IP.IsValid() })
	return h
}

// Record durably notes the Service's IPs. All others count as replaced at the given time.
func (h *History) Record(current []netip.Addr, at time.Time) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var next []ServiceIP
	for _, entry := range h.ips {
		if slices.Contains(current, entry.IP) {
			continue
		}
		if entry.Replaced.IsZero() {
			entry.Replaced = at.UTC()
		}
		next = append(next, entry)
	}
	for _, ip := range current {
		next = append(next, ServiceIP{IP: ip})
	}
	if !h.unsaved && slices.Equal(next, h.ips) {
		return nil
	}
	h.ips, h.unsaved = next, true
	if err := h.withRoom(func() error { return atomicfile.WriteJSON(atomicfile.OS{}, h.file, storedHistory{next}) }); err != nil {
		return fmt.Errorf("cannot record the Service's IP on the disk: %w", err)
	}
	h.unsaved = false
	return nil
}

// Past returns the IPs that the Service no longer has.
func (h *History) Past() []ServiceIP {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.ips), func(entry ServiceIP) bool { return entry.Replaced.IsZero() })
}
