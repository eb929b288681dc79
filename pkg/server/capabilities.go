package server

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/capability"
)

// checkCapabilities refuses what Ganesha would not: without SETUID, for one, it runs, and every
// file silently belongs to root.
func checkCapabilities() error {
	held, err := capability.Effective()
	if err != nil {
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
		if !held.Has(needed.bit) {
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
// ignores quotas, and SYS_ADMIN, which only we need.
func shedCapabilities() {
	if err := capability.Shed(1<<unix.CAP_SYS_RESOURCE | 1<<unix.CAP_SYS_ADMIN); err != nil {
		klog.ErrorS(err, "Cannot keep SYS_RESOURCE and SYS_ADMIN from NFS-Ganesha")
	}
}
