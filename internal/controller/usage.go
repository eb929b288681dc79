package controller

import (
	"fmt"

	"nfs-provisioner.io/nfs-provisioner/internal/units"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const roomAdvice = "Delete files, or raise the claim's spec.resources.requests.storage"

// reportLevel leaves out the use, so that the text stays the same while the level does.
func (c *Controller) reportLevel(v volume.Volume, level volume.Level) {
	size := units.FormatSize(v.Size)
	switch level {
	case volume.LevelHigh:
		c.warnVolume(v.Name, v.Claim, reasonNearlyFull, fmt.Errorf("the volume has used 90%% of its %s, and writes fail once it is full. %s", size, roomAdvice))
	case volume.LevelFull:
		c.warnVolume(v.Name, v.Claim, reasonFull, fmt.Errorf("the volume has used all of its %s, so writes fail; reads and deletes work. %s", size, roomAdvice))
	case volume.LevelLow:
	}
}

func (o diskObserver) LevelChanged(v volume.Volume, from, to volume.Level) {
	if from == volume.LevelFull && o.claims.find(v.Claim) != nil {
		o.events.inform(claimSubject(v.Claim), reasonNoLongerFull, "The volume has room again")
	}
	o.reportLevel(v, to)
}

func (o diskObserver) LimitFailed(v volume.Volume, err error) {
	if v.Name == "" {
		o.events.warn(subject{}, reasonLimitFailed, err.Error())
	} else {
		o.warnVolume(v.Name, v.Claim, reasonLimitFailed, err)
	}
}

// ReportLimits tells how sizes are limited, and why.
func (c *Controller) ReportLimits(why string) { c.events.inform(subject{}, reasonSizeLimits, why) }

// ReportSharedDisk warns that the disk is a directory of a file system of that size.
func (c *Controller) ReportSharedDisk(bytes int64) {
	c.events.warn(subject{}, reasonSharedDisk, fmt.Sprintf("the disk is only a directory of a file system of %s, which others can fill, "+
		"yet all of that counts as room for volumes. Set -capacity (chart: capacity) to this server's share, or give it a disk of its own",
		units.FormatSize(bytes)))
}
