// Package capability reads and gives up the calling thread's Linux capabilities, those numbered below 32.
package capability

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Set has a bit for each capability, at its number.
type Set uint32

// Has reports whether the set has a capability such as unix.CAP_CHOWN.
func (s Set) Has(capability uint) bool { return s&(1<<capability) != 0 }

func header() *unix.CapUserHeader {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
}

func read() (held [2]unix.CapUserData, err error) {
	err = unix.Capget(header(), &held[0])
	return held, err
}

// Effective returns those that are in force.
func Effective() (Set, error) {
	held, err := read()
	return Set(held[0].Effective), err
}

// Shed gives up some for good, also for the thread's children. Without no_new_privs, root would regain them.
func Shed(unwanted Set) error {
	held, err := read()
	if err != nil || Set(held[0].Permitted)&unwanted == 0 {
		return err
	}
	held[0].Effective &^= uint32(unwanted)
	held[0].Permitted &^= uint32(unwanted)
	held[0].Inheritable &^= uint32(unwanted)
	return errors.Join(unix.Capset(header(), &held[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
