package volume

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// reboot starts again after a fault, and is itself hit by one at that step, unless it is 0.
func (m *model) reboot(kind faultKind, step int) {
	if kind == faultPowerCut {
		m.sys.cutPower()
	}
	m.sys.arm(kind, step)
	m.restart()
	if m.sys.struck != "" {
		m.reboot(kind, 0)
	}
	m.sys.arm("", 0)
}

// fault says what hits an operation, and what follows.
type fault struct {
	kind             faultKind
	step, rebootStep int
	drop             bool
}

// suffer runs an operation through a fault, and reports whether it had that many steps.
func (m *model) suffer(op operation, f fault) (struck bool) {
	m.t.Helper()
	m.sys.arm(f.kind, f.step)
	err := op.try()
	at := m.sys.struck
	m.t.Logf("%s: %+v at %q gave %v", op.name, f, at, err)
	if (err != nil) != (at != "") || err != nil && !errors.Is(err, errInjected) {
		m.t.Fatal("that is not the injected failure")
	}
	m.sys.arm("", 0)
	if err != nil && f.kind.isFatal() {
		m.reboot(f.kind, f.rebootStep)
	}
	if err != nil {
		m.assertSafe(op)
	}
	switch {
	case err == nil:
		op.done()
	case f.drop && op.drop != nil:
		op.drop()
	default:
		m.run(op)
	}
	m.assertSettled()
	return at != ""
}

func TestEveryStepOfEveryOperationMayFail(t *testing.T) {
	for name, prepare := range map[string]func(*model) operation{
		"create":  func(m *model) operation { return m.creating("new") },
		"abandon": func(m *model) operation { return m.abandoning("new") },
		"bind":    func(m *model) operation { m.run(m.creating("new")); return m.marking("new", StateReady) },
		"retain":  func(m *model) operation { return m.marking("served", StateRetained) },
		"delete":  func(m *model) operation { return m.deleting("served") },
		"grow":    func(m *model) operation { return m.growing("served") },
		"purge":   func(m *model) operation { return m.purging() },
		"rebuild": func(m *model) operation { return m.rebuilding("served") },

		"undelete":               func(m *model) operation { return m.recovering("trashed") },
		"restore from the trash": func(m *model) operation { return m.restoring("new", "trashed") },
		"restore a served one":   func(m *model) operation { return m.restoring("new", "served") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, kind := range allFaults() {
				failEachStep(t, prepare, fault{kind: kind})
				failEachStep(t, prepare, fault{kind: kind, drop: true})
			}
		})
	}
}

func failEachStep(t *testing.T, prepare func(*model) operation, f fault) {
	t.Helper()
	for struck := true; struck; {
		f.step++
		m := newModel(t)
		m.run(m.creating("served"), m.marking("served", StateReady), m.creating("trashed"), m.marking("trashed", StateReady))
		m.run(m.deleting("trashed"))
		m.restart() // so that the id counter is among the steps
		struck = m.suffer(prepare(m), f)
		// What was reported as done outlasts a power cut.
		m.reboot(faultPowerCut, 0)
		m.assertSettled()
	}
	if f.step < 3 {
		t.Fatalf("the operation has only %d steps", f.step-1)
	}
}

func TestRandomOperationsSurviveRandomFaults(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random, m := rand.New(rand.NewPCG(seed, 0)), newModel(t)
			for i := range 100 {
				kind := allFaults()[random.IntN(len(allFaults()))]
				m.suffer(m.pick(random, fmt.Sprint("pvc-", i)), fault{kind, 1 + random.IntN(12), random.IntN(4), random.IntN(3) == 0})
				if random.IntN(10) == 0 {
					m.reboot(faultPowerCut, random.IntN(4))
					m.assertSettled()
				}
			}
		})
	}
}

// pick returns an operation that the controller could ask for now.
func (m *model) pick(random *rand.Rand, newName string) operation {
	names := slices.Sorted(maps.Keys(m.want))
	if len(names) == 0 || random.IntN(4) == 0 {
		return []func(string) operation{m.creating, m.creating, m.abandoning}[random.IntN(3)](newName)
	}
	name := names[random.IntN(len(names))]
	switch choice := random.IntN(7); {
	case m.want[name].state == StateCreating:
		return m.marking(name, StateReady)
	case choice < 2:
		return m.restoring(newName, name)
	case m.want[name].state == StateTrashed:
		return []operation{m.recovering(name), m.purging()}[choice%2]
	case choice == 2:
		return m.marking(name, StateRetained)
	case choice == 4:
		return m.growing(name)
	case choice == 3:
		return m.rebuilding(name)
	}
	return m.deleting(name)
}
