package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// awaitShares waits until each claim is bound or has been told that there is no room at all.
func awaitShares(t *testing.T, r *rig.Release) (bound []string) {
	t.Helper()
	rig.Eventually(t, "each claim to be bound or refused", func() error {
		claims, err := r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).List(t.Context(), metav1.ListOptions{})
		rig.Check(t, err)
		events, err := r.Client.CoreV1().Events(r.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "type=Warning"})
		rig.Check(t, err)
		refused := map[string]bool{}
		for _, event := range events.Items {
			refused[event.InvolvedObject.Name] = refused[event.InvolvedObject.Name] || strings.Contains(event.Message, "has 0 left")
		}
		bound = nil
		for _, claim := range claims.Items {
			if claim.Status.Phase == corev1.ClaimBound {
				bound = append(bound, claim.Name)
			} else if !refused[claim.Name] && strings.Contains(claim.Name, "claim-") {
				return fmt.Errorf("%s is neither", claim.Name)
			}
		}
		return nil
	})
	return bound
}

func TestHundredClaimsForTheRoomOfTenBindTen(t *testing.T) {
	r := install(t, "capacity=100Mi")
	r.Serve(withRaceDetector)
	atOnce(t, 100, func(name string) error { _, err := r.TryClaim(name, sized("10Mi")); return err })
	bound := awaitShares(t, r)
	assertEqual(t, "the number of bound claims", len(bound), 10)
	assertOnlyThese(t, r, volumesOf(t, r)...)
	assertEqual(t, "the number of PVs", len(volumesOf(t, r)), 10)

	for _, name := range bound[:3] {
		trash(t, r, r.AwaitBound(name))
	}
	rig.Eventually(t, "three more to bind", func() error { return expect(countUnbound(t, r) <= 87, "they have not") })
	assertEqual(t, "the number of PVs", len(volumesOf(t, r)), 10)
}

func TestResizesAndClaimsAtOnceKeepToTheBound(t *testing.T) {
	r := install(t, "capacity=100Mi", "overcommitRatio=1.5")
	r.Serve(withRaceDetector)
	atOnce(t, 10, func(name string) error { _, err := r.TryClaim(name, sized("10Mi")); return err })
	assertEqual(t, "the number of bound claims", len(awaitShares(t, r)), 10)

	atOnce(t, 10, func(name string) error {
		if err := tryRequest(t, r, name, "20Mi"); err != nil {
			return err
		}
		_, err := r.TryClaim("new-"+name, sized("10Mi"))
		return err
	})
	awaitShares(t, r)
	for i := range 10 {
		rig.Eventually(t, "the resize to end or to be refused", func() error {
			sizes := sizesOf(getClaim(t, r, fmt.Sprint("claim-", i)))
			return expect(strings.Contains(sizes, "capacity 20Mi") || strings.Contains(sizes, "Infeasible"), "it has %s", sizes)
		})
	}
	var promised int64
	for _, pv := range volumesOf(t, r) {
		promised += pv.Spec.Capacity.Storage().Value()
	}
	assertEqual(t, "the PVs' capacities in Mi", promised>>20, 150)
}

func TestClaimWaitsWithTheFiguresUntilTheDiskOrTheRatioGrows(t *testing.T) {
	r := install(t)
	disk := rig.NewDisk(t, "xfs")
	r.Disk = disk.Dir
	server := r.Serve()
	first := r.Bind("first", sized("200Mi"))
	waiting := r.Claim("waiting", sized("100Mi"))
	assertContains(t, r.AwaitWarning(waiting, "needs 100Mi"), "56Mi left", "256Mi in all", "200Mi promised", "-overcommit-ratio", "persistence.size")
	assertNoVolume(t, r, waiting)
	request(t, r, "first", "400Mi")
	awaitInfeasible(t, r, first, "400Mi", "200Mi", "256Mi or less")

	disk.Grow(640 << 20)
	r.AwaitBound("waiting")
	awaitSize(t, r, first, "400Mi")
	assertEqual(t, "the pod's warnings", r.Events(r.ServerPod(), "reason=SharedDisk"), nil)

	r.AwaitWarning(r.Claim("home", sized("10Gi")), "overcommitRatio")
	server.Stop()
	r.Upgrade("overcommitRatio=20")
	r.Serve()
	r.AwaitBound("home")
}

func TestDirectoryOfALargerFileSystemGetsAWarning(t *testing.T) {
	r := install(t)
	r.Disk = rig.NewDisk(t, "xfs").Dir + "/local path"
	rig.Check(t, os.Mkdir(r.Disk, 0o755))
	server := r.Serve()
	assertContains(t, r.AwaitEvent(r.ServerPod(), "type=Warning,reason=SharedDisk", "256Mi"), "-capacity")
	server.Stop()

	r.Upgrade("capacity=20M")
	server = r.Serve()
	assertContains(t, r.AwaitWarning(r.Claim("large", sized("21M")), "20M in all"), "raise -capacity")
	if strings.Contains(server.Log(), "SharedDisk") {
		t.Fatal("the warning stays although -capacity is set")
	}
}
