package integration

import (
	"fmt"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func restoring(pv *corev1.PersistentVolume) claimChange {
	return annotated("nfs-provisioner.io/restore-from", pv.Name)
}

func sized(size string) claimChange {
	return func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = resource.MustParse(size)
	}
}

// assertHasDataOf requires the seed that was written to source.
func assertHasDataOf(t *testing.T, r *rig.Release, pv, source *corev1.PersistentVolume) {
	t.Helper()
	rig.Eventually(t, pv.Name+" to have the data of "+source.Name, func() error {
		content, err := r.Node.Read(pv, "seed")
		return expect(content == source.Name, "got %q, %v", content, err)
	})
}

func assertEmpty(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) {
	t.Helper()
	assertEqual(t, "the files of "+pv.Spec.ClaimRef.Name, listDir(t, r.VolumeDir(pv)), nil)
}

func TestTrashedVolumeIsRestoredAsTheManualSays(t *testing.T) {
	r, _ := serve(t, overcommit)
	old := r.Bind("data", sized("5Gi"), annotated("nfs-provisioner.io/uid", "999"))
	trash(t, r, seed(t, r.Node, old))
	assertEmpty(t, r, r.Bind("data")) // as when a GitOps tool has made it again

	rig.Run(t, "sh", "-ec", fmt.Sprintf("kubectl() { sed 's/Name: nfs$/Name: %s/' | command kubectl --namespace=%s \"$@\"; }\nPV=%s\n%s",
		r.Class, r.Namespace, old.Name, docBlock(t, "docs/recovery.md", "restore-from")))
	pv := r.AwaitBound("data-restored")
	assertHasDataOf(t, r, pv, old)
	assertEqual(t, "the size", pv.Spec.Capacity.Storage().String(), "5Gi")
	assertEqual(t, "the owner", ownership(t, r.VolumeDir(pv)), "999:0 2770")
	assertEqual(t, "the export id", pv.Annotations["nfs-provisioner.io/export-id"], "3")
	r.AwaitEvent(&metav1.ObjectMeta{UID: pv.Spec.ClaimRef.UID}, "reason=VolumeRestored", old.Name)

	r.AwaitWarning(r.Claim("again", restoring(old)), "restored already")
	assertOnlyThese(t, r, pv, r.AwaitBound("data"))
}

func TestRetainedVolumeIsRestoredOnlyWhenAsked(t *testing.T) {
	r, server := serve(t, "storageClass.reclaimPolicy=Retain", shortGrace)
	released, removed := seed(t, r.Node, r.Bind("released")), seed(t, r.Node, r.Bind("removed"))
	r.DeleteClaim("released")
	r.DeleteClaim("removed")
	awaitReleased(r, released)
	r.Kubectl("delete", "persistentvolume", removed.Name)
	assertContains(t, r.AwaitEvent(r.ServerPod(), "reason=VolumeWithoutPV", removed.Name), "It is retained")
	awaitMetric(t, server, "nfs_provisioner_volumes_without_pv 1")

	server.Kill()
	server = r.Serve()
	assertServed(t, r.Node, released, removed)
	for _, old := range []*corev1.PersistentVolume{released, removed} {
		name := old.Spec.ClaimRef.Name
		assertEmpty(t, r, r.Bind(name))
		assertHasDataOf(t, r, r.Bind(name+"-back", restoring(old)), old)
		r.AwaitPVGone(old)
		assertRefused(t, r.Node, old)
	}
	awaitMetric(t, server, "nfs_provisioner_volumes_without_pv 0")
	assertOnlyThese(t, r, volumesOf(t, r)...)
}

func TestRestoreIsRefusedWithTheReason(t *testing.T) {
	r, _ := serve(t)
	trashed, retained, live := trash(t, r, r.Bind("trashed")), r.Bind("retained"), seed(t, r.Node, r.Bind("live"))
	setPolicy(t, r, retained, "Retain")
	r.DeleteClaim("retained")
	awaitReleased(r, retained)

	stranger := r.InNewNamespace()
	for _, pv := range []*corev1.PersistentVolume{trashed, retained, live} {
		claim := stranger.Claim(pv.Spec.ClaimRef.Name, restoring(pv))
		stranger.AwaitWarning(claim, "only in its own namespace")
		assertNoVolume(t, r, claim)
	}
	misspelt := r.Claim("trashed", annotated("nfs-provisioner.io/restore-from", "pvc-typo"))
	r.AwaitWarning(misspelt, "The last volume of a claim with this name is "+trashed.Name)
	r.AwaitWarning(r.Claim("second", restoring(live)), "that claim still exists")
	assertServed(t, r.Node, live)

	r.Kubectl("annotate", "--overwrite", "persistentvolumeclaim", "trashed", "nfs-provisioner.io/restore-from="+trashed.Name)
	r.AwaitBound("trashed")
	r.DeleteClaim("live")
	assertHasDataOf(t, r, r.AwaitBound("second"), live)
}

func TestSameClaimsGetTheirDataBackInANewCluster(t *testing.T) {
	r, server := serve(t, shortGrace)
	original := trash(t, r, seed(t, r.Node, r.Bind("original")))
	restored := r.Bind("restored", restoring(original))
	first, second := seed(t, r.Node, r.Bind("first")), seed(t, r.Node, r.Bind("second"))
	trash(t, r, seed(t, r.Node, r.Bind("deleted")))
	server.Kill()

	r.MoveTo(cluster.NewCluster(t), shortGrace)
	r.Claim("second") // one is there before the server
	server = r.Serve()
	assertHasDataOf(t, r, r.AwaitBound("second"), second)
	assertContains(t, r.AwaitEvent(r.ServerPod(), "reason=VolumeWithoutPV", first.Name), "It is unclaimed")
	assertEmpty(t, r, r.InNewNamespace().Bind("first"))

	assertHasDataOf(t, r, r.Bind("first"), first)
	assertHasDataOf(t, r, r.Bind("restored", restoring(original)), original)
	assertEmpty(t, r, r.Bind("deleted"))
	assertUnexported(t, r, first.Name, second.Name, restored.Name)
	awaitMetric(t, server, "nfs_provisioner_volumes_without_pv 0")
}

func TestDiskOfFormat1IsServed(t *testing.T) {
	r := install(t)
	rig.Check(t, os.CopyFS(r.DiskDir(), os.DirFS(rig.RepoDir+"/pkg/volume/testdata/format-1")))
	server := r.Serve()
	for name, id := range map[string]string{"pvc-ready": "1", "pvc-retained": "2", "pvc-creating": "3"} {
		pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}}
		pv.Spec.NFS = &corev1.NFSVolumeSource{Server: r.Service().Spec.ClusterIP, Path: "/export/" + name}
		assertServed(t, r.Node, pv)
		handle, err := lookupHandle(t, r, pv.Spec.NFS.Path)
		rig.Check(t, err)
		assertEqual(t, "the export id", exportIDOf(handle), id)
		assertContains(t, fmt.Sprintf("%x", handle), "5d1f6c1e8a0b4c579a540f4c1d2b7e63")
	}
	awaitMetric(t, server, "nfs_provisioner_trashed_volumes 1")
	assertContains(t, readFile(t, r.Disk+stateDir+"/addresses.json"), "10.96.200.2")
}
