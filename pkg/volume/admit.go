package volume

import (
	"errors"
	"fmt"
	"math"
	"net/netip"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
)

var errLowSpace = errors.New("the server's disk has less free space or fewer free inodes than -min-free. " +
	"Delete data or claims, grow the disk (chart: persistence.size), or lower -min-free, and the claim binds by itself")

// Admit returns the reason for which Create would now refuse spec, if any. It changes nothing.
func (m *Manager) Admit(spec Spec) error {
	if err := checkName(spec.Name); err != nil || m.Has(spec.Name) {
		return err
	}
	if err := m.checkOverwrite(spec.Name); err != nil {
		return err
	}
	for _, network := range spec.AllowedClients {
		if len(allowlist.Intersect([]netip.Prefix{network}, m.opts.Clients)) == 0 && !allowlist.IsEveryone(spec.AllowedClients) {
			return fmt.Errorf("allowedClients names %s, which is outside the server's -export-subnet (%s); remove it, or widen -export-subnet",
				network, allowlist.String(m.opts.Clients))
		}
	}
	switch {
	case m.Count() >= m.placesFor(spec):
		return m.refuseForLimit()
	case spec.From == "" && m.isLow():
		m.refused.Store(true)
		return errLowSpace
	}
	return m.checkFit(spec)
}

// placesFor allows for the place that a served source gives up.
func (m *Manager) placesFor(spec Spec) int {
	if m.Has(spec.From) {
		return math.MaxInt
	}
	return m.opts.MaxVolumes
}

func (m *Manager) refuseForLimit() error {
	m.refused.Store(true)
	return fmt.Errorf("the server already holds its limit of %d volumes; delete one, raise -max-exports, or install another server",
		m.opts.MaxVolumes)
}

func (m *Manager) checkOverwrite(name string) error {
	if err := m.Damage(name); errors.Is(err, errNewerRecord) {
		return fmt.Errorf("%w; run that version", err)
	}
	return nil
}
