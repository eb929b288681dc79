package volume

import "time"

// Bind records that a volume is in claim's hands. It writes only if that is news.
func (m *Manager) Bind(name string, claim Claim) error {
	defer m.locks.lock(name)()
	return m.mark(name, StateReady, claim)
}

// Retain records that a volume was let go on purpose, and who had it last.
func (m *Manager) Retain(name string, claim Claim) error {
	defer m.locks.lock(name)()
	return m.mark(name, StateRetained, claim)
}

func (m *Manager) mark(name string, state State, claim Claim) error {
	if e, ok := m.catalog.get(name); !ok || e.State == state && e.Claim == claim {
		return nil
	}
	e, err := m.settle(name)
	if err != nil {
		return explain(err)
	}
	if e.Claim != claim {
		e.Claim, e.Claimed = claim, time.Now().UTC()
	}
	e.State = state
	return explain(m.store(e))
}

// store makes a change to a settled volume's record.
func (m *Manager) store(e entry) error {
	if err := m.disk.keepRecord(e.record); err != nil {
		return err
	}
	e.storedUse = e.Used
	m.catalog.put(e)
	return nil
}
