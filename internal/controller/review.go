package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// runReviews begins once the caches are full, since a volume would else seem to have no PV.
func (c *Controller) runReviews(ctx context.Context) {
	go wait.UntilWithContext(ctx, func(context.Context) {
		for _, name := range c.volumes.Names() {
			c.reviews.Add(name)
		}
	}, resyncPeriod)
	work(ctx, c.reviews, workers, c.review)
}

// review brings the volume and the PV of one name into step. It removes no data.
func (c *Controller) review(ctx context.Context, name string) error {
	pv := c.pvs.find(name)
	v, _ := c.volumes.Get(name)
	served := c.volumes.Has(name)
	if pv == nil && served {
		return c.reviewWithoutPV(ctx, v)
	}
	c.orphans.remove(name)
	switch {
	case pv == nil:
		return c.reviewRemains(ctx, name, v)
	case !c.isPVOfVolume(pv):
		c.reportOtherDisk(pv)
		return c.serve(ctx, v)
	case !served:
		return c.recover(ctx, pv)
	}
	return c.follow(ctx, v, pv)
}

func (c *Controller) serve(ctx context.Context, v volume.Volume) error {
	err := c.volumes.Serve(ctx, v.Name)
	if errors.Is(err, volume.ErrNotLimited) {
		c.warnVolume(v.Name, v.Claim, reasonLimitFailed, err)
	} else if err != nil {
		c.warnVolume(v.Name, v.Claim, reasonVolumeUnavailable, err)
	}
	return err
}

// follow gives the record the PV's claim, and the PV the record's export id and size.
func (c *Controller) follow(ctx context.Context, v volume.Volume, pv *corev1.PersistentVolume) error {
	v.Claim = cmp.Or(claimOfPV(pv), v.Claim)
	serveErr := c.serve(ctx, v)
	err := c.volumes.Bind(v.Name, v.Claim)
	if id := strconv.Itoa(int(v.ExportID)); err == nil && pv.Annotations[annotationExportID] != id {
		patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: %q}}}`, pv.UID, annotationExportID, id)
		if _, err = c.client.CoreV1().PersistentVolumes().Patch(ctx, pv.Name, types.MergePatchType, patch, metav1.PatchOptions{}); apierrors.IsNotFound(err) {
			err = nil
		}
		err = apiFailure(err)
	}
	if err != nil {
		c.warnPV(pv, reasonUpdateFailed, err)
	}
	err = errors.Join(serveErr, err, c.syncSizes(ctx, v, pv))
	if now, ok := c.volumes.Get(v.Name); ok {
		c.reportLevel(now, c.volumes.Level(now)) // again, before the event expires
	}
	return err
}

// recover serves a PV whose volume has a damaged record, or is in the trash although the PV does not ask for that.
func (c *Controller) recover(ctx context.Context, cached *corev1.PersistentVolume) error {
	damage := c.volumes.Damage(cached.Name)
	if isDue(cached) && damage == nil {
		return nil
	}
	pv, err := c.livePV(ctx, cached.Name)
	if err != nil || pv == nil || !c.isPVOfVolume(pv) || isDue(pv) && damage == nil {
		return err
	}
	return c.recoverFrom(ctx, pv)
}

func (c *Controller) recoverFrom(ctx context.Context, pv *corev1.PersistentVolume) error {
	damage := c.volumes.Damage(pv.Name)
	old, _ := c.volumes.Get(pv.Name)
	v, err := volumeOfPV(pv)
	if err == nil {
		v.Claim = cmp.Or(v.Claim, old.Claim)
		err = c.volumes.Recover(ctx, v)
	}
	if err != nil {
		c.warnPV(pv, reasonVolumeUnavailable, err)
		return err
	}
	news := errors.New("the volume had no record. One was made from the PV, and the data is served again")
	if damage != nil {
		news = fmt.Errorf("%w. It was made again from the PV, and the data is served again", damage)
	} else if old.State == volume.StateTrashed {
		news = errors.New("the volume was in the trash, but its PV is back or now says Retain, so it is served again")
	}
	c.warnPV(pv, reasonVolumeRecovered, news)
	c.reviews.Add(pv.Name) // which exports it
	return nil
}

// reviewRemains is for a name with neither a PV nor a served volume.
func (c *Controller) reviewRemains(ctx context.Context, name string, v volume.Volume) error {
	deleted, _ := c.sightings.get(name)
	if deleted != nil && v.State == volume.StateTrashed && deleted.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return c.recoverFrom(ctx, deleted) // Retain came in the PV's last moment
	}
	if deleted != nil {
		c.sightings.clear(name, deleted)
	}
	if damage := c.volumes.Damage(name); damage != nil {
		c.events.warn(subject{}, reasonVolumeUnavailable, fmt.Sprintf("volume %s: %v, and there is no PV to make it again from. "+
			"The data is kept but not served. Mend the record and restart the server, or copy the data out and remove it", name, damage))
	}
	return nil
}

// reportOtherDisk tells a claim that it cannot have its data from this server. The PV is left alone.
func (c *Controller) reportOtherDisk(pv *corev1.PersistentVolume) {
	disk, claim := pv.Annotations[annotationDiskID], claimOfPV(pv)
	if disk != "" && disk != c.diskID && namesServer(pv, c.address.opts.Choice) && c.claims.find(claim) != nil {
		c.events.warn(claimSubject(claim), reasonVolumeUnavailable, fmt.Sprintf("the volume is on disk %.40q, but the server now has disk %q. "+
			"Give the server that disk back. If it is gone for good, delete this claim and its PV", disk, c.diskID))
	}
}
