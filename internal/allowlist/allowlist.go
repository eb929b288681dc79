// Package allowlist reads and combines lists of the networks that may mount a volume.
package allowlist

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
)

// MaxEntries bounds a list, which NFS-Ganesha searches from its start on every request.
const MaxEntries = 256

// Everyone returns the list that admits every client. An empty list admits nobody.
func Everyone() []netip.Prefix {
	return []netip.Prefix{
		netip.PrefixFrom(netip.IPv4Unspecified(), 0),
		netip.PrefixFrom(netip.IPv6Unspecified(), 0),
	}
}

// IsEveryone reports whether list admits every client.
func IsEveryone(list []netip.Prefix) bool {
	everyone := Everyone()
	return slices.Contains(list, everyone[0]) && slices.Contains(list, everyone[1])
}

// Parse reads IPs, CIDRs and "*", separated by commas or white space.
func Parse(text string) ([]netip.Prefix, error) {
	var list []netip.Prefix
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		networks, err := parseEntry(entry)
		if err != nil {
			return nil, fmt.Errorf("%.60q is not an IP or a CIDR; write a list such as 10.0.0.0/16,fd00::/64, or * for everyone", entry)
		}
		if list = appendNew(list, networks...); len(list) > MaxEntries {
			return nil, fmt.Errorf("the list has more than %d entries; merge them into wider CIDRs", MaxEntries)
		}
	}
	if len(list) == 0 {
		return nil, errors.New("the list is empty; give IPs or CIDRs, or * for everyone")
	}
	return list, nil
}

func parseEntry(entry string) ([]netip.Prefix, error) {
	if entry == "*" {
		return Everyone(), nil
	}
	if ip, err := netip.ParseAddr(entry); err == nil {
		entry = fmt.Sprintf("%s/%d", entry, ip.BitLen())
	}
	network, err := netip.ParsePrefix(entry)
	if err != nil {
		return nil, err
	}
	// The server sees IPv4 clients as such, so ::ffff:a.b.c.d would match none of them.
	const mappedPrefixBits = 96
	if network.Addr().Is4In6() && network.Bits() >= mappedPrefixBits {
		network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-mappedPrefixBits)
	}
	return []netip.Prefix{network.Masked()}, nil
}

// Intersect returns the list that admits exactly the clients that both a and b admit.
func Intersect(a, b []netip.Prefix) []netip.Prefix {
	var both []netip.Prefix
	for _, x := range a {
		for _, y := range b {
			switch {
			case !x.Overlaps(y):
			case x.Bits() >= y.Bits():
				both = appendNew(both, x)
			default:
				both = appendNew(both, y)
			}
		}
	}
	return both
}

// String formats list as Parse reads it.
func String(list []netip.Prefix) string {
	if IsEveryone(list) {
		return "*"
	}
	entries := make([]string, len(list))
	for i, network := range list {
		entries[i] = network.String()
	}
	return strings.Join(entries, ",")
}

func appendNew(list []netip.Prefix, networks ...netip.Prefix) []netip.Prefix {
	for _, network := range networks {
		if !slices.Contains(list, network) {
			list = append(list, network)
		}
	}
	return list
}
