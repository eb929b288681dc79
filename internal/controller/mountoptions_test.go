package controller

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

func TestParameterOverridesOnlyTheSameOption(t *testing.T) {
	got := mergeMountOptions([]string{"vers=4.2, hard", `context="a:s0:c1,c2"`, ""}, []string{"v4.1,soft,"})
	if want := []string{`context="a:s0:c1,c2"`, "v4.1", "soft"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestOptionsThatCannotMountAreRefused(t *testing.T) {
	v4, v6 := address.Host{IP: netip.MustParseAddr("10.0.0.1")}, address.Host{IP: netip.MustParseAddr("fd00::1")}
	for _, c := range []struct {
		option string
		server address.Host
		ok     bool
	}{
		{"vers=4", v4, true}, {"nfsvers=4.1", v4, true}, {"v4.2", v4, true}, {"proto=tcp", v4, true}, {"tcp", v6, true}, {"noatime", v4, true},
		{"vers=3", v4, false}, {"nfsvers=3", v4, false}, {"v3", v4, false}, {"vers=4.3", v4, false},
		{"udp", v4, false}, {"proto=rdma", v4, false}, {"proto=tcp", v6, false}, {"proto=tcp6", v4, false},
	} {
		if err := checkMountOptions([]string{c.option}, c.server); (err == nil) != c.ok {
			t.Errorf("%s for %s gives %v", c.option, c.server, err)
		}
	}
}

func FuzzMountOptions(f *testing.F) {
	f.Add(`vers=4.2, hard,context="a,b"`)
	f.Fuzz(func(t *testing.T, list string) {
		options := splitMountOptions([]string{list})
		if again := splitMountOptions([]string{strings.Join(options, ",")}); !slices.Equal(again, options) {
			t.Fatalf("%q gives %q, and then %q", list, options, again)
		}
		_ = checkMountOptions(options, address.Host{})
	})
}
