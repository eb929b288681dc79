package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestAPIServerOutageStopsOnlyNewWork(t *testing.T) {
	r := installAlone(t, shortGrace, noTrash)
	container := r.ContainerFor(r.ServerPod())
	server := container.Start(t).AwaitReady()
	kept := seed(t, r.Node, r.Bind("kept"))
	assertUndisturbed := func() {
		t.Helper()
		_, err := server.Get("/readyz")
		rig.Check(t, err)
		_, err = lookupHandle(t, r, kept.Spec.NFS.Path+"/seed")
		rig.Check(t, err)
	}

	for _, outage := range []func() (end func()){
		func() func() { return r.APIServer.Freeze(t) },
		func() func() { r.APIServer.Kill(); return func() { rig.Check(t, r.APIServer.Start()) } },
	} {
		for _, restart := range []bool{false, true} {
			doomed := r.Bind("doomed")
			if restart {
				server.Kill()
			}
			r.Claim("waiting")
			r.DeleteClaim("doomed")
			end := outage()
			if restart {
				server = container.Start(t).AwaitReady()
			}
			assertUndisturbed()
			end()

			waiting := r.AwaitBound("waiting")
			r.DeleteClaim("waiting")
			r.AwaitPVGone(doomed)
			r.AwaitPVGone(waiting)
			assertUndisturbed()
		}
	}
	assertServed(t, r.Node, kept)
	assertOnlyThese(t, r, kept)
}

func TestMissingPermissionIsNamed(t *testing.T) {
	r, server := serve(t, noTrash)
	grant := revoke(t, r, "create", "persistentvolumes")
	claim := r.Claim("data")
	assertContains(t, assertSteadyWarning(t, r, server, claim, "ProvisioningFailed", `cannot create resource`), `"persistentvolumes"`, "helm upgrade")
	grant()
	pv := seed(t, r.Node, r.AwaitBound("data"))

	grant = revoke(t, r, "get", "persistentvolumeclaims")
	r.DeleteClaim("data")
	assertContains(t, assertSteadyWarning(t, r, server, pv, "VolumeFailedDelete", `cannot get resource`), `"persistentvolumeclaims"`, "is kept")
	assertServed(t, r.Node, pv)
	grant()
	assertReclaimed(t, r, pv)
}

func TestMissingPermissionAtTheStartIsNamed(t *testing.T) {
	r := install(t)
	grant := revoke(t, r, "watch", "storageclasses")
	r.Serve()
	r.AwaitEvent(r.ServerPod(), "reason=PermissionMissing", `cannot watch resource "storageclasses"`)
	grant()
	r.Bind("data")
}

func TestDiskFailuresAreSteadyEventsAndNeverGivenUpOn(t *testing.T) {
	r, server := serve(t)
	trashed, doomed := trash(t, r, seed(t, r.Node, r.Bind("trashed"))), seed(t, r.Node, r.Bind("doomed"))
	undo := makeImmutable(t, r.Disk)

	r.DeleteClaim("doomed")
	assertSteadyWarning(t, r, server, doomed, "VolumeFailedDelete", "to the trash: operation not permitted")
	assertSteadyWarning(t, r, server, r.Claim("new"), "ProvisioningFailed", "cannot make the volume's directory")
	assertSteadyWarning(t, r, server, r.Claim("restored", restoring(trashed)), "ProvisioningFailed", "cannot restore")

	undo()
	r.AwaitPVGone(doomed)
	r.AwaitBound("new")
	assertHasDataOf(t, r, r.AwaitBound("restored"), trashed)
}

func TestKillBeforeThePVIsSavedLeaksAndLosesNothing(t *testing.T) {
	r, server := serve(t, shortGrace)
	first, second := trash(t, r, seed(t, r.Node, r.Bind("first"))), trash(t, r, seed(t, r.Node, r.Bind("second")))
	grant := revoke(t, r, "create", "persistentvolumes")
	dropped, droppedRestore := r.Claim("dropped"), r.Claim("dropped-restore", restoring(second))
	for _, claim := range []*corev1.PersistentVolumeClaim{dropped, droppedRestore, r.Claim("wanted"), r.Claim("wanted-restore", restoring(first))} {
		r.AwaitWarning(claim, "cannot save the PV")
	}
	server.Kill()
	grant()
	r.Kubectl("delete", "persistentvolumeclaim", dropped.Name, droppedRestore.Name)

	r.Serve()
	assertHasDataOf(t, r, r.AwaitBound("wanted-restore"), first)
	r.AwaitEvent(r.ServerPod(), "reason=VolumeWithoutPV", "pvc-"+string(droppedRestore.UID))
	assertHasDataOf(t, r, r.Bind("dropped-restore", restoring(second)), second)
	r.AwaitBound("wanted")
	assertOnlyThese(t, r, volumesOf(t, r)...)
	assertUnexported(t, r, "pvc-"+string(dropped.UID), "pvc-"+string(droppedRestore.UID))
}

// With neither a claim nor a PV left, the server's pod is the only place for the event.
func TestFailureIsReportedWhenClaimAndPVAreGone(t *testing.T) {
	r, _ := serve(t)
	revoke(t, r, "create", "persistentvolumes")
	claim := r.Claim("data")
	r.AwaitWarning(claim, "cannot save the PV")
	undo := makeImmutable(t, r.Disk)
	r.DeleteClaim("data")
	assertContains(t, r.AwaitWarning(r.ServerPod(), "of claim "+r.Namespace+"/data"), "operation not permitted")
	undo()
	assertOnlyThese(t, r)
	assertUnexported(t, r, "pvc-"+string(claim.UID))
}
