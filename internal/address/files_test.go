package address

import (
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

const (
	cleanResolvConf = "nameserver 10.0.0.1\nnameserver fd00::1\nsearch a.test b.test\noptions ndots:3 timeout:1\n"
	cleanHosts      = "127.0.0.1 localhost\n10.0.0.5 files nfs\nfd00::5 nfs\n"
)

func TestResolvConfReadsLikeACleanOne(t *testing.T) {
	want := resolvConf{
		servers: []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fd00::1")},
		search:  []string{"a.test", "b.test"}, ndots: 3, timeout: time.Second, attempts: 2,
	}
	for text, untidy := range map[string]bool{
		cleanResolvConf:                                           false,
		strings.TrimSpace(cleanResolvConf):                        false,
		"# nameserver 10.9.9.9\n;\n\n" + cleanResolvConf:          false,
		strings.ReplaceAll(cleanResolvConf, " ", "\t "):           false,
		strings.ReplaceAll(cleanResolvConf, "\n", " # why\n"):     false,
		strings.ReplaceAll(cleanResolvConf, "\n", "\r\n"):         true,
		strings.ReplaceAll(cleanResolvConf, "search", "  search"): true,
		strings.ReplaceAll(cleanResolvConf, "options", "OPTIONS"): true,
		byteOrderMark + cleanResolvConf:                           true,
	} {
		want.untidy = untidy
		if got := parseResolvConf(text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q reads as %+v, want %+v", text, got, want)
		}
	}
}

func TestHostsReadsLikeACleanOne(t *testing.T) {
	for _, text := range []string{
		cleanHosts, strings.ToUpper(cleanHosts), strings.ReplaceAll(cleanHosts, "\n", "\r\n\r\n"), cleanHosts + cleanHosts,
		byteOrderMark + "10.0.0.5 nfs\nbad nfs\n10.0.0.6 other # nfs\n10.0.0.7 nfs.test\nfd00::5\tnfs",
	} {
		if got := joinIPs(findInHosts(text, "nfs")); got != "10.0.0.5, fd00::5" {
			t.Errorf("%q gives %s", text, got)
		}
	}
}

func FuzzResolvConf(f *testing.F) {
	f.Add(cleanResolvConf)
	f.Add("domain .\noptions ndots:99 attempts:-1 timeout:x no-tld-query")
	f.Fuzz(func(t *testing.T, text string) {
		conf := parseResolvConf(text)
		if len(conf.servers) < 1 || len(conf.servers) > maxNameServers || conf.attempts < 1 || conf.attempts > maxAttempts ||
			conf.timeout < time.Second || conf.timeout > maxTimeoutSeconds*time.Second {
			t.Fatalf("%q reads as %+v", text, conf)
		}
		candidates := conf.candidates("nfs.store")
		for _, next := range candidates {
			if !strings.HasPrefix(next.name, "nfs.store.") {
				t.Fatalf("%q gives the candidate %q", text, next.name)
			}
		}
		if len(candidates) == 0 {
			t.Fatalf("%q gives no candidate", text)
		}
	})
}

func FuzzHosts(f *testing.F) {
	f.Add(cleanHosts)
	f.Fuzz(func(t *testing.T, text string) {
		for _, ip := range findInHosts(text, "a1") {
			if !ip.IsValid() || !strings.Contains(strings.ToLower(text), "a1") {
				t.Fatalf("%q gives %s", text, ip)
			}
		}
	})
}
