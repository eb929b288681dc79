package server

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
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

// shedCapabilities keeps two from the calling thread's children: SYS_RESOURCE, with which ext4
// ignores quotas, and SYS_ADMIN, which only we need. Without no_new_privs, root would regain them.
func shedCapabilities() {
	const unwanted = 1<<unix.CAP_SYS_RESOURCE | 1<<unix.CAP_SYS_ADMIN
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	err := unix.Capget(&header, &held[0])
	if err == nil && held[0].Permitted&unwanted != 0 {
		held[0].Effective &^= unwanted
		held[0].Permitted &^= unwanted
		held[0].Inheritable &^= unwanted
		err = errors.Join(unix.Capset(&header, &held[0]), unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	}
	if err != nil {
		klog.ErrorS(err, "Cannot keep SYS_RESOURCE and SYS_ADMIN from NFS-Ganesha")
	}
}
