package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// cancelKey returns the annotation as the claim spells it, or "".
func cancelKey(claim *corev1.PersistentVolumeClaim) string {
	for _, key := range slices.Sorted(maps.Keys(claim.Annotations)) {
		if strings.EqualFold(key, annotationCancelResize) {
			return key
		}
	}
	return ""
}

func (r *resize) cancelAsked() (key string, asked bool) {
	if key = cancelKey(r.claim); key == "" {
		return "", false
	}
	value := r.claim.Annotations[key]
	asked, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(value)))
	if err != nil {
		r.events.warn(claimSubject(claimOf(r.claim)), reasonResizeFailed,
			fmt.Sprintf(`the annotation %s is %.60q, so it is ignored. Set it to "true"`, annotationCancelResize, value))
	}
	return key, asked
}

// cancel puts the request back to the actual size. The annotation goes last, so that a start after
// a crash does the rest.
func (r *resize) cancel(ctx context.Context, key string) error {
	size := r.size()
	err := r.lowerRequest(ctx, size)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) && !lacksPermission(err) {
		// Trying again would not help, and the next pass mends the status.
		r.events.warn(claimSubject(claimOf(r.claim)), reasonResizeFailed, fmt.Sprintf("cannot put the request back to %s: %v. "+
			"Lowering a request needs Kubernetes 1.32, and no policy against it. The volume still works at %[1]s", size, err))
		return r.removeAnnotation(ctx, key)
	} else if err != nil {
		return writeFailure("cannot put the request back", err)
	}
	if err := r.markSettled(ctx, true); err != nil {
		return err
	}
	if err := r.removeAnnotation(ctx, key); err != nil {
		return err
	}
	r.events.inform(claimSubject(claimOf(r.claim)), reasonResizeCanceled, fmt.Sprintf("No resize is pending, and the volume has %s", size))
	return nil
}

// lowerRequest first takes a byte off the capacity, since Kubernetes lets a request fall only to above that.
func (r *resize) lowerRequest(ctx context.Context, size *resource.Quantity) error {
	if requestedBytes(r.claim) <= r.volume.Size {
		return nil
	}
	old := r.claim.Status
	lowered := resizeStatus{
		Capacity:   storageList(resource.NewQuantity(r.volume.Size-1, resource.BinarySI)),
		Conditions: old.Conditions, Allocated: old.AllocatedResources, Statuses: old.AllocatedResourceStatuses,
	}
	if err := r.patchClaim(ctx, claimPatch{Status: &lowered}, "status"); err != nil {
		return err
	}
	spec := corev1.PersistentVolumeClaimSpec{Resources: corev1.VolumeResourceRequirements{Requests: storageList(size)}}
	return r.patchClaim(ctx, claimPatch{Spec: &spec})
}

func (r *resize) removeAnnotation(ctx context.Context, key string) error {
	var patch claimPatch
	patch.Metadata.Annotations = map[string]*string{key: nil}
	if err := r.patchClaim(ctx, patch); err != nil {
		return writeFailure("cannot remove the annotation "+annotationCancelResize, err)
	}
	return nil
}
