package server

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"
)

const deviceDir = "/dev"

// handlePin makes file handles depend on a UUID that is recorded on the disk, and on nothing else.
//
// Ganesha puts an id of the file system into every handle. It asks libblkid for the UUID of the
// disk's device, and without one falls back on an id that, on XFS, is the device number. Left
// alone, handles would change with that number, and with the pod's access to the device.
// libblkid trusts its cache about a device that exists but may not be opened. So we see to it
// that the device has a node, that the cache gives our UUID for it, and that Ganesha cannot open it.
type handlePin struct {
	uuid      uuid.UUID
	cacheFile string
	nodes     []string
}

func pinHandles(diskDir, runDir string, id uuid.UUID) (*handlePin, error) {
	var disk unix.Stat_t
	if err := unix.Stat(diskDir, &disk); err != nil {
		return nil, fmt.Errorf("stat %s: %w", diskDir, err)
	}
	nodes, err := ensureDeviceNodes(disk.Dev)
	if err != nil {
		return nil, err
	}
	var cache strings.Builder
	for _, node := range nodes {
		// libblkid drops an entry that has no type, but does not look at it.
		fmt.Fprintf(&cache, "<device DEVNO=\"0x%04x\" TIME=\"0.0\" UUID=\"%s\" TYPE=\"pinned\">%s</device>\n", disk.Dev, id, node)
	}
	pin := &handlePin{uuid: id, cacheFile: filepath.Join(runDir, "blkid.tab"), nodes: nodes}
	return pin, os.WriteFile(pin.cacheFile, []byte(cache.String()), 0o600)
}

// ensureDeviceNodes returns every node of the device that libblkid could come across.
func ensureDeviceNodes(device uint64) ([]string, error) {
	var nodes []string
	_ = filepath.WalkDir(deviceDir, func(path string, entry fs.DirEntry, err error) error {
		var node unix.Stat_t
		if err == nil && entry.Type() == fs.ModeDevice && unix.Stat(path, &node) == nil && node.Rdev == device {
			nodes = append(nodes, path)
		}
		return nil // what we cannot read, libblkid cannot either
	})
	if len(nodes) > 0 {
		return nodes, nil
	}
	node := fmt.Sprintf("%s/nfs-provisioner-%d-%d", deviceDir, unix.Major(device), unix.Minor(device))
	if err := unix.Mknod(node, unix.S_IFBLK, int(device)); err != nil {
		return nil, fmt.Errorf("cannot make the device node %s, which keeps mounts valid across restarts: %w; "+
			"add the capability MKNOD, and leave %s writable", node, err, deviceDir)
	}
	return []string{node}, nil
}

func (p *handlePin) env() string { return "BLKID_FILE=" + p.cacheFile }

// hideDevice keeps the calling thread and its children from opening the device. An ordinary
// container cannot open it anyway; a privileged one can, and may also change its mounts.
func (p *handlePin) hideDevice() {
	isolated := false
	for _, node := range p.nodes {
		file, err := os.Open(node)
		if errors.Is(err, fs.ErrPermission) {
			continue
		} else if err == nil {
			file.Close()
		}
		if !isolated {
			if err := isolateMounts(); err != nil {
				klog.ErrorS(err, "Cannot hide the disk's device from NFS-Ganesha", "device", node)
				return
			}
			isolated = true
		}
		if err := remountWithoutDevices(node); err != nil {
			klog.ErrorS(err, "Cannot hide the disk's device from NFS-Ganesha", "device", node)
		}
	}
}

func isolateMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}

func remountWithoutDevices(node string) error {
	if err := unix.Mount(node, node, "", unix.MS_BIND, ""); err != nil {
		return err
	}
	return unix.Mount("", node, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NODEV, "")
}

// verify looks for the UUID in a handle that Ganesha gave out.
func (p *handlePin) verify(handle []byte) {
	if !bytes.Contains(handle, p.uuid[:]) {
		klog.Warningf("File handles do not carry this disk's recorded UUID %s, so mounts can go stale when the disk's "+
			"device or this process's privileges change. Deny this process access to the device, or give it SYS_ADMIN.", p.uuid)
	}
}
