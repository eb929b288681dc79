// Package volume keeps the volumes of one disk: a directory, a record, an export and a limit for each.
//
// The records are the truth, and exports and limits are derived from them. Every step can be repeated:
// killed at any point, the next start finishes the step or undoes it. For that, each change to
// where data is takes effect by one rename of its directory, and records are put right to match.
package volume

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"time"
)

// Spec is what a volume is made from.
type Spec struct {
	// Name is the name of the volume's directory.
	Name string `json:"name"`
	// Claim is the volume's latest user.
	Claim Claim `json:"claim"`
	// Size is in bytes.
	Size int64 `json:"size"`
	// Unlimited exempts the volume from its Size. It then counts by its use.
	Unlimited bool `json:"unlimited,omitempty"`
	// Owner is given to the directory when it is made, and never again.
	Owner Owner `json:"owner"`
	// RootSquash maps root to nobody.
	RootSquash bool `json:"rootSquash,omitempty"`
	// AllowedClients, unless empty, narrows Options.Clients.
	AllowedClients []netip.Prefix `json:"allowedClients,omitempty"`
	// TrashSeconds, unless nil, replaces Options.TrashRetention.
	TrashSeconds *int64 `json:"trashSeconds,omitempty"`
	// From, unless empty, is a served or trashed volume of the claim's namespace whose directory
	// this one takes over. The Owner is then that volume's, and the Size at least as large.
	From string `json:"-"`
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

// State is where a volume is in its life. All but trashed volumes are served.
type State string

// The states of a volume.
const (
	// StateCreating lasts from Create until Bind, Retain or Abandon.
	StateCreating State = "creating"
	// StateReady has been handed to its claim.
	StateReady State = "ready"
	// StateRetained was let go on purpose, so no claim gets it without asking.
	StateRetained State = "retained"
	// StateTrashed waits to be purged.
	StateTrashed State = "trashed"
)

// Volume is a Spec that exists.
type Volume struct {
	State State `json:"state"`
	Spec
	// Claimed is when the volume got its Claim.
	Claimed time.Time `json:"claimed"`
	// FormerNames are the latest volumes through which its data came, oldest first.
	FormerNames []string `json:"formerNames,omitempty"`
	// Path is what clients mount. It stays the same if the disk is later mounted elsewhere.
	Path string `json:"path"`
	// ExportID is part of every file handle.
	ExportID uint16 `json:"exportID"`
	// Used is the bytes that it held when it was last measured.
	Used int64 `json:"used,omitempty"`
}

// Export is how a volume is to be served.
type Export struct {
	ID         uint16
	Dir        string
	Path       string
	RootSquash bool
	// Clients may mount it. An empty list admits nobody.
	Clients []netip.Prefix
	// Full refuses writes, but not reads or deletes.
	Full bool
}

// Exporter serves volumes. Export and Unexport must be safe to repeat.
type Exporter interface {
	Export(ctx context.Context, export Export) error
	Unexport(ctx context.Context, id uint16) error
	// Changes returns the exports that clients may have changed since the last call, each with
	// the most bytes by which it can have grown.
	Changes(ctx context.Context) (map[uint16]int64, error)
}

// Limiter limits and measures volumes' directories. All calls must be safe to repeat.
type Limiter interface {
	// Limit sets the size at which the disk itself stops dir, if it can. 0 is no limit.
	Limit(ctx context.Context, dir string, bytes int64) error
	// Release frees what Limit has taken for dir, which is about to move or go.
	Release(dir string) error
	// Measure returns the bytes that dir uses. With an error, they are those that it could see.
	Measure(ctx context.Context, dir string) (int64, error)
}

// Limits says who keeps volumes to their sizes.
type Limits string

// The kinds of limits.
const (
	// LimitsHard are kept by the Limiter.
	LimitsHard Limits = "hard"
	// LimitsSoft are kept by the Exporter, from when a volume is measured to be over its size.
	LimitsSoft Limits = "soft"
	// LimitsNone treats every volume as Unlimited.
	LimitsNone Limits = "none"
)

// plainName is one path element that is not hidden, and leaves room for a suffix.
var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,199}$`)

func checkName(name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("%.80q cannot name a volume: use up to 200 of a-z, 0-9, '.' and '-'", name)
	}
	return nil
}
