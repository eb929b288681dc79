package controller

import (
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
	"nfs-provisioner.io/nfs-provisioner/internal/units"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const classAdvice = "Correct the class (Kubernetes changes its parameters only by deleting and creating it), and the claim binds by itself"

// The default modes of a volume's directory. All are setgid, so that files inherit its group.
const (
	modeEveryone      = 0o2777
	modeOwnerAndGroup = 0o2770
	modeGroupOnly     = 0o2071
	maxMode           = 0o7777
)

// parameters is what a class, and the annotations of a claim, ask for.
type parameters struct {
	uid, gid   *int
	mode       *uint32
	rootSquash bool
	// quota is "" unless the class names a mode.
	quota          volume.Limits
	mountOptions   []string
	allowedClients []netip.Prefix
	trashSeconds   *int64
	restoreFrom    string
}

// parameter is one key of a class.
type parameter struct {
	key string
	// onClaim says that a claim's annotation can override it.
	onClaim bool
	set     func(p *parameters, value string) error
}

func knownParameters() []parameter {
	return []parameter{
		{"allowedClients", false, func(p *parameters, value string) (err error) {
			p.allowedClients, err = allowlist.Parse(value)
			return err
		}},
		{"gid", true, func(p *parameters, value string) (err error) {
			p.gid, err = parseID(value)
			return err
		}},
		{"mode", true, func(p *parameters, value string) (err error) {
			p.mode, err = parseMode(value)
			return err
		}},
		{"mountOptions", false, func(p *parameters, value string) error {
			p.mountOptions = []string{value}
			return nil
		}},
		{"quota", false, func(p *parameters, value string) error {
			p.quota = volume.Limits(strings.ToLower(value))
			if !slices.Contains([]volume.Limits{"auto", volume.LimitsHard, volume.LimitsSoft, volume.LimitsNone}, p.quota) {
				return fmt.Errorf("%.60q is not one of none, auto, soft and hard", value)
			}
			return nil
		}},
		{"rootSquash", false, func(p *parameters, value string) (err error) {
			if p.rootSquash, err = strconv.ParseBool(strings.ToLower(value)); err != nil {
				return fmt.Errorf("%.60q is neither true nor false", value)
			}
			return nil
		}},
		{"trashRetention", false, func(p *parameters, value string) error {
			retention, err := units.ParseDuration(value)
			p.trashSeconds = new(int64(math.Ceil(retention.Seconds())))
			return err
		}},
		{"uid", true, func(p *parameters, value string) (err error) {
			p.uid, err = parseID(value)
			return err
		}},
	}
}

func readParameters(values map[string]string) (parameters, error) {
	var p parameters
	err := p.read("parameter", "", values, knownParameters())
	return p, err
}

// override applies a claim's annotations. One of ours that is not known is refused, because
// whatever it asks for would silently not be done.
func (p *parameters) override(annotations map[string]string) error {
	ours := maps.Clone(annotations)
	maps.DeleteFunc(ours, func(key, _ string) bool {
		return !strings.HasPrefix(strings.ToLower(key), annotationPrefix) || key == annotationServer || strings.EqualFold(key, annotationCancelResize)
	})
	return p.read("annotation", annotationPrefix, ours, claimParameters())
}

func claimParameters() []parameter {
	restoreFrom := parameter{strings.TrimPrefix(annotationRestoreFrom, annotationPrefix), true, func(p *parameters, value string) (err error) {
		p.restoreFrom, err = parseVolumeName(value)
		return err
	}}
	return append(slices.DeleteFunc(knownParameters(), func(k parameter) bool { return !k.onClaim }), restoreFrom)
}

func (p *parameters) read(noun, prefix string, values map[string]string, known []parameter) error {
	valid := make([]string, len(known))
	for i, k := range known {
		valid[i] = prefix + k.key
	}
	seen := map[int]string{}
	for _, key := range slices.Sorted(maps.Keys(values)) { // in order, so that the error is steady
		i := slices.IndexFunc(valid, func(name string) bool { return strings.EqualFold(name, key) })
		if i < 0 {
			return fmt.Errorf("unknown %s %.80q; the valid ones are %s", noun, key, strings.Join(valid, ", "))
		}
		if earlier, twice := seen[i]; twice {
			return fmt.Errorf("the %s %s is given twice, as %q and %q", noun, valid[i], earlier, key)
		}
		seen[i] = key
		if err := known[i].set(p, strings.TrimSpace(values[key])); err != nil {
			return fmt.Errorf("bad %s %s: %w", noun, valid[i], err)
		}
	}
	return nil
}

func (p *parameters) spec(name string, claim volume.Claim, size int64) volume.Spec {
	return volume.Spec{
		Name: name, Claim: claim, Size: size, Unlimited: p.quota == volume.LimitsNone,
		Owner: p.owner(), RootSquash: p.rootSquash, AllowedClients: p.allowedClients, TrashSeconds: p.trashSeconds,
	}
}

// checkQuota refuses a mode that the server does not have. A class can only do without limits.
func (p *parameters) checkQuota(has volume.Limits) error {
	if (p.quota == volume.LimitsHard || p.quota == volume.LimitsSoft) && p.quota != has {
		return fmt.Errorf("the parameter quota asks for %s limits, but the server's are %s; remove it, or change the server's -quota", p.quota, has)
	}
	return nil
}

func (p *parameters) owner() volume.Owner {
	owner := volume.Owner{GID: p.gid, Mode: modeEveryone}
	if p.uid != nil {
		owner.UID, owner.Mode = *p.uid, modeOwnerAndGroup
	} else if p.gid != nil {
		owner.Mode = modeGroupOnly
	}
	if p.mode != nil {
		owner.Mode = *p.mode
	}
	return owner
}

// parseID returns nil for "none".
func parseID(value string) (id *int, err error) {
	if !strings.EqualFold(value, "none") {
		number, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%.60q is neither a number from 0 to %d nor none", value, math.MaxInt32)
		}
		id = new(int(number))
	}
	return id, nil
}

func parseMode(value string) (*uint32, error) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(value), "0o"), 8, 32)
	if err != nil || mode > maxMode {
		return nil, fmt.Errorf(`%.60q is not an octal mode such as "0700" or "2770"`, value)
	}
	return new(uint32(mode)), nil
}

// parseVolumeName takes a PV's name as kubectl prints it too.
func parseVolumeName(value string) (string, error) {
	name := strings.ToLower(value)
	for _, kind := range []string{"persistentvolume/", "pv/"} {
		name = strings.TrimPrefix(name, kind)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%.60q is not the name of a PV", value)
	}
	return name, nil
}
