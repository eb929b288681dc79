package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/google/uuid"

	"nfs-provisioner.io/nfs-provisioner/internal/atomicfile"
)

// Names in Options.StateDir.
const (
	settingsFile = "settings.json"
	recoveryDir  = "recovery"
	probeDir     = "probe"
)

const (
	schemePinnedUUID = "pinned-uuid"
	backendFSNG      = "fs_ng"
)

// settings are chosen when a disk is first served and never change: other handle settings would
// make every mount stale, and other recovery settings would lose every lock.
type settings struct {
	FileHandles handleSettings   `json:"fileHandles"`
	Recovery    recoverySettings `json:"recovery"`
}

type handleSettings struct {
	Scheme string    `json:"scheme"`
	UUID   uuid.UUID `json:"uuid"`
}

type recoverySettings struct {
	Backend string `json:"backend"`
	NodeID  int    `json:"nodeID"`
	// ServerID must differ between servers, or Linux clients merge them.
	ServerID uuid.UUID `json:"serverID"`
}

func ensureSettings(stateDir, diskID string) (settings, error) {
	if err := CheckPath(stateDir); err != nil {
		return settings{}, err
	}
	for _, dir := range []string{"", recoveryDir, probeDir} {
		if err := atomicfile.EnsureDir(atomicfile.OS{}, filepath.Join(stateDir, dir)); err != nil {
			return settings{}, err
		}
	}

	file := filepath.Join(stateDir, settingsFile)
	data, err := atomicfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return createSettings(file, diskID)
	} else if err != nil {
		return settings{}, err
	}
	var stored settings
	if err := json.Unmarshal(data, &stored); err != nil || stored.FileHandles.UUID == uuid.Nil || stored.Recovery.ServerID == uuid.Nil {
		return settings{}, fmt.Errorf("%s is damaged; restore it, or remove it to have it made again from the disk's id", file)
	}
	if stored.FileHandles.Scheme != schemePinnedUUID || stored.Recovery.Backend != backendFSNG {
		return settings{}, fmt.Errorf("%s asks for file handles %q and lock recovery %q, which this version lacks; run the version that wrote it",
			file, stored.FileHandles.Scheme, stored.Recovery.Backend)
	}
	return stored, nil
}

func createSettings(file, diskID string) (settings, error) {
	id, err := uuid.Parse(diskID)
	if err != nil {
		return settings{}, fmt.Errorf("disk id %q: %w", diskID, err)
	}
	created := settings{
		FileHandles: handleSettings{Scheme: schemePinnedUUID, UUID: id},
		Recovery:    recoverySettings{Backend: backendFSNG, ServerID: id},
	}
	return created, atomicfile.WriteJSON(atomicfile.OS{}, file, created)
}
