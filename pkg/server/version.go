package server

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// ErrGaneshaNotFound is returned when ganesha.nfsd is not on PATH.
var ErrGaneshaNotFound = errors.New(ganeshaProgram + " is not on PATH")

var releaseLine = regexp.MustCompile(`Release = V?(\d{1,4})(?:\.(\d{1,4}))?`)

// Version is a release of NFS-Ganesha.
type Version struct{ major, minor int }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.major, v.minor) }

// GaneshaVersion asks the ganesha.nfsd on PATH for its version.
func GaneshaVersion(ctx context.Context) (Version, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	output, err := exec.CommandContext(ctx, ganeshaProgram, "-v").CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return Version{}, ErrGaneshaNotFound
	} else if err != nil {
		return Version{}, fmt.Errorf("%s -v failed (%w): %.200q", ganeshaProgram, err, output)
	}
	return parseVersion(string(output))
}

func parseVersion(output string) (Version, error) {
	match := releaseLine.FindStringSubmatch(output)
	if match == nil {
		return Version{}, fmt.Errorf("%s -v names no release: %.200q", ganeshaProgram, output)
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2]) // absent from a release such as V11-dev.1
	return Version{major, minor}, nil
}

func supportedVersion(ctx context.Context) (Version, error) {
	version, err := GaneshaVersion(ctx)
	if err == nil {
		err = version.checkSupported()
	}
	if err != nil {
		return Version{}, fmt.Errorf("%w; use the project's image, or install NFS-Ganesha 11 or newer with its VFS module", err)
	}
	return version, nil
}

func (v Version) checkSupported() error {
	if v.major < 9 || v.major == 9 && v.minor < 13 {
		return fmt.Errorf("NFS-Ganesha %s is older than 9.13, and gives current Linux clients I/O errors", v)
	}
	return nil
}

func (v Version) keepsLocksAcrossAddresses() bool { return v.major >= 11 }

// mayServeGRPC errs towards yes: a release without the service only warns of its setting.
func (v Version) mayServeGRPC() bool { return v.major >= 10 }
