// Package address chooses the server address that goes into PVs, and checks it as a node would
// resolve it. A PV's server can never be changed, so a wrong one is permanent.
package address

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

const maxNameBytes = 253

var (
	dnsName = regexp.MustCompile(`^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)*[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.?$`)
	// numericName is what the C library would read as an IPv4 address in one of its old forms.
	numericName = regexp.MustCompile(`^((\d+|0x[0-9a-f]+)(\.|$))+$`)
)

// Host is a DNS name or an IP address.
type Host struct {
	// Name is empty for an IP address.
	Name string
	IP   netip.Addr
}

// ParseHost reads a name, an IPv4 address, or an IPv6 address with or without brackets.
func ParseHost(text string) (Host, error) {
	bare := strings.TrimSpace(text)
	if len(bare) > maxNameBytes {
		return Host{}, fmt.Errorf("%.40q... is longer than the %d bytes that a name may have", text, maxNameBytes)
	}
	if strings.HasPrefix(bare, "[") && strings.HasSuffix(bare, "]") && strings.Contains(bare, ":") {
		bare = bare[1 : len(bare)-1]
	}
	if ip, err := netip.ParseAddr(bare); err == nil {
		if ip.Zone() != "" || ip.Unmap().IsUnspecified() || ip.IsMulticast() {
			return Host{}, fmt.Errorf("%q is not an address that a node can connect to; give one host's IP, with no zone", text)
		}
		return Host{IP: ip.Unmap()}, nil
	}
	name := strings.ToLower(bare)
	if len(name) != len(bare) || !dnsName.MatchString(name) || numericName.MatchString(name) {
		return Host{}, fmt.Errorf("%q is neither an IP address nor a DNS name; give one such as 10.0.0.5 or nfs.example.com, "+
			"with no scheme, port or path", text)
	}
	return Host{Name: name}, nil
}

// IsZero reports whether h is no host at all.
func (h Host) IsZero() bool { return h == Host{} }

// String returns the form that a PV needs, with an IPv6 address in brackets.
func (h Host) String() string {
	switch {
	case h.IP.Is6():
		return "[" + h.IP.String() + "]"
	case h.IP.Is4():
		return h.IP.String()
	}
	return h.Name
}

func joinIPs(ips []netip.Addr) string {
	texts := make([]string, len(ips))
	for i, ip := range ips {
		texts[i] = ip.String()
	}
	return strings.Join(texts, ", ")
}
