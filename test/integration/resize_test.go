package integration

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

func TestClaimGrowsWithTheMarksOfKubernetesOwnResizer(t *testing.T) {
	r := install(t)
	r.Serve(withRaceDetector)
	pv := seed(t, r.Node, r.Bind("data", sized("10Mi")))
	claim := getClaim(t, r, "data")
	changes, err := r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: claim.ResourceVersion})
	rig.Check(t, err)
	defer changes.Stop()

	runPlaybook(t, r, "20Gi", "20Mi", "kubectl patch")
	awaitSize(t, r, pv, "20Mi")
	for _, want := range []string{
		"request 20Mi, capacity 10Mi, allocated 0, [] map[]",
		"request 20Mi, capacity 10Mi, allocated 20Mi, [Resizing] map[storage:ControllerResizeInProgress]",
		"request 20Mi, capacity 20Mi, allocated 20Mi, [] map[]",
	} {
		assertEqual(t, "the claim", sizesOf(nextClaim(t, changes)), want)
	}
	r.AwaitEvent(claim, "type=Normal,reason=Resizing", "20Mi")
	r.AwaitEvent(claim, "type=Normal,reason=VolumeResizeSuccessful", "20Mi")
	assertEqual(t, "the warnings", r.Warnings(claim), nil)
	assertServed(t, r.Node, pv)
}

func nextClaim(t *testing.T, changes watch.Interface) *corev1.PersistentVolumeClaim {
	t.Helper()
	claim, ok := (<-changes.ResultChan()).Object.(*corev1.PersistentVolumeClaim)
	if !ok {
		t.Fatal("the watch has ended")
	}
	return claim
}

func TestOddSizesAreKeptExactly(t *testing.T) {
	r, _ := serve(t, overcommit)
	pv := r.Bind("data", sized("1"))
	awaitSize(t, r, pv, "1")
	for _, size := range []string{"2", "0.5Gi", "1500M", "1500000001", "8Ei"} {
		request(t, r, "data", size)
		awaitSize(t, r, pv, size)
		awaitSize(t, r, r.Bind("new-"+strings.ToLower(size), sized(size)), size)
	}
	seed(t, r.Node, pv)
	assertEqual(t, "the warnings", r.Warnings(claimOf(pv)), nil)
}

func TestClaimThatWaitedForItsFirstConsumerGrows(t *testing.T) {
	r, _ := serve(t, "capacity=100Mi")
	late := storagev1.StorageClass{VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer), AllowVolumeExpansion: new(true)}
	r.Claim("data", newClass(t, r, "late", late), sized("10Mi"))
	r.Kubectl("annotate", "pvc", "data", "volume.kubernetes.io/selected-node=node-1")
	pv := r.AwaitBound("data")

	request(t, r, "data", "1500M")
	awaitInfeasible(t, r, pv, "1500M", "10Mi", "100Mi or less")
	request(t, r, "data", "50M")
	awaitSize(t, r, pv, "50M")
	request(t, r, "data", "0.5Gi")
	awaitInfeasible(t, r, pv, "0.5Gi", "50M", "100Mi or less")
	runPlaybook(t, r, "", "", "cancel-resize")
	awaitCanceled(t, r, pv, "50M")
}

func TestResizeThatCannotFitHasThreeWaysOut(t *testing.T) {
	r := install(t, "capacity=100Mi")
	r.Serve(withRaceDetector)
	pv, other := seed(t, r.Node, r.Bind("data", sized("10Mi"))), r.Bind("other", sized("60Mi"))

	request(t, r, "data", "8Ei")
	message := awaitInfeasible(t, r, pv, "8Ei", "10Mi", "lower the request to 40Mi or less")
	assertContains(t, message, "cannot grow to 8Ei", "30Mi left", "100Mi in all", "70Mi promised", "still works at 10Mi", "cancel-resize")
	assertContains(t, runPlaybook(t, r, "", "", "ControllerResizeError"), message)
	assertServed(t, r.Node, pv)
	rig.Check(t, r.Node.Write(pv, "more", "text"))

	request(t, r, "data", "20Mi")
	awaitSize(t, r, pv, "20Mi")
	assertEqual(t, "the warnings", r.Warnings(claimOf(pv)), []string{message})

	request(t, r, "data", "0.5Gi")
	awaitInfeasible(t, r, pv, "0.5Gi", "20Mi", "40Mi or less")
	r.Kubectl("annotate", "pvc", "data", "nfs-provisioner.io/cancel-resize=please")
	r.AwaitWarning(claimOf(pv), `is "please", so it is ignored`)
	r.Kubectl("annotate", "pvc", "data", "nfs-provisioner.io/cancel-resize=True", "--overwrite")
	awaitCanceled(t, r, pv, "20Mi")

	request(t, r, "data", "41943041")
	awaitInfeasible(t, r, pv, "41943041", "20Mi", "40Mi or less")
	request(t, r, "data", "40Mi")
	awaitSize(t, r, pv, "40Mi")

	request(t, r, "data", "100Mi")
	if message := awaitInfeasible(t, r, pv, "100Mi", "40Mi", "0 left"); strings.Contains(message, "lower the request") {
		t.Fatalf("no request would fit, but it says: %s", message)
	}
	trash(t, r, other)
	awaitSize(t, r, pv, "100Mi")
	assertServed(t, r.Node, pv)
}

