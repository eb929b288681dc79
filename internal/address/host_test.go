package address

import (
	"strings"
	"testing"
)

func TestParseHostGivesTheFormThatAPVNeeds(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.5":            "10.0.0.5",
		"FD00::0:5":           "[fd00::5]",
		"[fd00::5]":           "[fd00::5]",
		"::ffff:10.0.0.5":     "10.0.0.5",
		"NFS.Example.com\r\n": "nfs.example.com",
		"nfs.example.com.":    "nfs.example.com.",
		"nfs.123":             "nfs.123",
	} {
		if host, err := ParseHost(text); err != nil || host.String() != want {
			t.Errorf("ParseHost(%q) = %s, %v; want %s", text, host, err, want)
		}
	}
}

func TestParseHostRefusesWhatNoNodeCouldMount(t *testing.T) {
	for _, text := range []string{
		"", ".", "a..b", "-a", "a_b", "a b", "a:2049", "nfs://a", "a/b", "[a]", "[10.0.0.5]", "[fd00::5]:2049", "fe80::1%eth0", "\u212Aelvin",
		"0.0.0.0", "::", "224.0.0.1", "10.0.0.300", "10.0.5", "010.0.0.5", "0x7f.1", strings.Repeat("a", 64), strings.Repeat("a.", 127),
	} {
		if host, err := ParseHost(text); err == nil {
			t.Errorf("ParseHost(%q) = %s", text, host)
		}
	}
}

func FuzzParseHost(f *testing.F) {
	f.Add("nfs.example.com")
	f.Add("[fd00::5]")
	f.Fuzz(func(t *testing.T, text string) {
		host, err := ParseHost(text)
		if err != nil {
			return
		}
		if again, err := ParseHost(host.String()); err != nil || again != host || strings.ContainsAny(host.String(), " /,\"\n%") {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, host, again, err)
		}
	})
}
