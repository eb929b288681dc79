package address

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/internal/dnstest"
)

// The integration tests compare the resolver with glibc. These cover what glibc cannot show.

func newResolver(t *testing.T, zone dnstest.Zone, resolvConf string) Resolver {
	t.Helper()
	dir := t.TempDir()
	server := dnstest.Start(t, netip.MustParseAddrPort("127.0.0.1:0"), zone)
	r := Resolver{ResolvConf: filepath.Join(dir, "resolv.conf"), HostsFile: filepath.Join(dir, "hosts"), port: server.Address.Port()}
	if err := os.WriteFile(r.ResolvConf, []byte(resolvConf), 0o600); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestFailureListsEachQuestionOnce(t *testing.T) {
	r := newResolver(t, nil, "nameserver 127.0.0.2\nnameserver 127.0.0.1\nsearch a.test A.test\n")
	want := r.HostsFile + " does not exist; asked 127.0.0.2 for nfs.store: unreachable; asked 127.0.0.1 for nfs.store: no such name; " +
		"asked 127.0.0.2 for nfs.store.a.test: unreachable; asked 127.0.0.1 for nfs.store.a.test: no such name"
	if _, err := r.Resolve(t.Context(), "nfs.store"); err == nil || err.Error() != want {
		t.Fatalf("got  %v\nwant %s", err, want)
	}
}

func TestHostsOwnDomainIsTheDefaultSearchList(t *testing.T) {
	r := newResolver(t, dnstest.Zone{"nfs.corp.test": {IPs: []string{"192.0.2.2", "192.0.2.1"}}}, "")
	r.Hostname = "node.corp.test"
	if resolved, err := r.Resolve(t.Context(), "nfs"); err != nil || joinIPs(resolved.IPs) != "192.0.2.1, 192.0.2.2" {
		t.Fatalf("got %+v, %v", resolved, err)
	}
}

func TestOnlyAPodCannotTell(t *testing.T) {
	for resolvConf, cannotTell := range map[string]bool{
		"nameserver 127.0.0.2\n":                                   true,
		"nameserver 127.0.0.1\nsearch store.svc.cluster.local\n":   true,
		"nameserver 127.0.0.1\n":                                   false, // a loopback server that is there decides
		"nameserver 127.0.0.1\nsearch default.svc.cluster.local\n": false,
	} {
		for _, inPod := range []bool{true, false} {
			r := newResolver(t, nil, resolvConf)
			r.InPod, r.Namespace = inPod, "store"
			_, err := r.Resolve(t.Context(), "nfs.store")
			if got := errors.As(err, new(*CannotTellError)); err == nil || got != (cannotTell && inPod) {
				t.Errorf("%q, in a pod: %t, gave %v", resolvConf, inPod, err)
			}
		}
	}
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	r := newResolver(t, nil, strings.Repeat("#", maxResolvConfBytes+1))
	missing, directory := r, r
	missing.ResolvConf += ".typo"
	directory.HostsFile = t.TempDir()
	for want, resolver := range map[string]Resolver{"larger than 1 MiB": r, "-node-resolv-conf": missing, "-node-hosts-file": directory} {
		if _, err := resolver.Resolve(t.Context(), "nfs"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
