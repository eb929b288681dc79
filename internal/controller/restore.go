package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const undecidedRetry = 200 * time.Millisecond

var (
	errClaimGone = errors.New("the claim is gone")
	errUndecided = errors.New("it is not yet known what became of an earlier claim's volume")
)

// findSource returns the volume whose data a new claim is to get, or "" for an empty volume. It
// goes by the caches; freeSource has the last word.
func (c *Controller) findSource(claim volume.Claim, asked string) (string, error) {
	var source volume.Volume
	var err error
	if asked != "" {
		source, err = c.findAsked(claim, asked)
	} else {
		source, err = c.findUnclaimed(claim)
	}
	if err != nil || source.Name == "" {
		return "", err
	}
	if c.claims.find(source.Claim) != nil {
		return "", stillClaimed(source)
	}
	for _, name := range slices.Sorted(slices.Values(c.pvs.users(source.Name))) {
		if pv := c.pvs.find(name); pv != nil && (name != source.Name || !c.isLetGo(pv)) {
			return "", stillMounted(source, name)
		}
	}
	return source.Name, nil
}

// findAsked says the same of another namespace's volume as of none.
func (c *Controller) findAsked(claim volume.Claim, asked string) (volume.Volume, error) {
	v, ok := c.volumes.Get(asked)
	if !ok {
		v, ok = c.volumes.Successor(asked)
	}
	switch {
	case !ok || v.Claim.Namespace != claim.Namespace:
		return volume.Volume{}, fmt.Errorf("cannot restore %.80q: this server has no trashed or retained volume of that name from namespace %s. "+
			"It may have been purged, and a volume is restored only in its own namespace. %sCorrect the annotation %s, or remove it to get an empty volume",
			asked, claim.Namespace, c.suggestSource(claim), annotationRestoreFrom)
	case v.Name != asked && v.Claim.Name != claim.Name:
		// A claim that is applied again with its old annotation finds its data, and no other does.
		return volume.Volume{}, fmt.Errorf("cannot restore %s: it has been restored already, and is now %s. Correct the annotation %s",
			asked, describe(v.Name, v.Claim), annotationRestoreFrom)
	}
	return v, nil
}

func (c *Controller) suggestSource(claim volume.Claim) string {
	if v := latest(append(c.volumes.TrashedOfClaim(claim.Namespace, claim.Name), c.volumes.OfClaim(claim.Namespace, claim.Name)...)); v.Name != "" {
		return fmt.Sprintf("The last volume of a claim with this name is %s. ", v.Name)
	}
	return ""
}

// findUnclaimed returns the claim name's latest volume, if its PV vanished unseen.
func (c *Controller) findUnclaimed(claim volume.Claim) (volume.Volume, error) {
	v := latest(c.volumes.OfClaim(claim.Namespace, claim.Name))
	if v.Name == "" || c.pvs.find(v.Name) != nil {
		return volume.Volume{}, nil
	}
	// In this order, because a sighting is cleared only after the record has it.
	deleted, seen := c.sightings.get(v.Name)
	switch v, _ = c.volumes.Get(v.Name); {
	case deleted != nil || v.State != volume.StateReady && v.State != volume.StateCreating:
		return volume.Volume{}, nil
	case seen || v.State == volume.StateCreating:
		c.reviews.Add(v.Name)
		time.AfterFunc(undecidedRetry, c.retryClaims.raise)
		return volume.Volume{}, errUndecided
	}
	return v, nil
}

// isLetGo reports whether a PV only holds on to the data of a claim that is gone.
func (c *Controller) isLetGo(pv *corev1.PersistentVolume) bool {
	return c.isPVOfVolume(pv) && pv.Status.Phase == corev1.VolumeReleased && claimOfPV(pv) != volume.Claim{} &&
		pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
}

// freeSource has the API server confirm that claim exists and that the source has no user. It
// deletes the source's Released PV, which would be left pointing at nothing.
func (c *Controller) freeSource(ctx context.Context, claim volume.Claim, name string) error {
	source, _ := c.volumes.Get(name)
	pv, err := c.livePV(ctx, name)
	if err != nil {
		return err
	}
	if pv != nil {
		if source.Claim = claimOfPV(pv); !c.isLetGo(pv) || source.Claim.Namespace != claim.Namespace {
			return stillMounted(source, name)
		}
	}
	if alive, err := c.isAlive(ctx, claim); err != nil || !alive {
		return cmp.Or(err, errClaimGone)
	}
	if alive, err := c.isAlive(ctx, source.Claim); err != nil || alive {
		return cmp.Or(err, stillClaimed(source))
	}
	if pv == nil {
		return nil
	}
	if err := c.deleteUnchanged(ctx, pv); err != nil {
		return fmt.Errorf("cannot delete the Released PV %s, whose data is to be restored: %w", name, apiFailure(err))
	}
	if c.pvs.await(ctx, name, func(cached *corev1.PersistentVolume) bool { return cached == nil }) != nil {
		return fmt.Errorf("cannot restore %s until its PV is gone. Look at the PV's finalizers", name)
	}
	return nil
}

func (c *Controller) isAlive(ctx context.Context, claim volume.Claim) (bool, error) {
	live, err := c.liveClaim(ctx, claim.Namespace, claim.Name)
	return live != nil && string(live.UID) == claim.UID, err
}

func stillClaimed(source volume.Volume) error {
	return fmt.Errorf("cannot restore %s: that claim still exists. Delete it, and this claim binds by itself", describe(source.Name, source.Claim))
}

func stillMounted(source volume.Volume, pv string) error {
	return fmt.Errorf("cannot restore %s: PV %s still names it. Once that PV is gone, this claim binds by itself", source.Name, pv)
}
