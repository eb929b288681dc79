package kernel

import (
	"fmt"
	"strings"
	"testing"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// onEachFileSystem gives each the error with which it stops a write at a hard limit.
func onEachFileSystem(t *testing.T, test func(t *testing.T, kind, full string)) {
	t.Helper()
	t.Parallel()
	for kind, full := range map[string]string{"xfs": "No space left on device", "ext4": "Disk quota exceeded"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind, full)
		})
	}
}

// assertStopsAt leaves the volume full.
func (v volume) assertStopsAt(mebibytes int, full string) {
	v.t.Helper()
	size := int64(mebibytes) * mib
	assertEqual(v.t, "the size in df", v.df("size"), size)
	assertFails(v.t, v.write("flood", mebibytes+4), full)
	assertBetween(v.t, "the use in df", v.df("used"), size-mib, size)
}

func (v volume) awaitUse(least, most int64) {
	v.t.Helper()
	rig.Eventually(v.t, "df to show the use", func() error {
		if used := v.df("used"); used < least || used > most {
			return fmt.Errorf("it shows %d, not from %d to %d", used, least, most)
		}
		return nil
	})
}

func TestHardLimitStopsRootShowsInDfGrowsAndLasts(t *testing.T) {
	onEachFileSystem(t, func(t *testing.T, kind, full string) {
		t.Helper()
		m := newMachine(t, kind, "quota=hard")
		m.enableQuotas(kind)
		m.Run(`cd "$1"; mkdir foreign; chattr +P -p 1 foreign
			head -c 1M /dev/zero >foreign/file; setquota -P 1 0 2048 0 0 "$1"; sync`, diskDir)
		const foreignQuota = `repquota -Pn "$1" | grep '^#1 '`
		foreign := m.Run(foreignQuota, diskDir)
		server := m.serve()
		m.AwaitEvent(m.ServerPod(), "reason=SizeLimits", "are hard")

		v, free := m.newVolume("data", "20Mi"), m.newVolume("free", "1Mi", m.unlimitedClass())
		v.run(`mkdir -p deep/er`)
		rig.Check(t, v.write("deep/er/kept", 5))
		v.awaitUse(5*mib, 6*mib)
		v.assertStopsAt(20, full)
		m.AwaitEvent(v.claim, "reason=VolumeFull", "all of its 20Mi")
		rig.Check(t, free.write("large", 30))
		assertEqual(t, "the size in df of a volume of 1 byte", m.newVolume("tiny", "1").run(`stat -f -c '%b' .`), "1")

		v.resize("40Mi")
		assertEqual(t, "the size in df", v.df("size"), 40*mib)
		rig.Check(t, v.write("more", 15))

		// Privileged, Ganesha could have SYS_RESOURCE, with which ext4 ignores limits.
		server.Kill()
		m.serve(func(c *rig.Container) { c.Privileged = true })
		v.assertStopsAt(40, full)
		assertEqual(t, "Ganesha's SYS_ADMIN and SYS_RESOURCE",
			m.Run(`status=$(grep -lx 'Name:.ganesha.nfsd' /proc/[0-9]*/status 2>/dev/null || true)
				echo $((0x$(sed -n 's/^CapPrm:.//p' "$status") & (1<<21 | 1<<24)))`), "0")

		m.Reboot()
		m.mountDisk("prjquota")
		m.serve()
		m.Mount(v.pv)
		v.assertStopsAt(40, full)
		v.run(`rm flood more`)
		v.awaitUse(5*mib, 6*mib)
		rig.Check(t, v.write("again", 30))

		m.Run(`umount "$1"`, v.dir)
		m.DeleteClaim("data")
		m.AwaitPVGone(v.pv)
		assertEqual(t, "the limit of the trashed volume", strings.Contains(m.Run(`repquota -Pn "$1"`, diskDir), " 40960 "), false)
		m.Claim("back", restoring(v))
		back := volume{machine: m, dir: m.Mount(m.AwaitBound("back"))}
		back.assertStopsAt(40, full)
		assertEqual(t, "the quota of another's project", m.Run(foreignQuota, diskDir), foreign)
	})
}

func TestModeChangesOnADiskThatHasData(t *testing.T) {
	onEachFileSystem(t, func(t *testing.T, kind, full string) {
		t.Helper()
		m := newMachine(t, kind, "quota=hard")
		refused := m.StartIn(m.Guest)
		assertEqual(t, "the exit code", refused.Wait(), "1")
		assertContains(t, refused.Log(), "-quota=hard cannot be enforced: the disk is not mounted with prjquota")

		m.enableQuotas(kind)
		m.Upgrade()
		server := m.serve()
		m.AwaitEvent(m.ServerPod(), "reason=SizeLimits", "cannot be hard: the server lacks the capability SYS_ADMIN")
		v := m.newVolume("data", "20Mi")
		v.run(`mkdir -p a/b; head -c 8M /dev/urandom >a/b/file; ln a/b/file hard; ln -s b/file a/link; chown -h 7:8 a/link; mkfifo pipe; sync`)
		const describe = `cd "$1"; find . -printf '%p %y %U:%G %m %T@ %l\n' | sort; cksum a/link`
		before := m.Run(describe, m.VolumeDir(v.pv))

		server.Kill()
		m.Upgrade("securityContext.capabilities.add={SYS_ADMIN}")
		server = m.serve()
		m.AwaitEvent(m.ServerPod(), "reason=SizeLimits", "are hard")
		assertEqual(t, "the tree", m.Run(describe, m.VolumeDir(v.pv)), before)
		v.awaitUse(8*mib, 9*mib)
		v.run(`mv --no-copy a/link a/b/link; mv --no-copy a/b/file moved; mv --no-copy a/b b`)
		v.assertStopsAt(20, full)

		// Without the capability the kernel's limit cannot be raised, so it must be gone.
		server.Kill()
		m.Upgrade("quota=none")
		m.serve()
		rig.Check(t, v.write("beyond", 30))
		v.run(`mv --no-copy b/link link; mv --no-copy beyond b/`)
		assertBetween(t, "the size in df", v.df("size"), 400*mib, 512*mib)
	})
}