func TestCancelReturnsToASizeOfOneByte(t *testing.T) {
	r, _ := serve(t)
	pv := r.Bind("data", sized("1"), annotated("nfs-provisioner.io/cancel-resize", "true"))
	awaitCanceled(t, r, pv, "1")
	request(t, r, "data", "1500M")
	awaitInfeasible(t, r, pv, "1500M", "1", "or less")
	runPlaybook(t, r, "", "", "cancel-resize")
	awaitCanceled(t, r, pv, "1")
}

func TestCapacityThatIsEditedByHandIsPutBack(t *testing.T) {
	r, server := serve(t)
	setCapacity := func(pv *corev1.PersistentVolume, size string) {
		patchPV(t, r, pv.Name, `{"spec":{"capacity":{"storage":"`+size+`"}}}`)
	}
	for name, size := range map[string]string{"up": "1Ti", "down": "1Mi"} {
		pv := r.Bind(name, sized("10M"))
		setCapacity(pv, size)
		for _, object := range []metav1.Object{pv, claimOf(pv)} {
			assertContains(t, r.AwaitEvent(object, "type=Warning,reason=CapacityRestored", "10M"), "edit the claim")
		}
		awaitSize(t, r, pv, "10M")
	}

	both, released := r.Bind("both", sized("10Mi")), r.Bind("released", sized("10Mi"))
	setPolicy(t, r, released, "Retain")
	r.DeleteClaim("released")
	server.Kill()
	setCapacity(released, "30Mi")
	setCapacity(both, "30Mi")
	request(t, r, "both", "30Mi")
	r.Serve()
	awaitSize(t, r, both, "30Mi")
	assertEqual(t, "the warnings", r.Warnings(claimOf(both)), nil)
	r.AwaitEvent(released, "reason=CapacityRestored", "10Mi")
}

// Each write to the API server is refused in turn, so that the kill comes at just that step.
func TestResizeAndCancelSurviveAKillAtEachStep(t *testing.T) {
	r := install(t, "capacity=100Mi")
	server := r.Serve()
	pv := r.Bind("data", sized("10Mi"))
	killAt := func(resource, rule string, begin func()) {
		t.Helper()
		allow := refuse(t, r, pv, resource, rule)
		before := strings.Count(server.Log(), rule)
		begin()
		rig.Eventually(t, "the step to be refused", func() error { return expect(strings.Count(server.Log(), rule) > before, "it was not") })
		server.Kill()
		allow()
		server = r.Serve()
	}
	for i, step := range [][2]string{
		{"persistentvolumeclaims/status", "has(object.status.conditions)"},
		{"persistentvolumes", "object.spec.capacity != oldObject.spec.capacity"},
		{"persistentvolumeclaims/status", "object.status.capacity != oldObject.status.capacity"},
	} {
		size := fmt.Sprint(20+10*i, "Mi")
		killAt(step[0], step[1], func() { request(t, r, "data", size) })
		awaitSize(t, r, pv, size)
	}
	assertEqual(t, "the events of a PV edited by hand", r.Events(pv, "reason=CapacityRestored"), nil)

	for _, step := range [][2]string{
		{"persistentvolumeclaims/status", "!has(object.status.conditions)"},
		{"persistentvolumeclaims", "object.metadata.annotations != oldObject.metadata.annotations"},
	} {
		request(t, r, "data", "1Gi")
		awaitInfeasible(t, r, pv, "1Gi", "40Mi", "100Mi or less")
		killAt(step[0], step[1], func() { runPlaybook(t, r, "", "", "cancel-resize") })
		awaitCanceled(t, r, pv, "40Mi")
	}

	// Without the right, the capacity stays a byte short until the kill.
	request(t, r, "data", "1Gi")
	awaitInfeasible(t, r, pv, "1Gi", "40Mi", "100Mi or less")
	grant := revoke(t, r, "patch", "persistentvolumeclaims")
	runPlaybook(t, r, "", "", "cancel-resize")
	r.AwaitWarning(claimOf(pv), "cannot put the request back")
	server.Kill()
	assertContains(t, sizesOf(getClaim(t, r, "data")), "capacity 41943039")
	grant()
	r.Serve()
	awaitCanceled(t, r, pv, "40Mi")
}

func TestCancelThatTheClusterForbidsSaysSoAndLeavesTheTrueSize(t *testing.T) {
	r, _ := serve(t, "capacity=100Mi")
	pv := r.Bind("data", sized("10Mi"))
	request(t, r, "data", "1Gi")
	refuse(t, r, pv, "persistentvolumeclaims", "object.spec != oldObject.spec")
	runPlaybook(t, r, "", "", "cancel-resize")
	r.AwaitWarning(claimOf(pv), "Lowering a request needs Kubernetes 1.32")
	rig.Eventually(t, "the annotation to go", func() error {
		return expect(getClaim(t, r, "data").Annotations["nfs-provisioner.io/cancel-resize"] == "", "it is there")
	})
	awaitInfeasible(t, r, pv, "1Gi", "10Mi", "100Mi or less")
}
