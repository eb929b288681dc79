package integration

import (
	"errors"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func assertReclaimed(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) {
	t.Helper()
	r.AwaitPVGone(pv)
	assertRefused(t, r.Node, pv)
	rig.Eventually(t, "the data to be purged", func() error { return checkOffDisk(r, pv.Name) })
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

	r.Kubectl("patch", "persistentvolume", dropped.Name, "--patch", `{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`)
	assertReclaimed(t, r, dropped)
	assertServed(t, r.Node, kept)

	r.Kubectl("delete", "persistentvolume", kept.Name)
	assertServed(t, r.Node, kept)
}

func TestReleasedVolumeWithLiveClaimKeepsItsData(t *testing.T) {
	r, _ := serve(t, noTrash)
	pv := seed(t, r.Node, r.Bind("data"))
	// Kubernetes binds it again within moments, so it is forced until the server has seen it.
	rig.Eventually(t, "the server to refuse the delete", func() error {
		_, err := r.Client.CoreV1().PersistentVolumes().Patch(t.Context(), pv.Name, types.MergePatchType,
			[]byte(`{"status":{"phase":"Released"}}`), metav1.PatchOptions{}, "status")
		rig.Check(t, err)
		if !slices.ContainsFunc(r.Warnings(pv), func(text string) bool { return strings.Contains(text, "although its claim") }) {
			return errors.New("there is no such warning")
		}
		return nil
	})
	assertServed(t, r.Node, pv)
	assertEqual(t, "the PV's deletion time", r.AwaitBound("data").DeletionTimestamp, nil)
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
		r.Kubectl("patch", "persistentvolume", pv.Name, "--patch", `{"spec":{"persistentVolumeReclaimPolicy":"`+policy+`"}}`)
		before := version()
		server = r.Serve()
		settle(t, r)
		server.Stop()
		assertEqual(t, "the PV's version", version(), before)
		assertEqual(t, "its directory", ownership(t, r.VolumeDir(pv)), "0:0 2777")
	}
}
