package server

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/klog/v2"
)

const (
	clientListsDir = "v4recov"
	// roomDirs is how many directories a start makes room for: Ganesha's own, and one for each client.
	roomDirs = 16
)

// prepareRecovery readies the directory in which Ganesha lists the clients that may reclaim locks.
func (s *Server) prepareRecovery() {
	root := filepath.Join(s.opts.StateDir, recoveryDir)
	dropUnusedLists(filepath.Join(root, clientListsDir), fmt.Sprint("node", s.settings.Recovery.NodeID))
	if err := s.opts.WithRoom(func() error { return tryRoom(filepath.Join(root, "room")) }); err != nil {
		klog.ErrorS(err, "No room on the disk to list NFS clients, so they may lose their locks at the next restart")
	}
}

// dropUnusedLists removes what each start leaves that does not outlast its grace period. Ganesha
// makes a new list beside the link, and points the link at it only when that period ends.
func dropUnusedLists(dir, link string) {
	current, err := os.Readlink(filepath.Join(dir, link))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return
	}
	entries, _ := os.ReadDir(dir) // absent before the first start
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, link+".") && name != filepath.Base(current) {
			_ = os.RemoveAll(filepath.Join(dir, name)) // else the next start tries again
		}
	}
}

// tryRoom fails unless the disk has room for some directories.
func tryRoom(dir string) error {
	var err error
	for i := 0; i < roomDirs && err == nil; i++ {
		err = os.MkdirAll(filepath.Join(dir, strconv.Itoa(i)), 0o700)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
