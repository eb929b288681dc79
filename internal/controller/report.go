package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// warnVolume puts a warning where users look: on the claim, else on the PV, else on the server's pod.
func (c *Controller) warnVolume(name string, claim volume.Claim, reason string, err error) {
	if c.claims.find(claim) != nil {
		c.events.warn(claimSubject(claim), reason, err.Error())
	} else if pv := c.pvs.find(name); pv != nil {
		c.events.warn(pvSubject(pv), reason, err.Error())
	} else {
		c.events.warn(subject{}, reason, fmt.Sprintf("%s: %v", describe(name, claim), err))
	}
}

func (c *Controller) warnPV(pv *corev1.PersistentVolume, reason string, err error) {
	c.warnVolume(pv.Name, claimOfPV(pv), reason, err)
}

func describe(name string, claim volume.Claim) string {
	if claim.Name == "" {
		return "volume " + name
	}
	return fmt.Sprintf("volume %s of claim %s/%s", name, claim.Namespace, claim.Name)
}

// onWatchError names a missing permission, without which no claim would get as far as an event.
func (c *Controller) onWatchError(ctx context.Context, reflector *cache.Reflector, err error) {
	cache.DefaultWatchErrorHandler(ctx, reflector, err)
	if !lacksPermission(err) {
		return
	}
	message := apiFailure(err).Error()
	c.events.warn(subject{}, reasonPermissionMissing, message)
	for _, claim := range c.claims.waiting() {
		c.events.warn(claimSubject(claimOf(claim)), reasonProvisioningFailed, message)
	}
}

// ReportNFSFailure tells of a failure for which NFS is restarted.
func (c *Controller) ReportNFSFailure(err error) {
	c.events.postWarning(subject{}, reasonNFSRestarted, fmt.Sprintf("%v. The server restarts it; clients with hard mounts wait and go on", err))
}

// diskObserver hears from the volumes' background work.
type diskObserver struct{ *Controller }

func (o diskObserver) DirectoryChanged(name string) { o.reviews.Add(name) }

func (o diskObserver) RoomMade() { o.retryClaims.raise() }

func (o diskObserver) PurgedEarly(v volume.Volume) {
	o.events.warn(subject{}, reasonPurgedEarly, fmt.Sprintf("The deleted %s was purged before its time, because the disk has less than -min-free left. "+
		"Grow the disk (chart: persistence.size) to keep deleted volumes longer", describe(v.Name, v.Claim)))
}

func (o diskObserver) PurgeFailed(err error) {
	o.events.warn(subject{}, reasonPurgeFailed, err.Error())
}
