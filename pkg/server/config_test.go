package server

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"
)

func TestConfigFollowsTheVersion(t *testing.T) {
	for version, newSettings := range map[Version]bool{{9, 14}: false, {11, 0}: true, {15, 2}: true} {
		config := (&Server{opts: Options{Ganesha: version}}).config()
		for _, setting := range []string{"RecoverySkipIp = true", "Grpc_Enable = false"} {
			if strings.Contains(config, setting) != newSettings {
				t.Errorf("for %s, %q is wrong in:\n%s", version, setting, config)
			}
		}
	}
}

func TestGraceGrowsByTheLoadTime(t *testing.T) {
	for _, c := range []struct{ wanted, exports, want int }{{30, 0, 30}, {30, 10000, 45}, {175, 10000, 180}, {0, 10000, 0}} {
		if got := gracePeriod(time.Duration(c.wanted)*time.Second, c.exports); got != time.Duration(c.want)*time.Second {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestExportThatCouldAlterTheConfigIsRefused(t *testing.T) {
	for _, export := range []Export{
		{ID: 0, Dir: "/a", Path: "/a"},
		{ID: ReservedExportID, Dir: "/a", Path: "/a"},
		{ID: 1, Dir: `/a"; }`, Path: "/a"},
		{ID: 1, Dir: "/a", Path: `/a\`},
		{ID: 1, Dir: "/a\n%include x", Path: "/a"},
		{ID: 1, Dir: "/a/../b", Path: "/a"},
		{ID: 1, Dir: "/", Path: "/a"},
		{ID: 1, Dir: "/a", Path: "/a", Clients: []netip.Prefix{{}}},
	} {
		if export.validate() == nil {
			t.Errorf("%+v is accepted", export)
		}
	}
}

func FuzzPathStaysText(f *testing.F) {
	f.Add("/export/a b;}#%s")
	withoutStrings := func(path string) string {
		return regexp.MustCompile(`"(\\.|[^"\\\n])*"`).ReplaceAllString(volumeBlock(Export{ID: 1, Dir: path, Path: path}), "")
	}
	f.Fuzz(func(t *testing.T, path string) {
		if CheckPath(path) == nil && withoutStrings(path) != withoutStrings("/a") {
			t.Fatalf("%q changes the config outside its quotes", path)
		}
	})
}
