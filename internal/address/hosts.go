package address

import (
	"net/netip"
	"slices"
	"strings"
)

// maxHostsBytes leaves room for the block lists that people keep in this file.
const maxHostsBytes = 32 << 20

// findInHosts returns the addresses that the text of a hosts(5) file gives for name.
func findInHosts(text, name string) []netip.Addr {
	var ips []netip.Addr
	for line := range strings.Lines(text) {
		fields := lineFields(line, "#")
		if len(fields) < 2 || !slices.ContainsFunc(fields[1:], func(alias string) bool { return strings.EqualFold(alias, name) }) {
			continue
		}
		if ip, err := netip.ParseAddr(fields[0]); err == nil && ip.Zone() == "" && !slices.Contains(ips, ip.Unmap()) {
			ips = append(ips, ip.Unmap())
		}
	}
	return ips
}
