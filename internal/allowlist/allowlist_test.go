package allowlist

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestParseReadsWhatPeopleWrite(t *testing.T) {
	for text, want := range map[string]string{
		"*":                                   "*",
		"10.0.0.1, *":                         "*",
		"10.0.0.1":                            "10.0.0.1/32",
		" 10.1.2.3/16 ,\r\nFD00::1, ":         "10.1.0.0/16,fd00::1/128",
		"10.0.0.0/8 10.0.0.0/8":               "10.0.0.0/8",
		"::ffff:10.0.0.1,::ffff:10.0.0.0/104": "10.0.0.1/32,10.0.0.0/8",
	} {
		if list, err := Parse(text); err != nil || String(list) != want {
			t.Errorf("Parse(%q) = %s, %v; want %s", text, String(list), err, want)
		}
	}
}

func TestParseRefusesAnythingElse(t *testing.T) {
	var tooMany strings.Builder
	for i := range MaxEntries + 1 {
		fmt.Fprintf(&tooMany, "10.0.%d.%d,", i/256, i%256)
	}
	for _, text := range []string{"", " , ", "host", "10.0.0.*", "@group", "10.0.0.0/33", "fe80::1%eth0", "10.0.0.1;}", tooMany.String()} {
		if list, err := Parse(text); err == nil {
			t.Errorf("Parse(%.40q) = %v", text, list)
		}
	}
}

func TestIntersectAdmitsExactlyWhoBothAdmit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	ip := func(last int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(last)}) }
	randomList := func() (list []netip.Prefix) {
		for range random.IntN(4) {
			list = append(list, netip.PrefixFrom(ip(random.IntN(256)), 24+random.IntN(9)).Masked())
		}
		return list
	}
	for range 300 {
		a, b := randomList(), randomList()
		both := Intersect(a, b)
		for last := range 256 {
			admits := func(list []netip.Prefix) bool {
				return slices.ContainsFunc(list, func(p netip.Prefix) bool { return p.Contains(ip(last)) })
			}
			if admits(both) != (admits(a) && admits(b)) {
				t.Fatalf("%v and %v give %v, which is wrong for %s", a, b, both, ip(last))
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("10.0.0.0/8, fd00::1 ::ffff:1.2.3.4")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := Parse(text)
		if err != nil {
			return
		}
		printed := String(list)
		again, err := Parse(printed)
		if err != nil || String(again) != printed || strings.Trim(printed, "0123456789abcdef.:/,*") != "" {
			t.Fatalf("%q prints as %q, which reads as %v, %v", text, printed, again, err)
		}
	})
}
