// Package kernel tests what needs a kernel with project quotas and an NFS client, in a virtual machine.
package kernel

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

const (
	skipVariable = "NFS_PROVISIONER_SKIP_KERNEL"
	diskDir      = "/mnt/disk"
	mib          = 1 << 20
)

var cluster *rig.Cluster

func TestMain(m *testing.M) {
	if os.Getenv(skipVariable) != "" {
		fmt.Println("Skipping the tests in a virtual machine, because", skipVariable, "is set")
		return
	}
	os.Exit(rig.Main(rig.Options{Guest: true}, func(c *rig.Cluster) int {
		cluster = c
		return m.Run()
	}))
}

// machine is a release whose server and client share a guest.
type machine struct {
	*rig.Release
	*rig.Guest
	t testing.TB
}

// newMachine has an ordinary disk.
func newMachine(tb testing.TB, kind string, values ...string) machine {
	tb.Helper()
	m := machine{cluster.Install(tb, values...), cluster.NewGuest(tb), tb}
	m.Disk = diskDir
	m.Run(map[string]string{"xfs": `mkfs.xfs -q "$1"`, "ext4": `mkfs.ext4 -q -b 4096 "$1"`}[kind], rig.GuestDisk)
	m.mountDisk("defaults")
	return m
}

// enableQuotas does as the manual says.
func (m machine) enableQuotas(kind string) {
	m.t.Helper()
	m.Run(`umount "$1"`, diskDir)
	if kind == "ext4" {
		m.Run(`tune2fs -O quota,project "$1"`, rig.GuestDisk)
	}
	m.mountDisk("prjquota")
}

func (m machine) mountDisk(options string) {
	m.t.Helper()
	m.Run(`mkdir -p "$3"; mount -o "$1" "$2" "$3"`, options, rig.GuestDisk, diskDir)
}

func (m machine) serve(changes ...func(*rig.Container)) *rig.GuestServer {
	m.t.Helper()
	return m.ServeIn(m.Guest, changes...)
}

// volume is a claim that the guest has mounted.
type volume struct {
	machine
	claim *corev1.PersistentVolumeClaim
	pv    *corev1.PersistentVolume
	dir   string
}

func (m machine) newVolume(name, size string, changes ...func(*corev1.PersistentVolumeClaim)) volume {
	m.t.Helper()
	claim := m.Claim(name, append(changes, func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse(size)
	})...)
	pv := m.AwaitBound(name)
	return volume{m, claim, pv, m.Mount(pv)}
}

func (m machine) unlimitedClass() func(*corev1.PersistentVolumeClaim) {
	m.t.Helper()
	class := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: m.Class + "-free"}, Provisioner: m.Provisioner(),
		Parameters: map[string]string{"quota": "none"}, MountOptions: []string{"vers=4.2"},
	}
	_, err := m.Client.StorageV1().StorageClasses().Create(m.t.Context(), class, metav1.CreateOptions{})
	rig.Check(m.t, err)
	return func(claim *corev1.PersistentVolumeClaim) { claim.Spec.StorageClassName = &class.Name }
}

// try runs a script, as root, in the mounted volume.
func (v volume) try(script string, args ...string) (string, error) {
	return v.Try(`cd "$1"; shift; `+script, append([]string{v.dir}, args...)...)
}

func (v volume) run(script string, args ...string) string {
	v.t.Helper()
	output, err := v.try(script, args...)
	rig.Check(v.t, err)
	return strings.TrimSpace(output)
}

func (v volume) write(name string, mebibytes int) error {
	_, err := v.try(`dd if=/dev/zero of="$1" bs=1M count="$2" conv=fsync status=none`, name, strconv.Itoa(mebibytes))
	return err
}

func (v volume) number(script string) int64 {
	v.t.Helper()
	number, err := strconv.ParseInt(v.run(script), 10, 64)
	rig.Check(v.t, err)
	return number
}

// df returns a column of df, in bytes.
func (v volume) df(column string) int64 {
	v.t.Helper()
	return v.number(`df -B1 --output=` + column + ` . | tail -n 1`)
}

func (v volume) resize(size string) {
	v.t.Helper()
	v.Kubectl("patch", "pvc", v.claim.Name, "--patch", `{"spec":{"resources":{"requests":{"storage":"`+size+`"}}}}`)
	v.Kubectl("wait", "pvc", v.claim.Name, "--for=jsonpath={.status.capacity.storage}="+size, "--timeout=80s")
}

func assertEqual[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func assertBetween(tb testing.TB, what string, got, least, most int64) {
	tb.Helper()
	if got < least || got > most {
		tb.Fatalf("%s is %d, want from %d to %d", what, got, least, most)
	}
}

func assertContains(tb testing.TB, text, part string) {
	tb.Helper()
	if !strings.Contains(text, part) {
		tb.Fatalf("%q is not in:\n%s", part, text)
	}
}

func assertFails(tb testing.TB, err error, text string) {
	tb.Helper()
	assertContains(tb, fmt.Sprint(err), text)
}

func restoring(v volume) func(*corev1.PersistentVolumeClaim) {
	return func(claim *corev1.PersistentVolumeClaim) {
		claim.Annotations = map[string]string{"nfs-provisioner.io/restore-from": v.pv.Name}
	}
}
