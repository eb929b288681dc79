package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	provisioning "sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"
)

const (
	// libraryFinalizer keeps a PV until Delete has succeeded for it.
	libraryFinalizer = "external-provisioner.volume.kubernetes.io/finalizer"

	cachePollInterval = 2 * time.Millisecond
	cacheTimeout      = 30 * time.Second
	listPageSize      = 500
)

var errNothingToDelete = errors.New("the PV is gone, or no longer asks for its volume to be deleted")

// inUseError is a reason to keep a volume that its PV says to delete.
type inUseError struct{ reason string }

func (e *inUseError) Error() string { return e.reason }

// Delete removes a released PV's volume. The library calls it on the word of its cache alone.
//
// Data is removed only on proof, from the live API server, that the PV's policy is Delete, that
// the claim with the UID in its claimRef is gone, and that no other PV names the volume. Any
// doubt or error means no.
func (c *Controller) Delete(ctx context.Context, cached *corev1.PersistentVolume) error {
	if !c.volumes.Has(cached.Name) && cached.DeletionTimestamp != nil {
		return c.volumes.CheckGone(cached.Name) // a repeat, which removes nothing and needs no proof
	}
	err := c.proveUnused(ctx, cached)
	// The library knows its errors only unwrapped.
	var inUse *inUseError
	switch {
	case errors.Is(err, errNothingToDelete):
		return &provisioning.IgnoredError{Reason: err.Error()}
	case errors.As(err, &inUse):
		c.events.Event(cached, corev1.EventTypeWarning, reasonVolumeKept, inUse.reason)
		return &provisioning.VolumeInUseError{Reason: inUse.reason}
	case err != nil:
		return fmt.Errorf("the volume is kept until the API server confirms that nothing uses it: %w", err)
	}
	if err := c.volumes.Delete(ctx, cached.Name); err != nil {
		return err
	}
	c.retryClaims.raise()
	return nil
}

func (c *Controller) proveUnused(ctx context.Context, cached *corev1.PersistentVolume) error {
	pv, err := c.client.CoreV1().PersistentVolumes().Get(ctx, cached.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errNothingToDelete
	} else if err != nil {
		return err
	}
	if pv.UID != cached.UID || !c.owns(pv) || pv.Status.Phase != corev1.VolumeReleased ||
		pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return errNothingToDelete
	}
	// A PV that was copied by hand carries our annotations under another name.
	if !slices.Contains(pathElements(pv), pv.Name) {
		return &inUseError{"the data is kept, because this PV was not made by the server; set its reclaim policy to Retain, and delete it"}
	}
	if err := c.proveClaimGone(ctx, pv.Spec.ClaimRef); err != nil {
		return err
	}
	if err := checkSoleUser(pv.Name, c.pvs.users(pv.Name)); err != nil {
		return err
	}
	users, err := c.liveUsers(ctx, pv)
	if err != nil {
		return err
	}
	return checkSoleUser(pv.Name, users)
}

func (c *Controller) proveClaimGone(ctx context.Context, ref *corev1.ObjectReference) error {
	if ref == nil || ref.UID == "" {
		return errNothingToDelete // someone has offered the PV to a new claim
	}
	claim, err := c.client.CoreV1().PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return err
	case claim.UID == ref.UID:
		return &inUseError{fmt.Sprintf("the data is kept, because the PV is marked Released although its claim %s/%s exists; "+
			"Kubernetes will bind them again", ref.Namespace, ref.Name)}
	}
	return nil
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
		return c.listUsers(ctx, pv.Name)
	}
	unchanged := metav1.Preconditions{UID: &pv.UID, ResourceVersion: &pv.ResourceVersion}
	err := c.client.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{Preconditions: &unchanged})
	if apierrors.IsConflict(err) {
		return nil, errNothingToDelete // the change brings the PV back to the library's queue
	} else if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, cachePollInterval, cacheTimeout, true, func(context.Context) (bool, error) {
		seen, err := c.pvs.Get(pv.Name)
		return err == nil && seen.DeletionTimestamp != nil, err
	})
	return c.pvs.users(pv.Name), err
}

func (c *Controller) listUsers(ctx context.Context, volumeName string) ([]string, error) {
	var users []string
	for page := (metav1.ListOptions{Limit: listPageSize}); ; {
		list, err := c.client.CoreV1().PersistentVolumes().List(ctx, page)
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if pv := &list.Items[i]; slices.Contains(pathElements(pv), volumeName) {
				users = append(users, pv.Name)
			}
		}
		if page.Continue = list.Continue; page.Continue == "" {
			return users, nil
		}
	}
}
