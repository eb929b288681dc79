package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nfs-provisioner.io/nfs-provisioner/internal/units"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// infeasiblePoll is how often a resize that does not fit looks for room. That needs no request.
const infeasiblePoll = 2 * time.Second

// resize is one pass over the sizes of a volume, its PV and its claim, if it has one.
//
// The record has the actual size, and only the claim's request raises it. The steps go in the order
// claim's mark, record, PV, claim's status, so a pass that begins after any of them does the rest.
// Each write is on condition that the object is as it was read, so a stale cache can do no harm.
type resize struct {
	*Controller
	volume volume.Volume
	pv     *corev1.PersistentVolume
	claim  *corev1.PersistentVolumeClaim
}

func (c *Controller) syncSizes(ctx context.Context, v volume.Volume, pv *corev1.PersistentVolume) error {
	r := resize{Controller: c, volume: v, pv: pv}
	if claim := c.claims.find(claimOfPV(pv)); claim != nil && claim.Spec.VolumeName == pv.Name && claim.Status.Phase == corev1.ClaimBound {
		r.claim = claim
	}
	err := r.run(ctx)
	if err != nil && !errors.Is(err, errStale) && ctx.Err() == nil {
		c.warnPV(pv, reasonResizeFailed, err)
	}
	return err
}

func (r *resize) run(ctx context.Context) error {
	if r.claim == nil {
		return r.syncPV(ctx)
	}
	if key, asked := r.cancelAsked(); asked {
		return errors.Join(r.cancel(ctx, key), r.syncPV(ctx))
	}
	if requestedBytes(r.claim) <= r.volume.Size && !isResizing(r.claim) {
		return errors.Join(r.syncPV(ctx), r.markSettled(ctx, false))
	}
	if err := r.grow(ctx); err != nil {
		return errors.Join(r.markFailed(ctx, err), r.syncPV(ctx))
	}
	if err := r.syncPV(ctx); err != nil {
		return err
	}
	if err := r.markSettled(ctx, false); err != nil {
		return err
	}
	r.events.inform(claimSubject(claimOf(r.claim)), reasonResized, "The volume now has "+r.size().String())
	return nil
}

func (r *resize) grow(ctx context.Context) error {
	size := requestedBytes(r.claim)
	if err := r.volumes.CheckGrow(r.volume.Name, size); err != nil {
		return err
	}
	if err := r.markInProgress(ctx); err != nil {
		return err
	}
	r.events.inform(claimSubject(claimOf(r.claim)), reasonResizing, "Growing the volume to "+units.FormatSize(size))
	_, err := r.volumes.Grow(ctx, r.volume.Name, size)
	if now, ok := r.volumes.Get(r.volume.Name); ok { // a failure may have come after the record
		r.volume = now
	}
	return err
}

// markFailed returns nil for a resize that only waits for room.
func (r *resize) markFailed(ctx context.Context, cause error) error {
	if errors.Is(cause, errStale) {
		return cause
	}
	if noRoom := new(volume.NoRoomError); !errors.As(cause, &noRoom) {
		// The cause may well be that the claim cannot be written.
		if isResizing(r.claim) {
			_ = r.markError(ctx, corev1.PersistentVolumeClaimControllerResizeInProgress, cause.Error())
		}
		return cause
	}
	message := fmt.Sprintf("%v, and the annotation %s=true puts the request back to that", cause, annotationCancelResize)
	if err := r.markError(ctx, corev1.PersistentVolumeClaimControllerResizeInfeasible, message); err != nil {
		return err
	}
	r.events.warn(claimSubject(claimOf(r.claim)), reasonResizeFailed, message)
	r.reviews.AddAfter(r.volume.Name, infeasiblePoll)
	return nil
}

// size returns the actual size, in the words of the user who asked for it, if they are still there.
func (r *resize) size() *resource.Quantity {
	spellings := []corev1.ResourceList{r.pv.Spec.Capacity}
	if r.claim != nil {
		spellings = append(spellings, r.claim.Spec.Resources.Requests, r.claim.Status.Capacity)
	}
	for _, list := range spellings {
		if storageBytes(list) == r.volume.Size {
			return new(list.Storage().DeepCopy())
		}
	}
	return quantityOf(r.volume.Size)
}

func quantityOf(bytes int64) *resource.Quantity {
	if short, err := resource.ParseQuantity(units.FormatSize(bytes)); err == nil && short.Value() == bytes {
		return &short
	}
	return resource.NewQuantity(bytes, resource.BinarySI)
}

// syncPV gives the PV the actual size. Any difference but that of a growth was made by hand.
func (r *resize) syncPV(ctx context.Context) error {
	shown := storageBytes(r.pv.Spec.Capacity)
	if shown == r.volume.Size {
		return nil
	}
	grown := r.claim != nil && isResizing(r.claim) &&
		(shown == storageBytes(r.claim.Status.Capacity) || shown == requestedBytes(r.claim))
	size := r.size()
	patch := fmt.Appendf(nil, `{"metadata": {"resourceVersion": %q}, "spec": {"capacity": {"storage": %q}}}`, r.pv.ResourceVersion, size)
	pv, err := r.client.CoreV1().PersistentVolumes().Patch(ctx, r.pv.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return writeFailure("cannot give the PV the volume's size", err)
	}
	r.pv = pv
	if !grown {
		message := fmt.Sprintf("the PV's capacity was changed by hand, which resizes nothing, so it is put back to the volume's size, %s. "+
			"To grow the volume, edit the claim's spec.resources.requests.storage. A volume never shrinks", size)
		r.events.warn(pvSubject(pv), reasonCapacityRestored, message)
		if r.claim != nil {
			r.events.warn(claimSubject(claimOf(r.claim)), reasonCapacityRestored, message)
		}
	}
	return nil
}

var errStale = errors.New("the object has changed since it was read")

func writeFailure(what string, err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errStale
	}
	return fmt.Errorf("%s: %w", what, apiFailure(err))
}
