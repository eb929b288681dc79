package integration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"nfs-provisioner.io/nfs-provisioner/internal/dnstest"
	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// In a resolverCase's resolv.conf, $1 to $4 are the servers of its zones, and $DEAD is a host without one.
type resolverCase struct {
	zones            []dnstest.Zone
	resolvConf, name string
	hosts            string
	// want is empty if the name must not resolve.
	want []string
	// said is part of what check-address prints.
	said string
	// glibcMisreads marks a file that we read as if it were clean, with a warning.
	glibcMisreads bool
}

func resolverCases() map[string]resolverCase {
	// Loopback, so that check-address calls NFS nowhere else.
	const ip, otherIP = "127.0.0.5", "127.0.0.6"
	type zones = []dnstest.Zone
	found, other := dnstest.Entry{IPs: []string{ip}}, dnstest.Entry{IPs: []string{otherIP}}
	failure, refusal, silence := dnstest.Entry{Rcode: dns.RcodeServerFailure}, dnstest.Entry{Rcode: dns.RcodeRefused}, dnstest.Entry{Silent: true}
	knows := dnstest.Zone{"nfs.store": found}
	searched := dnstest.Zone{"nfs.store.b.test": found}
	always := func(entry dnstest.Entry) dnstest.Zone { return dnstest.Zone{dnstest.Anything: entry} }
	one, two := "nameserver $1\n", "nameserver $1\nnameserver $2\n"
	yes := []string{ip}

	return map[string]resolverCase{
		"plain":           {zones: zones{knows}, resolvConf: one, want: yes},
		"unknown":         {zones: zones{nil}, resolvConf: one, said: "for nfs.store: no such name"},
		"IPv6 only":       {zones: zones{{"nfs.store": {IPs: []string{"::1"}}}}, resolvConf: one, want: []string{"::1"}},
		"both families":   {zones: zones{{"nfs.store": {IPs: []string{ip, "::1"}}}}, resolvConf: one, want: []string{ip, "::1"}},
		"no address":      {zones: zones{{"nfs.store": {}}}, resolvConf: one, said: "no address"},
		"truncated":       {zones: zones{{"nfs.store": {IPs: yes, Truncated: true}}}, resolvConf: one, want: yes},
		"CNAME chain":     {zones: zones{{"nfs.store": {Alias: "a.test"}, "a.test": {Alias: "b.test"}, "b.test": found}}, resolvConf: one, want: yes},
		"dangling CNAME":  {zones: zones{{"nfs.store": {Alias: "a.test"}}}, resolvConf: one, said: "an alias of a.test, with no address"},
		"only a timeout":  {zones: zones{always(silence)}, resolvConf: one, said: "timed out"},
		"only SERVFAIL":   {zones: zones{always(failure)}, resolvConf: one, said: "SERVFAIL"},
		"no server there": {resolvConf: "nameserver $DEAD\n", said: "unreachable"},

		"first server's no is final":      {zones: zones{nil, knows}, resolvConf: two},
		"second server does not know":     {zones: zones{knows, nil}, resolvConf: two, want: yes, said: "does not agree (no such name)"},
		"next server after a timeout":     {zones: zones{always(silence), knows}, resolvConf: two, want: yes, said: "(timed out)"},
		"next server after SERVFAIL":      {zones: zones{always(failure), knows}, resolvConf: two, want: yes, said: "(SERVFAIL)"},
		"next server after REFUSED":       {zones: zones{always(refusal), knows}, resolvConf: two, want: yes, said: "(REFUSED)"},
		"next server after a closed port": {zones: zones{knows}, resolvConf: "nameserver $DEAD\n" + one, want: yes},
		"fourth server is never asked":    {zones: zones{always(failure), always(failure), always(failure), knows}, resolvConf: two + "nameserver $3\nnameserver $4\n"},

		"search":                        {zones: zones{searched}, resolvConf: one + "search a.test b.test\n", want: yes, said: "as nfs.store.b.test"},
		"domain":                        {zones: zones{searched}, resolvConf: one + "domain b.test\n", want: yes},
		"the last list wins":            {zones: zones{searched}, resolvConf: one + "search b.test\ndomain a.test\n"},
		"as it is comes first":          {zones: zones{{"nfs.store": other, "nfs.store.b.test": found}}, resolvConf: one + "search b.test\n", want: []string{otherIP}},
		"ndots puts search first":       {zones: zones{{"nfs.store": other, "nfs.store.b.test": found}}, resolvConf: one + "search b.test\noptions ndots:2\n", want: yes},
		"as it is comes last":           {zones: zones{knows}, resolvConf: one + "search b.test\noptions ndots:5\n", want: yes},
		"final dot means no search":     {zones: zones{searched}, resolvConf: one + "search b.test\n", name: "nfs.store."},
		"search goes on after SERVFAIL": {zones: zones{{"nfs.store.a.test": failure, "nfs.store.b.test": found}}, resolvConf: one + "search a.test b.test\n", want: yes},
		"search ends at REFUSED":        {zones: zones{{"nfs.store.a.test": refusal, "nfs.store.b.test": found}}, resolvConf: one + "search a.test b.test\n"},
		"search ends at a timeout":      {zones: zones{{"nfs.store.a.test": silence, "nfs.store.b.test": found}}, resolvConf: one + "search a.test b.test\n"},
		"search follows REFUSED as is":  {zones: zones{{"nfs.store": refusal, "nfs.store.b.test": found}}, resolvConf: one + "search b.test\n", want: yes},
		"no-tld-query":                  {zones: zones{{"nfs": found}}, resolvConf: one + "search b.test\noptions no-tld-query\n", name: "nfs"},
		"systemd's empty search":        {zones: zones{knows}, resolvConf: one + "search .\noptions edns0 trust-ad ndots:5\n", want: yes},

		"comments": {
			zones: zones{searched, nil}, want: yes,
			resolvConf: "# made by hand\n;nameserver $2\n#nameserver $2\n\nnameserver\t$1 # ours\nsearch b.test\n# search a.test\n",
		},
		"bad server is skipped": {zones: zones{knows}, resolvConf: "nameserver dns.test\n" + one, want: yes},
		"CRLF on a comment":     {zones: zones{knows}, resolvConf: "# from Windows\r\n\r\n" + one, want: yes},
		"CRLF":                  {zones: zones{searched}, resolvConf: "nameserver $1\r\nsearch b.test\r\n", want: yes, said: "glibc misreads", glibcMisreads: true},
		"byte order mark":       {zones: zones{knows}, resolvConf: "\uFEFF" + one, want: yes, said: "glibc misreads", glibcMisreads: true},

		"hosts wins":           {zones: zones{{"nfs.store": other}}, resolvConf: one, hosts: ip + " nfs.store\n", want: yes, said: "in /etc/hosts"},
		"hosts alias and CRLF": {zones: zones{nil}, resolvConf: one, hosts: "# list\r\n" + ip + "\tfiles NFS.Store\r\n", want: yes},
		"hosts comment":        {zones: zones{nil}, resolvConf: one, hosts: "#" + ip + " nfs.store\n" + ip + " files # nfs.store\n"},
		"hosts has no search":  {zones: zones{nil}, resolvConf: one + "search b.test\n", hosts: ip + " nfs.store.b.test\n"},
	}
}

