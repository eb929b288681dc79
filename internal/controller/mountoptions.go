package controller

import (
	"fmt"
	"slices"
	"strings"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

// mergeMountOptions adds the mountOptions parameter to the class's field, and lets it win where
// both set one option, as it does with the predecessor.
func mergeMountOptions(field, parameter []string) []string {
	overrides := splitMountOptions(parameter)
	kept := slices.DeleteFunc(splitMountOptions(field), func(option string) bool {
		return slices.ContainsFunc(overrides, func(override string) bool { return optionName(override) == optionName(option) })
	})
	return append(kept, overrides...)
}

// splitMountOptions splits at commas, except inside quotes, which an SELinux context needs.
func splitMountOptions(lists []string) []string {
	var options []string
	for _, list := range lists {
		start, quoted := 0, false
		for i := range len(list) + 1 {
			if i == len(list) || list[i] == ',' && !quoted {
				options = append(options, strings.TrimSpace(list[start:i]))
				start = i + 1
			} else if list[i] == '"' {
				quoted = !quoted
			}
		}
	}
	return slices.DeleteFunc(options, func(option string) bool { return option == "" })
}

// optionName is the same for options that replace each other.
func optionName(option string) string {
	switch name, _, _ := strings.Cut(option, "="); name {
	case "nfsvers", "v2", "v3", "v4", "v4.0", "v4.1", "v4.2":
		return "vers"
	case "tcp", "udp", "rdma":
		return "proto"
	case "soft", "softerr":
		return "hard"
	default:
		return name
	}
}

// checkMountOptions refuses those with which no node could ever mount the PV.
func checkMountOptions(options []string, server address.Host) error {
	for _, option := range options {
		value := option[strings.Index(option, "=")+1:]
		switch optionName(option) {
		case "vers":
			if !slices.Contains([]string{"4", "4.0", "4.1", "4.2"}, strings.TrimPrefix(value, "v")) {
				return fmt.Errorf("the mount option %.60q asks for an NFS version that is not served; use vers=4.2", option)
			}
		case "proto":
			if !strings.HasPrefix(value, "tcp") {
				return fmt.Errorf("the mount option %.60q cannot work, because NFS is served over TCP only; remove it", option)
			}
			if option == "proto=tcp" && server.IP.Is6() || option == "proto=tcp6" && server.IP.Is4() {
				return fmt.Errorf("the mount option %q is for the other IP family than the server's address %s; remove it", option, server)
			}
		}
	}
	return nil
}
