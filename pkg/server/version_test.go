package server

import "testing"

func TestVersionIsReadAndJudged(t *testing.T) {
	for output, want := range map[string]struct {
		version   string
		supported bool
	}{
		"NFS-Ganesha Release = V4.3\n":                      {"4.3", false},
		"NFS-Ganesha Release = V9.12\n":                     {"9.12", false},
		"NFS-Ganesha Release = V9.13\n":                     {"9.13", true},
		"NFS-Ganesha Release = V11-dev.1\nGit HEAD = 1.2\n": {"11.0", true},
		"NFS-Ganesha Release = V15.2":                       {"15.2", true},
	} {
		version, err := parseVersion(output)
		if err != nil || version.String() != want.version || (version.checkSupported() == nil) != want.supported {
			t.Errorf("%q gives %s, %v", output, version, err)
		}
	}
}

func FuzzVersion(f *testing.F) {
	f.Add("NFS-Ganesha Release = V15.2")
	f.Fuzz(func(t *testing.T, output string) {
		if version, err := parseVersion(output); err == nil {
			if again, _ := parseVersion("Release = V" + version.String()); again != version {
				t.Fatalf("%q gives %s, which reads as %s", output, version, again)
			}
		}
	})
}