func TestVerdictAgreesWithGetent(t *testing.T) {
	t.Parallel()
	node := cluster.NewRelease(t, "privileged").Node
	dead := cluster.NewLocalIP(t).String()
	for title, c := range resolverCases() {
		t.Run(title, func(t *testing.T) {
			conf := strings.ReplaceAll(c.resolvConf, "$DEAD", dead)
			for i, zone := range c.zones {
				_, ip := startDNS(t, zone)
				conf = strings.ReplaceAll(conf, fmt.Sprint("$", i+1), ip)
			}
			node.SetResolvConf(conf + "options timeout:1 attempts:1\n")
			node.SetHosts(c.hosts)
			name := cmp.Or(c.name, "nfs.store")

			output, err := node.Try(rig.Binary, "check-address", name)
			assertContains(t, fmt.Sprint(err), "exit status 1", c.said) // no NFS is there
			assertEqual(t, "our addresses", distinctFields(output, 3, " resolves to "), c.want)

			if c.glibcMisreads {
				c.want = nil
			}
			_, err = node.Try("getent", "hosts", name)
			assertEqual(t, "that getent hosts finds it", err == nil, len(c.want) > 0)
			// This asks as mount.nfs does, for both families at once.
			output, err = node.Try("getent", "--no-addrconfig", "ahosts", name)
			assertEqual(t, fmt.Sprintf("getent's answer (%v)", err), distinctFields(output, 0, " STREAM"), c.want)
		})
	}
}

// distinctFields returns, in order, one field of the lines that have marker in them.
func distinctFields(text string, field int, marker string) []string {
	var values []string
	for line := range strings.Lines(text) {
		if strings.Contains(line, marker) {
			values = append(values, strings.Fields(line)[field])
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func TestCheckAddressTellsWhatIsWrong(t *testing.T) {
	r := install(t)
	stranger := r.NewNode()
	podIP := r.Pod.IPv4.String()
	_, err := r.Node.Try(rig.Binary, "check-address", podIP)
	assertContains(t, fmt.Sprint(err), "exit status 1", "connection refused", "pod is ready")

	r.Serve(withFlags("-export-subnet=" + r.Node.IPv4.String()))
	hosts := rig.WriteTemp(t, podIP+" files\n")
	output, err := r.Node.Try(rig.Binary, "check-address", "files", "--node-hosts-file", hosts)
	rig.Check(t, err)
	assertContains(t, output, "files resolves to "+podIP, "NFS answers at "+podIP+":2049")
	_, err = stranger.Try(rig.Binary, "check-address", podIP)
	assertContains(t, fmt.Sprint(err), "exit status 1", "-export-subnet")
}
