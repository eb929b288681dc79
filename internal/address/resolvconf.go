package address

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const maxResolvConfBytes = 1 << 20

// The limits of resolv.conf(5).
const (
	maxNameServers    = 3
	maxNdots          = 15
	maxTimeoutSeconds = 30
	maxAttempts       = 5
)

// resolvConf is read here, not by the DNS library, which applies neither the C library's limits
// nor its options.
type resolvConf struct {
	servers  []netip.Addr
	search   []string
	ndots    int
	timeout  time.Duration
	attempts int

	noTLDQuery, noAAAA, useTCP bool
	// untidy says that a line counts here that glibc would skip or misread.
	untidy bool
}

func parseResolvConf(text string) resolvConf {
	conf := resolvConf{ndots: 1, timeout: 5 * time.Second, attempts: 2}
	for line := range strings.Lines(text) {
		fields := lineFields(line, "#;")
		if len(fields) < 2 {
			continue
		}
		keyword := strings.ToLower(fields[0])
		switch keyword {
		case "nameserver":
			if ip, err := netip.ParseAddr(fields[1]); err == nil && len(conf.servers) < maxNameServers {
				conf.servers = append(conf.servers, ip)
			}
		case "domain":
			conf.search = fields[1:2]
		case "search":
			conf.search = fields[1:]
		case "options":
			for _, option := range fields[1:] {
				conf.setOption(strings.ToLower(option))
			}
		default:
			continue
		}
		if !strings.HasPrefix(line, keyword) || strings.Contains(line, "\r") {
			conf.untidy = true
		}
	}
	if len(conf.servers) == 0 {
		conf.servers = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	return conf
}

func (c *resolvConf) setOption(option string) {
	name, value, _ := strings.Cut(option, ":")
	number, _ := strconv.Atoi(value) // what is no number counts as 0, as in the C library
	switch name {
	case "ndots":
		c.ndots = min(max(number, 0), maxNdots)
	case "timeout":
		c.timeout = time.Duration(min(max(number, 1), maxTimeoutSeconds)) * time.Second
	case "attempts":
		c.attempts = min(max(number, 1), maxAttempts)
	case "no-tld-query", "no_tld_query":
		c.noTLDQuery = true
	case "no-aaaa":
		c.noAAAA = true
	case "use-vc":
		c.useTCP = true
	}
}

// candidate is one full name to ask for.
type candidate struct {
	name       string
	fromSearch bool
}

// candidates lists the names that the C library would try for name, in its order.
func (c *resolvConf) candidates(name string) []candidate {
	asIs := candidate{name: dns.Fqdn(name)}
	if dns.IsFqdn(name) {
		return []candidate{asIs}
	}
	var list []candidate
	add := func(next candidate) {
		_, valid := dns.IsDomainName(next.name)
		if valid && !slices.ContainsFunc(list, func(earlier candidate) bool { return earlier.name == next.name }) {
			list = append(list, next)
		}
	}
	dots := strings.Count(name, ".")
	if dots >= c.ndots {
		add(asIs)
	}
	for _, domain := range c.search {
		add(candidate{name: dns.Fqdn(name + "." + strings.ToLower(strings.TrimPrefix(domain, "."))), fromSearch: true})
	}
	if dots > 0 || len(c.search) == 0 || !c.noTLDQuery {
		add(asIs)
	}
	return list
}

// belongsToPodIn reports whether the file is what the kubelet writes for a pod that uses cluster DNS.
func (c *resolvConf) belongsToPodIn(namespace string) bool {
	return namespace != "" && len(c.search) > 0 && strings.HasPrefix(strings.ToLower(c.search[0]), namespace+".svc.")
}
