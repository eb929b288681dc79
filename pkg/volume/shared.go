package volume

import (
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// SharedSize returns the size of the file system of which the disk is only one directory. It
// returns 0 for a disk that has its file system to itself, and when in doubt.
func (d *Disk) SharedSize() int64 {
	s, spaceErr := d.sys.Space(d.root)
	root, rootErr := filepath.EvalSymlinks(d.root)
	_, mountID, idErr := unix.NameToHandleAt(unix.AT_FDCWD, root, 0)
	mounts, mountsErr := procfs.GetMounts()
	if spaceErr != nil || rootErr != nil || idErr != nil || mountsErr != nil {
		return 0
	}
	for _, mount := range mounts {
		// The kernel writes a space in a mount's path as \040. Other odd characters are refused at the start.
		if mount.MountID == mountID && (mount.Root != "/" || mount.MountPoint != strings.ReplaceAll(root, " ", `\040`)) {
			return int64(s.bytes)
		}
	}
	return 0
}
