package server

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// checkCapabilities refuses what Ganesha would not: without SETUID, for one, it runs, and every
// file silently belongs to root.
func checkCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err := unix.Capget(&header, &held[0]); err != nil {
		return fmt.Errorf("cannot read this process's capabilities: %w", err)
	}
	var missing []string
	for _, needed := range []struct {
		name string
		bit  uint
	}{
		{"CHOWN", unix.CAP_CHOWN},
		{"DAC_OVERRIDE", unix.CAP_DAC_OVERRIDE},
		{"DAC_READ_SEARCH", unix.CAP_DAC_READ_SEARCH},
		{"FOWNER", unix.CAP_FOWNER},
		{"FSETID", unix.CAP_FSETID},
		{"SETGID", unix.CAP_SETGID},
		{"SETUID", unix.CAP_SETUID},
	} {
		if held[0].Effective&(1<<needed.bit) == 0 {
			missing = append(missing, needed.name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("missing capabilities: %s; run as root, and add them to the container's securityContext.capabilities.add",
			strings.Join(missing, ", "))
	}
	return nil
}
