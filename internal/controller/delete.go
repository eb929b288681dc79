package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	provisioning "sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"

	"nfs-provisioner.io/nfs-provisioner/internal/units"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	// libraryFinalizer keeps a PV until Delete has succeeded for it.
	libraryFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"

	// proofLife is how long a proof holds while the cache shows no change. After that it is made again.
	proofLife = time.Second
)

var errNothingToDelete = errors.New("the PV is gone, or no longer asks for its volume to be deleted")

// inUseError is a reason to keep a volume that its PV says to delete.
type inUseError struct{ reason string }

func (e *inUseError) Error() string { return e.reason }

// Delete moves a released PV's volume to the trash. The library calls it on the word of its cache alone.
//
// Data is removed only on proof, from the live API server, that the PV's policy is Delete, that
// the claim with the UID in its claimRef is gone, and that no other PV names the volume. Any
// doubt or error means no.
func (c *Controller) Delete(ctx context.Context, cached *corev1.PersistentVolume) error {
	err := c.reclaim(ctx, cached)
	if err == nil {
		return nil
	}
	c.reviews.Add(cached.Name) // which serves the volume again if it was unexported
	// The library knows its errors only unwrapped.
	var inUse *inUseError
	switch {
	case errors.Is(err, errNothingToDelete):
		return &provisioning.IgnoredError{Reason: err.Error()}
	case errors.As(err, &inUse):
		c.warnPV(cached, reasonVolumeKept, inUse)
		c.events.postWarning(pvSubject(cached), reasonVolumeKept, inUse.reason)
		return &provisioning.VolumeInUseError{Reason: inUse.reason}
	}
	c.warnPV(cached, reasonDeleteFailed, err)
	return err
}

func (c *Controller) reclaim(ctx context.Context, cached *corev1.PersistentVolume) error {
	if !c.volumes.Has(cached.Name) && cached.DeletionTimestamp != nil {
		// A repeat, which removes nothing and needs no proof.
		return c.volumes.Delete(ctx, cached.Name, func() error { return errNothingToDelete })
	}
	claim, err := c.proveUnused(ctx, cached)
	if err != nil {
		return err
	}
	proved := time.Now()
	v, known := c.volumes.Get(cached.Name)
	if v.Claim != claim {
		// The claim's namespace decides who may restore the volume.
		if err := c.volumes.Bind(cached.Name, claim); err != nil {
			return err
		}
	}
	err = c.volumes.Delete(ctx, cached.Name, func() error { return c.confirmUnused(ctx, cached, claim, proved) })
	if err != nil {
		return err
	}
	if retention := c.volumes.Retention(v); known && retention > 0 {
		c.events.inform(claimSubject(claim), reasonTrashed, fmt.Sprintf("The data stays in the trash for %s, or until the disk runs low. "+
			"A new claim in this namespace gets it back with the annotation %s: %s", units.FormatDuration(retention), annotationRestoreFrom, v.Name))
	}
	c.retryClaims.raise()
	return nil
}

// isDue reports whether a PV asks for its volume to be deleted.
func isDue(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// proveUnused returns the claim that is gone.
func (c *Controller) proveUnused(ctx context.Context, cached *corev1.PersistentVolume) (volume.Claim, error) {
	pv, err := c.livePV(ctx, cached.Name)
	switch {
	case err != nil:
		return volume.Claim{}, unproven(err)
	case pv == nil || pv.UID != cached.UID || !c.owns(pv) || !isDue(pv):
		return volume.Claim{}, errNothingToDelete
	case !c.isPVOfVolume(pv):
		return volume.Claim{}, &inUseError{"the data is kept, because this PV was not made by the server; set its reclaim policy to Retain, and delete it"}
	}
	if err := c.proveClaimGone(ctx, pv); err != nil {
		return volume.Claim{}, err
	}
	if err := checkSoleUser(pv.Name, c.pvs.users(pv.Name)); err != nil {
		return volume.Claim{}, err
	}
	users, err := c.liveUsers(ctx, pv)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return volume.Claim{}, errNothingToDelete // the change brings the PV back to the library's queue
	} else if err != nil {
		return volume.Claim{}, unproven(apiFailure(err))
	}
	return claimOfPV(pv), checkSoleUser(pv.Name, users)
}

func unproven(err error) error {
	return fmt.Errorf("the volume is kept until the API server confirms that nothing uses it: %w", err)
}

// confirmUnused honours a change that came while the volume was being unexported.
func (c *Controller) confirmUnused(ctx context.Context, cached *corev1.PersistentVolume, claim volume.Claim, proved time.Time) error {
	if time.Since(proved) > proofLife {
		if _, err := c.proveUnused(ctx, cached); err != nil {
			return err
		}
	}
	if pv := c.pvs.find(cached.Name); pv == nil || pv.UID != cached.UID || !isDue(pv) || claimOfPV(pv) != claim {
		return errNothingToDelete
	}
	return checkSoleUser(cached.Name, c.pvs.users(cached.Name))
}

func (c *Controller) proveClaimGone(ctx context.Context, pv *corev1.PersistentVolume) error {
	claim := claimOfPV(pv)
	if claim.UID == "" || claim.Name == "" {
		return errNothingToDelete // someone has offered the PV to a new claim
	}
	live, err := c.liveClaim(ctx, claim.Namespace, claim.Name)
	switch {
	case err != nil:
		return unproven(err)
	case live == nil || string(live.UID) != claim.UID:
		return nil
	case live.Spec.VolumeName != "" && live.Spec.VolumeName != pv.Name:
		return &inUseError{fmt.Sprintf("the data of %s is kept until its claim %s/%s is deleted, although that is bound to another PV",
			pv.Name, claim.Namespace, claim.Name)}
	}
	return &inUseError{fmt.Sprintf("the data is kept, because the PV is marked Released although its claim %s/%s exists; "+
		"Kubernetes will bind them again", claim.Namespace, claim.Name)}
}

func checkSoleUser(name string, users []string) error {
	others := slices.DeleteFunc(users, func(user string) bool { return user == name })
	if len(others) == 0 {
		return nil
	}
	return &inUseError{fmt.Sprintf("the data is kept while PV %s mounts it too, and is deleted after that; "+
		"to keep it for good, set this PV's reclaim policy to Retain", slices.Min(others))}
}

// liveUsers returns the PVs that mount pv's volume, as of a moment after the call began.
//
// Listing would make each delete cost as much as there are PVs. So, where our finalizer keeps the
// PV in place, we mark it deleted, on condition that it has not changed since it was checked.
// Changes reach the cache in order: once it shows that mark, it shows every earlier PV.
func (c *Controller) liveUsers(ctx context.Context, pv *corev1.PersistentVolume) ([]string, error) {
	if pv.DeletionTimestamp != nil || !slices.Contains(pv.Finalizers, libraryFinalizer) {
		return listPVs(ctx, c.client, func(other *corev1.PersistentVolume) bool { return slices.Contains(pathElements(other), pv.Name) })
	}
	if err := c.deleteUnchanged(ctx, pv); err != nil {
		return nil, err
	}
	// A PV that has left the cache fails the confirmation.
	err := c.pvs.await(ctx, pv.Name, func(cached *corev1.PersistentVolume) bool { return cached == nil || cached.DeletionTimestamp != nil })
	return c.pvs.users(pv.Name), err
}
