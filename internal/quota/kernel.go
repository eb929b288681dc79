package quota

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"nfs-provisioner.io/nfs-provisioner/internal/capability"
)

// From linux/fs.h, linux/quota.h and linux/dqblk_xfs.h. The ioctls are encoded as on amd64 and arm64.
const (
	ioctlGetAttributes = 0x801c581f // FS_IOC_FSGETXATTR
	ioctlSetAttributes = 0x401c5820 // FS_IOC_FSSETXATTR
	flagInheritProject = 0x200      // FS_XFLAG_PROJINHERIT

	commandGetQuota = 0x800007   // Q_GETQUOTA
	commandSetQuota = 0x800008   // Q_SETQUOTA
	commandGetState = 'X'<<8 + 8 // Q_XGETQSTATV
	quotaOfProjects = 2          // PRJQUOTA
	validLimits     = 1          // QIF_BLIMITS
	stateEnforcing  = 1 << 5     // FS_QUOTA_PDQ_ENFD
	limitUnit       = 1024       // QIF_DQBLKSIZE

	pageBytes = 4096
)

// attributes is struct fsxattr.
type attributes struct {
	flags, _, _, project, _ uint32
	_                       [8]byte
}

// quotaEntry is struct if_dqblk.
type quotaEntry struct {
	hardLimit, softLimit, bytes uint64
	inodeLimits                 [2]uint64
	inodes                      uint64
	_, _                        uint64
	valid                       uint32
}

// quotaState is struct fs_quota_statv.
type quotaState struct {
	version int8
	flags   uint16
	_       [156]byte
}

// tag is a file's project, and whether a directory passes it on to new files.
type tag struct {
	project   uint32
	inherited bool
}

// system is the calls behind project quotas. For a quota, the file only names the file system.
type system interface {
	tag(file *os.File) (tag, error)
	setTag(file *os.File, t tag) error
	quota(file *os.File, project uint32) (quotaEntry, error)
	setLimit(file *os.File, project uint32, units uint64) error
}

type kernel struct{}

func ioctl(file *os.File, request uintptr, a *attributes) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), request, uintptr(unsafe.Pointer(a))); errno != 0 {
		return errno
	}
	return nil
}

func quotactl[T quotaEntry | quotaState](file *os.File, command uintptr, project uint32, data *T) error {
	_, _, errno := unix.Syscall6(unix.SYS_QUOTACTL_FD, file.Fd(), command<<8|quotaOfProjects, uintptr(project), uintptr(unsafe.Pointer(data)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func (kernel) tag(file *os.File) (tag, error) {
	var a attributes
	err := ioctl(file, ioctlGetAttributes, &a)
	if errors.Is(err, unix.ENOTTY) || errors.Is(err, unix.EOPNOTSUPP) {
		err = nil // the file system has no projects
	}
	return tag{a.project, a.flags&flagInheritProject != 0}, err
}

func (kernel) setTag(file *os.File, t tag) error {
	var a attributes
	if err := ioctl(file, ioctlGetAttributes, &a); err != nil {
		return err
	}
	if a.project, a.flags = t.project, a.flags&^flagInheritProject; t.inherited {
		a.flags |= flagInheritProject
	}
	return ioctl(file, ioctlSetAttributes, &a)
}

func (kernel) quota(file *os.File, project uint32) (entry quotaEntry, err error) {
	if err = quotactl(file, commandGetQuota, project, &entry); errors.Is(err, unix.ENOENT) {
		err = nil // XFS's word for a project with neither use nor limits
	}
	return entry, err
}

func (kernel) setLimit(file *os.File, project uint32, units uint64) error {
	return quotactl(file, commandSetQuota, project, &quotaEntry{hardLimit: units, valid: validLimits})
}

// checkProjects gives every reason for which this process cannot set project quotas below root.
func checkProjects(root string) error {
	dir, err := os.Open(root)
	if err != nil {
		return err
	}
	defer dir.Close()
	var reasons []string
	held, err := capability.Effective()
	privileged := err == nil && held.Has(unix.CAP_SYS_ADMIN)
	if reason := diskReason(dir, privileged); reason != "" {
		reasons = append(reasons, reason)
	}
	if !privileged {
		reasons = append(reasons, "the server lacks the capability SYS_ADMIN (chart: quota=hard)")
	}
	if len(reasons) > 0 {
		return errors.New(strings.Join(reasons, ", and "))
	}
	return nil
}

func diskReason(dir *os.File, privileged bool) string {
	var stats unix.Statfs_t
	if unix.Fstatfs(int(dir.Fd()), &stats) != nil || stats.Type != unix.XFS_SUPER_MAGIC && stats.Type != unix.EXT4_SUPER_MAGIC {
		return "the disk is neither XFS nor ext4"
	}
	if t, _ := (kernel{}).tag(dir); t.project != 0 {
		return fmt.Sprintf("the disk's directory belongs to project %d, which someone else manages", t.project)
	}
	state := quotaState{version: 1}
	err := quotactl(dir, commandGetState, 0, &state)
	switch {
	case errors.Is(err, unix.EPERM) && !privileged:
		return "" // a container's seccomp profile allows the call only with the capability
	case errors.Is(err, unix.ENOSYS) && !hasQuotactlFD():
		return "the kernel lacks quotactl_fd, which needs Linux 5.14 with quota support and a seccomp profile that allows it"
	case errors.Is(err, unix.ENOSYS) || err == nil && state.flags&stateEnforcing == 0:
		return "the disk is not mounted with prjquota"
	case err == nil && privileged:
		_, err = kernel{}.quota(dir, 1)
	}
	if err != nil {
		return fmt.Sprintf("the disk's quotas cannot be read (%v)", err)
	}
	return ""
}

// hasQuotactlFD tells a missing call from a file system without quotas, which gets the same error.
func hasQuotactlFD() bool {
	return errors.Is(quotactl(nil, commandGetState, 0, &quotaState{}), unix.EBADF)
}
