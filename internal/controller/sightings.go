package controller

import (
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// sightings tells a PV that was deleted before our eyes from one that vanished unseen. The cache
// cannot: it lacks both, and it does so a moment before its handlers hear how.
type sightings struct {
	mu sync.Mutex
	// pvs has nil for a PV that is there, and the last state of one that was deleted.
	pvs map[string]*corev1.PersistentVolume
}

func (s *sightings) set(name string, deleted *corev1.PersistentVolume) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pvs == nil {
		s.pvs = map[string]*corev1.PersistentVolume{}
	}
	s.pvs[name] = deleted
}

func (s *sightings) get(name string) (deleted *corev1.PersistentVolume, seen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	deleted, seen = s.pvs[name]
	return deleted, seen
}

// clear forgets a PV, unless there is news of it.
func (s *sightings) clear(name string, deleted *corev1.PersistentVolume) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pvs[name] == deleted {
		delete(s.pvs, name)
	}
}

// onPVChange queues a review of each volume that a PV bears on.
func (c *Controller) onPVChange() cache.ResourceEventHandler {
	changed := func(obj any) {
		if pv, ok := obj.(*corev1.PersistentVolume); ok {
			if c.isPVOfVolume(pv) {
				c.sightings.set(pv.Name, nil)
			}
			c.reviewFor(pv, pv.Status.Phase == corev1.VolumeReleased)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, obj any) { changed(obj) },
		DeleteFunc: func(obj any) {
			if pv, seen := lastState[*corev1.PersistentVolume](obj); pv != nil {
				if seen && c.isPVOfVolume(pv) {
					c.sightings.set(pv.Name, pv)
				} else {
					c.sightings.clear(pv.Name, nil)
				}
				c.reviewFor(pv, true)
			}
		},
	}
}

func (c *Controller) reviewFor(pv *corev1.PersistentVolume, freesVolume bool) {
	if c.isPVOfVolume(pv) || namesServer(pv, c.address.opts.Choice) {
		c.reviews.Add(pv.Name)
	}
	for _, name := range pathElements(pv) {
		if _, known := c.volumes.Get(name); known {
			c.reviews.Add(name)
			if freesVolume {
				c.retryClaims.raise()
			}
		}
	}
}

// onClaimChange queues a review of a volume whose claim may want another size, or has gone, or
// has gone elsewhere while the volume was being made.
func (c *Controller) onClaimChange() cache.ResourceEventHandler {
	changed := func(obj any) {
		if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok && !c.isWaiting(claim) {
			if c.volumes.Has(claim.Spec.VolumeName) {
				c.reviews.Add(claim.Spec.VolumeName)
			}
			if v, _ := c.volumes.Get(volumeName(claim)); v.State == volume.StateCreating {
				c.reviews.Add(v.Name)
			}
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, obj any) { changed(obj) },
		DeleteFunc: func(obj any) {
			if claim, _ := lastState[*corev1.PersistentVolumeClaim](obj); claim != nil {
				for _, v := range c.volumes.OfClaim(claim.Namespace, claim.Name) {
					c.reviews.Add(v.Name)
					c.retryClaims.raise()
				}
			}
		},
	}
}

// lastState returns a deleted object, and whether the watch saw it go.
func lastState[T any](obj any) (object T, seen bool) {
	tombstone, missed := obj.(cache.DeletedFinalStateUnknown)
	if missed {
		obj = tombstone.Obj
	}
	object, _ = obj.(T)
	return object, !missed
}
