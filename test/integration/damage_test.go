package integration

import (
	"os"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func claimOf(pv *corev1.PersistentVolume) metav1.Object {
	return &metav1.ObjectMeta{Name: pv.Spec.ClaimRef.Name, UID: pv.Spec.ClaimRef.UID}
}

func recordOf(r *rig.Release, name string) string {
	return r.Disk + stateDir + "/volumes/" + name + ".json"
}

func TestDamagedRecordIsMadeAgainFromItsPV(t *testing.T) {
	r, server := serve(t, shortGrace)
	narrow := newClass(t, r, "narrow", withParameters("allowedClients", r.Node.IPv4.String()))
	good, garbled, missing := seed(t, r.Node, r.Bind("good")), seed(t, r.Node, r.Bind("garbled", narrow)), seed(t, r.Node, r.Bind("missing"))
	withoutPV := seed(t, r.Node, r.Bind("without-pv"))
	handle, err := lookupHandle(t, r, missing.Spec.NFS.Path+"/seed")
	rig.Check(t, err)
	server.Stop()
	forceDelete(t, r, withoutPV)
	rig.Check(t, os.Truncate(recordOf(r, garbled.Name), 40))
	rig.Check(t, os.Truncate(recordOf(r, withoutPV.Name), 0))
	rig.Check(t, os.Remove(recordOf(r, missing.Name)))

	r.Serve()
	for _, pv := range []*corev1.PersistentVolume{garbled, missing} {
		r.AwaitEvent(claimOf(pv), "reason=VolumeRecovered", "made again from the PV")
	}
	assertServed(t, r.Node, good, garbled, missing)
	assertRefused(t, r.NewNode(), garbled)
	again, err := lookupHandle(t, r, missing.Spec.NFS.Path+"/seed")
	rig.Check(t, err)
	assertEqual(t, "the file's handle", again, handle)

	assertContains(t, r.AwaitEvent(r.ServerPod(), "reason=VolumeUnavailable", withoutPV.Name), "The data is kept")
	assertEqual(t, "the file", readFile(t, r.VolumeDir(withoutPV)+"/seed"), withoutPV.Name)
}

func TestVanishedDirectoryIsReportedAndServedWhenItIsBack(t *testing.T) {
	r, server := serve(t, shortGrace)
	moved, erased, neighbour := seed(t, r.Node, r.Bind("moved")), seed(t, r.Node, r.Bind("erased")), seed(t, r.Node, r.Bind("neighbour"))
	awaitReport := func(pv *corev1.PersistentVolume) {
		r.AwaitEvent(claimOf(pv), "reason=VolumeUnavailable", "has vanished")
		assertEqual(t, "that the directory was made again", os.IsNotExist(os.Chmod(r.VolumeDir(pv), 0o777)), true)
	}
	rig.Check(t, os.RemoveAll(r.VolumeDir(erased)))
	awaitReport(erased)
	rig.Check(t, os.Mkdir(r.VolumeDir(erased), 0o777))
	assertServed(t, r.Node, seed(t, r.Node, erased))

	rig.Check(t, os.Rename(r.VolumeDir(moved), r.Disk+"/aside"))
	awaitReport(moved)
	server.Signal("ganesha.nfsd", syscall.SIGKILL)
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 1")
	assertServed(t, r.Node, neighbour)
	server.Stop()
	r.Serve()
	assertServed(t, r.Node, neighbour)
	assertRefused(t, r.Node, moved)
	rig.Check(t, os.Rename(r.Disk+"/aside", r.VolumeDir(moved)))
	assertServed(t, r.Node, moved)

	rig.Check(t, os.RemoveAll(r.VolumeDir(erased)))
	r.DeleteClaim("erased")
	assertReclaimed(t, r, erased)
}

func TestBlankDiskIsNotServedInPlaceOfOurs(t *testing.T) {
	r, server := serve(t, shortGrace)
	pv, ours := seed(t, r.Node, r.Bind("data")), r.Disk
	server.Stop()

	r.Disk = rig.NewDisk(t, "ext4").Dir
	server = r.Start(func(c *rig.Container) { c.Env["KUBERNETES_SERVICE_PORT"] = "1" })
	server.AwaitLog("The disk is blank, so it is not served until")
	_, err := lookupHandle(t, r, "/")
	assertContains(t, err.Error(), "connection refused")
	server.Stop()
	assertExits(t, r.Start(), 1, "the disk is blank", pv.Name, "-accept-blank-disk")
	r.AwaitEvent(r.ServerPod(), "reason=BlankDisk", "-accept-blank-disk")
	assertEqual(t, "what is on the blank disk", listDir(t, r.Disk), []string{"lost+found"})

	r.Serve(withFlags("-accept-blank-disk")).Stop()
	server = r.Serve()
	r.AwaitEvent(claimOf(pv), "reason=VolumeUnavailable", "Give the server that disk back")
	server.Stop()

	r.Disk = ours
	r.Serve()
	assertServed(t, r.Node, pv)
}
