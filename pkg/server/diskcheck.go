package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const mountAdvice = "mount an ext4 or XFS volume there, or a directory of one"

// checkDisk refuses a directory that Ganesha could not serve, or not across a restart.
func checkDisk(dir string) error {
	disk, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the export directory %s does not exist; %s", dir, mountAdvice)
	} else if err != nil {
		return fmt.Errorf("cannot use the export directory: %w; %s", err, mountAdvice)
	}
	defer disk.Close()
	fd := int(disk.Fd())

	var stats unix.Statfs_t
	if err := unix.Fstatfs(fd, &stats); err != nil {
		return fmt.Errorf("statfs %s: %w", dir, err)
	}
	if name := unfitFileSystem(uint32(stats.Type)); name != "" {
		return fmt.Errorf("%s is on %s, which cannot be served over NFS; %s", dir, name, mountAdvice)
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("%s is not writable (%w); mount the disk read-write", dir, err)
	}
	if err := checkFileHandles(fd); err != nil {
		return fmt.Errorf("cannot open %s by file handle, as NFS must (%w); %s, and use no user namespace (hostUsers: false)",
			dir, err, mountAdvice)
	}
	if _, err := unix.Fgetxattr(fd, "system.posix_acl_access", nil); errors.Is(err, unix.EOPNOTSUPP) {
		return fmt.Errorf("the file system of %s has no POSIX ACLs; mount it without noacl (on ZFS, set acltype=posix)", dir)
	}
	if stats.Type == unix.BTRFS_SUPER_MAGIC && inUnmountedSubvolume(dir) {
		return fmt.Errorf("%s is in a btrfs subvolume that has no mount of its own; mount the subvolume there", dir)
	}
	return nil
}

func unfitFileSystem(magic uint32) string {
	switch magic {
	case unix.OVERLAYFS_SUPER_MAGIC:
		return "overlay, the container's own file system"
	case unix.TMPFS_MAGIC:
		return "tmpfs"
	case unix.RAMFS_MAGIC:
		return "ramfs"
	case unix.NFS_SUPER_MAGIC:
		return "NFS"
	case unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return "SMB"
	}
	return ""
}

func checkFileHandles(fd int) error {
	handle, _, err := unix.NameToHandleAt(fd, "", unix.AT_EMPTY_PATH)
	if err != nil {
		return err
	}
	reopened, err := unix.OpenByHandleAt(fd, handle, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	return unix.Close(reopened)
}

// inUnmountedSubvolume reports whether the device number changes between dir and its mount
// point. Ganesha finds a file system by that number, among the mounts.
func inUnmountedSubvolume(dir string) bool {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return false
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		var here, parent unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_MNT_ID, &here) != nil ||
			unix.Statx(unix.AT_FDCWD, filepath.Dir(dir), 0, unix.STATX_MNT_ID, &parent) != nil ||
			here.Mask&unix.STATX_MNT_ID == 0 || here.Mnt_id != parent.Mnt_id {
			return false
		}
		if here.Dev_major != parent.Dev_major || here.Dev_minor != parent.Dev_minor {
			return true
		}
	}
	return false
}
