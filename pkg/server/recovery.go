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

// reclaimList is where Ganesha lists the clients that may reclaim locks. That belongs on the data
// disk, but Ganesha does not start unless it can write there, so on a full one it moves off.
type reclaimList struct {
	onDisk, offDisk string
	// link is the name of the symlink to the list that counts.
	link     string
	withRoom func(write func() error) error
	isOff    bool
}

func newReclaimList(opts Options, nodeID int) reclaimList {
	return reclaimList{
		onDisk: filepath.Join(opts.StateDir, recoveryDir), offDisk: filepath.Join(opts.RunDir, recoveryDir),
		link: fmt.Sprint("node", nodeID), withRoom: opts.WithRoom,
	}
}

func (l *reclaimList) root() string {
	if l.isOff {
		return l.offDisk
	}
	return l.onDisk
}

// prepare chooses the list's place for the next start.
func (l *reclaimList) prepare() {
	dropUnusedLists(filepath.Join(l.root(), clientListsDir), l.link)
	err := l.withRoom(func() error { return tryRoom(filepath.Join(l.onDisk, "room")) })
	if err == nil {
		l.moveBack()
		return
	}
	klog.ErrorS(err, "No room on the disk to list NFS clients. Until there is, and the server has restarted, a crash would cost them their locks")
	if l.isOff {
		return
	}
	l.isOff = true
	// An outdated list must not stay: it could let a client reclaim a lock that it has lost since.
	if err := errors.Join(l.copy(l.onDisk, l.offDisk), os.RemoveAll(filepath.Join(l.onDisk, clientListsDir))); err != nil {
		klog.ErrorS(err, "Cannot move the list of NFS clients off the disk")
	}
}

// moveBack needs Ganesha to be stopped.
func (l *reclaimList) moveBack() {
	if l.isOff {
		err := l.withRoom(func() error { return l.copy(l.offDisk, l.onDisk) })
		if l.isOff = err != nil; l.isOff {
			klog.ErrorS(err, "Cannot move the list of NFS clients back to the disk")
		}
	}
}

// copy makes the link last, so that half a list never counts.
func (l *reclaimList) copy(fromRoot, toRoot string) error {
	from, to := filepath.Join(fromRoot, clientListsDir), filepath.Join(toRoot, clientListsDir)
	if err := errors.Join(os.RemoveAll(to), os.MkdirAll(to, 0o700)); err != nil {
		return err
	}
	target, err := os.Readlink(filepath.Join(from, l.link))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	name := filepath.Base(target)
	if err == nil {
		err = os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name)))
	}
	if err != nil {
		return err
	}
	return os.Symlink(name, filepath.Join(to, l.link))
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
