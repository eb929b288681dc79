package integration

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func assertReclaimed(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) {
	t.Helper()
	r.AwaitPVGone(pv)
	assertRefused(t, r.Node, pv)
	awaitPurged(t, r, pv)
}

// settle returns once the server has dealt with a delete that began after all earlier changes.
func settle(t *testing.T, r *rig.Release) {
	t.Helper()
	marker := r.Bind("marker")
	r.DeleteClaim("marker")
	r.AwaitPVGone(marker)
}

func awaitReleased(r *rig.Release, pv *corev1.PersistentVolume) {
	r.Kubectl("wait", "persistentvolume", pv.Name, "--for=jsonpath={.status.phase}=Released", "--timeout=80s")
}

func TestDeletePolicyRemovesOnlyThatVolume(t *testing.T) {
	r, server := serve(t, noTrash)
	doomed, neighbour := seed(t, r.Node, r.Bind("doomed")), seed(t, r.Node, r.Bind("neighbour"))
	rig.Run(t, "ln", "-s", "../"+neighbour.Name, r.VolumeDir(doomed)+"/link")

	r.DeleteClaim("doomed")
	assertReclaimed(t, r, doomed)
	assertServed(t, r.Node, neighbour)
	awaitMetric(t, server, "nfs_provisioner_volumes 1")
	assertEqual(t, "the warnings on the PV", r.Warnings(doomed), nil)
}

func TestRetainPolicyKeepsTheData(t *testing.T) {
	r, _ := serve(t, noTrash, "storageClass.reclaimPolicy=Retain")
	kept, dropped := seed(t, r.Node, r.Bind("kept")), r.Bind("dropped")
	r.DeleteClaim("kept")
	r.DeleteClaim("dropped")
	awaitReleased(r, kept)
	awaitReleased(r, dropped)

	setPolicy(t, r, dropped, "Delete")
	assertReclaimed(t, r, dropped)
	assertServed(t, r.Node, kept)

	r.Kubectl("delete", "persistentvolume", kept.Name)
	assertServed(t, r.Node, kept)
}

func TestReleasedVolumesWithLiveClaimsKeepTheirData(t *testing.T) {
	const bound, neverBound = 50, 5
	r := installAlone(t, noTrash)
	r.Serve()
	for i := range bound {
		r.Claim(fmt.Sprint("claim-", i))
	}
	rig.CountDown(t, "the claims to bind", func() int { return countUnbound(t, r) })

	// Else Kubernetes would put most of them right before the server looks.
	thaw := r.ControllerManager.Freeze(t)
	for i := range neverBound {
		r.Claim(fmt.Sprint("claim-", bound+i), annotated("volume.kubernetes.io/storage-provisioner", r.Provisioner()))
	}
	rig.CountDown(t, "the last PVs", func() int { return bound + neverBound - len(volumesOf(t, r)) })
	pvs, contents := volumesOf(t, r), map[string]string{}
	for _, pv := range pvs {
		contents[pv.Name] = strings.Repeat(rand.Text(), 4096)
		rig.Check(t, os.WriteFile(r.VolumeDir(pv)+"/data", []byte(contents[pv.Name]), 0o644))
		patchPV(t, r, pv.Name, `{"status":{"phase":"Released"}}`, "status")
	}
	for _, pv := range pvs {
		r.AwaitWarning(pv, "although its claim")
	}
	r.AwaitEvent(claimOf(pvs[0]), "reason=VolumeKept", "although its claim")
	assertOnlyThese(t, r, pvs...)

	thaw()
	for _, pv := range pvs {
		rig.Eventually(t, "the PV to be Bound again", func() error {
			now := r.AwaitBound(pv.Spec.ClaimRef.Name)
			return expect(now.UID == pv.UID && now.Status.Phase == corev1.VolumeBound && now.DeletionTimestamp == nil, "it is %v", now)
		})
		content, err := r.Node.Read(pv, "data")
		rig.Check(t, expect(content == contents[pv.Name], "%s has lost data: %v", pv.Name, err))
	}
}

func TestLateChangeToRetainIsHonoured(t *testing.T) {
	r, server := serve(t, shortGrace)
	early, late := seed(t, r.Node, r.Bind("early")), seed(t, r.Node, r.Bind("late"))
	server.Stop()
	r.DeleteClaim("early")
	awaitReleased(r, early)
	setPolicy(t, r, early, "Retain")
	server = r.Serve()

	// This one changes after the proof, while the unexport waits for Ganesha.
	server.Signal("ganesha.nfsd", syscall.SIGSTOP)
	r.DeleteClaim("late")
	r.Kubectl("wait", "persistentvolume", late.Name, "--for=jsonpath={.metadata.deletionTimestamp}", "--timeout=80s")
	setPolicy(t, r, late, "Retain")
	server.Signal("ganesha.nfsd", syscall.SIGCONT)

	assertContains(t, r.AwaitEvent(r.ServerPod(), "reason=VolumeWithoutPV", late.Name), "It is retained")
	assertServed(t, r.Node, early, late)
	assertOnlyThese(t, r, early, late)
}

