// Package volume keeps the volumes of one disk: a directory, a record and an export for each.
//
// The records are the truth, and exports are derived from them. Every step can be repeated:
// killed at any point, the next start finishes the step or undoes it.
package volume

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
)

// Spec is what a volume is made from.
type Spec struct {
	// Name is the name of the volume's directory.
	Name string `json:"name"`
	// Claim is what the volume was made for.
	Claim Claim `json:"claim"`
	// Size is in bytes.
	Size int64 `json:"size"`
	// Owner is given to the directory when it is made, and never again.
	Owner Owner `json:"owner"`
	// RootSquash maps root to nobody.
	RootSquash bool `json:"rootSquash,omitempty"`
	// AllowedClients, unless empty, narrows Options.Clients.
	AllowedClients []netip.Prefix `json:"allowedClients,omitempty"`
}

// Claim names a volume's user.
type Claim struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// Owner is the owner and mode of a volume's directory.
type Owner struct {
	UID int `json:"uid"`
	// GID is nil when no group was asked for; the directory then has root's.
	GID *int `json:"gid,omitempty"`
	// Mode has the bits of chmod(2).
	Mode uint32 `json:"mode"`
}

// Volume is a Spec that exists.
type Volume struct {
	Spec
	// Path is what clients mount. It stays the same if the disk is later mounted elsewhere.
	Path string `json:"path"`
	// ExportID is part of every file handle.
	ExportID uint16 `json:"exportID"`
}

// Export is how a volume is to be served.
type Export struct {
	ID         uint16
	Dir        string
	Path       string
	RootSquash bool
	// Clients may mount it. An empty list admits nobody.
	Clients []netip.Prefix
}

// Exporter serves volumes. Both calls must be safe to repeat.
type Exporter interface {
	Export(ctx context.Context, export Export) error
	Unexport(ctx context.Context, id uint16) error
}

// plainName is one path element that is not hidden, and leaves room for a suffix.
var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,199}$`)

func checkName(name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a volume: use up to 200 of a-z, 0-9, '.' and '-'", name)
	}
	return nil
}
