package integration

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

var (
	burstClaims = flag.Int("claims", 300, "how many claims the burst has")
	burstRace   = flag.Bool("race-detector", true, "run the burst's server under the race detector")
)

const burstClients = 64

func atOnce(t *testing.T, count int, do func(name string) error) {
	t.Helper()
	errs := make([]error, burstClients)
	var wg sync.WaitGroup
	for client := range burstClients {
		wg.Go(func() {
			for i := client; i < count && errs[client] == nil; i += burstClients {
				errs[client] = do(fmt.Sprint("claim-", i))
			}
		})
	}
	wg.Wait()
	rig.Check(t, errors.Join(errs...))
}

func countUnbound(t *testing.T, r *rig.Release) (count int) {
	t.Helper()
	list, err := r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).List(t.Context(), metav1.ListOptions{})
	rig.Check(t, err)
	for _, claim := range list.Items {
		if strings.HasPrefix(claim.Name, "claim-") && claim.Status.Phase != corev1.ClaimBound {
			count++
		}
	}
	return count
}

func TestBurstOfClaimsAllBindAndAllGo(t *testing.T) {
	r := installAlone(t, noTrash, overcommit)
	server := r.Serve(func(c *rig.Container) { c.Race = *burstRace })

	began := time.Now()
	atOnce(t, *burstClaims, func(name string) error { _, err := r.TryClaim(name); return err })
	rig.CountDown(t, "the claims to bind", func() int { return countUnbound(t, r) })
	t.Logf("%d claims were bound after %s", *burstClaims, time.Since(began).Round(time.Second))
	pvs := volumesOf(t, r)
	assertEqual(t, "the number of PVs", len(pvs), *burstClaims)
	assertOnlyThese(t, r, pvs...)
	assertEqual(t, "the number of deletes", strings.Count(server.Log(), "Purged a deleted volume"), 0)

	began = time.Now()
	atOnce(t, *burstClaims, func(name string) error {
		return r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Delete(t.Context(), name, metav1.DeleteOptions{})
	})
	rig.CountDown(t, "the PVs to go", func() int { return len(volumesOf(t, r)) })
	t.Logf("their PVs were gone after %s", time.Since(began).Round(time.Second))
	assertOnlyThese(t, r)
	for _, pv := range pvs {
		assertUnexported(t, r, pv.Name)
	}
	awaitMetric(t, server, "nfs_provisioner_volumes 0")
	awaitMetric(t, server, "nfs_provisioner_ganesha_restarts_total 0")
	assertEqual(t, "the warnings on the pod", r.Warnings(r.ServerPod()), nil)
}