func TestPVThatIsBoundToANewClaimKeepsItsData(t *testing.T) {
	r, server := serve(t, shortGrace)
	pv := seed(t, r.Node, r.Bind("old"))
	server.Stop()
	r.DeleteClaim("old")
	awaitReleased(r, pv)
	heir := r.InNewNamespace()
	patchPV(t, r, pv.Name, `{"spec":{"claimRef":null}}`)
	rebound := heir.Bind("new", func(claim *corev1.PersistentVolumeClaim) { claim.Spec.VolumeName = pv.Name })
	r.Serve()
	settle(t, r)
	assertServed(t, r.Node, pv)

	// From then on the data is the new namespace's.
	trash(t, heir, rebound)
	r.AwaitWarning(r.Claim("old", restoring(pv)), "only in its own namespace")
	assertHasDataOf(t, r, heir.Bind("new", restoring(pv)), pv)
}

func TestVolumeWithoutAPVIsKeptServedAndReported(t *testing.T) {
	r, server := serve(t, noTrash, shortGrace)
	pv := seed(t, r.Node, r.Bind("data"))
	forceDelete(t, r, pv)
	r.AwaitEvent(claimOf(pv), "reason=VolumeWithoutPV", "restore-from: "+pv.Name)
	r.Kubectl("delete", "persistentvolumeclaim", "data")
	server.Kill()

	server = r.Serve()
	awaitMetric(t, server, "nfs_provisioner_volumes_without_pv 1")
	r.AwaitEvent(r.ServerPod(), "reason=VolumeWithoutPV", pv.Name)
	assertServed(t, r.Node, pv)
}

func TestPVThatComesBackTakesItsVolumeOutOfTheTrash(t *testing.T) {
	r, _ := serve(t)
	pv := trash(t, r, seed(t, r.Node, r.Bind("data")))
	// As a backup tool restores it.
	backup := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pv.Name, Annotations: pv.Annotations}, Spec: *pv.Spec.DeepCopy()}
	backup.Spec.ClaimRef = nil
	_, err := r.Client.CoreV1().PersistentVolumes().Create(t.Context(), backup, metav1.CreateOptions{})
	rig.Check(t, err)
	assertServed(t, r.Node, r.Bind("data", func(claim *corev1.PersistentVolumeClaim) { claim.Spec.VolumeName = pv.Name }))
	r.Kubectl("wait", "persistentvolume", pv.Name, `--for=jsonpath={.metadata.annotations.nfs-provisioner\.io/export-id}=2`, "--timeout=80s")
	assertOnlyThese(t, r, r.AwaitBound("data"))
}

func TestVolumeThatASecondPVMountsIsKept(t *testing.T) {
	r, _ := serve(t, noTrash)
	pv := seed(t, r.Node, r.Bind("data"))
	second := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: r.Class + "-second"}, Spec: corev1.PersistentVolumeSpec{
		Capacity: pv.Spec.Capacity, AccessModes: pv.Spec.AccessModes, StorageClassName: "manual",
		PersistentVolumeSource: corev1.PersistentVolumeSource{NFS: &corev1.NFSVolumeSource{Server: "other-name", Path: pv.Spec.NFS.Path + "/sub/"}},
	}}
	_, err := r.Client.CoreV1().PersistentVolumes().Create(t.Context(), second, metav1.CreateOptions{})
	rig.Check(t, err)

	r.DeleteClaim("data")
	r.AwaitWarning(pv, "while PV "+second.Name+" mounts it too")
	assertServed(t, r.Node, pv)

	r.Kubectl("delete", "persistentvolume", second.Name)
	assertReclaimed(t, r, pv)
}

func TestPVDeletedBeforeItsClaimLosesAndLeaksNothing(t *testing.T) {
	r, _ := serve(t, noTrash)
	pv := seed(t, r.Node, r.Bind("data"))
	r.Kubectl("delete", "persistentvolume", pv.Name, "--wait=false")
	settle(t, r)
	assertServed(t, r.Node, pv)

	r.DeleteClaim("data")
	assertReclaimed(t, r, pv)
}

func TestPVOfAnotherDiskIsNeverTouched(t *testing.T) {
	r, server := serve(t, noTrash)
	pv := r.Bind("data")
	server.Stop()
	r.DeleteClaim("data")
	awaitReleased(r, pv)
	r.Kubectl("patch", "persistentvolume", pv.Name, "--patch", `{"metadata":{"annotations":{"nfs-provisioner.io/disk-id":"another"}}}`)
	version := func() string {
		return r.Kubectl("get", "persistentvolume", pv.Name, "--output=jsonpath={.metadata.resourceVersion}")
	}
	// With Retain, the library would take its finalizer off.
	for _, policy := range []string{"Delete", "Retain"} {
		setPolicy(t, r, pv, policy)
		before := version()
		server = r.Serve()
		settle(t, r)
		server.Stop()
		assertEqual(t, "the PV's version", version(), before)
		assertEqual(t, "its directory", ownership(t, r.VolumeDir(pv)), "0:0 2777")
	}
}
