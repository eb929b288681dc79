package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	// orphanPause lets a volume that is about to be restored go unreported.
	orphanPause = time.Second
	// orphansNamed keeps the pod's other events in sight.
	orphansNamed = 20
)

// reviewWithoutPV keeps, serves and reports a volume that has no PV. Absence proves nothing.
func (c *Controller) reviewWithoutPV(ctx context.Context, v volume.Volume) error {
	if err := c.classify(ctx, v); err != nil {
		c.warnVolume(v.Name, v.Claim, reasonUpdateFailed, err)
		return errors.Join(err, c.serve(ctx, v))
	}
	if now, _ := c.volumes.Get(v.Name); now.State != v.State {
		v = now
		c.retryClaims.raise()
	}
	if v.State == volume.StateCreating || !c.volumes.Has(v.Name) {
		return nil
	}
	c.reportOrphan(v)
	return c.serve(ctx, v)
}

// classify ends an unfinished create that is no longer wanted, and records what counts as retained.
func (c *Controller) classify(ctx context.Context, v volume.Volume) error {
	deleted, seen := c.sightings.get(v.Name)
	switch {
	case deleted != nil:
		err := c.volumes.Retain(v.Name, cmp.Or(claimOfPV(deleted), v.Claim))
		if err == nil {
			c.sightings.clear(v.Name, deleted)
		}
		return err
	case seen:
		return nil // the news of how the PV went is on its way
	case v.State == volume.StateCreating:
		return c.abandonIfUnwanted(ctx, v)
	case v.State == volume.StateRetained:
		return c.volumes.Retain(v.Name, cmp.Or(c.pvs.claimOfSoleUser(v.Name), v.Claim))
	case latest(c.volumes.OfClaim(v.Claim.Namespace, v.Claim.Name)).Claimed.After(v.Claimed):
		return c.volumes.Retain(v.Name, v.Claim) // only a claim's latest volume is its own
	}
	return nil
}

func latest(volumes []volume.Volume) (last volume.Volume) {
	for _, v := range volumes {
		if !v.Claimed.Before(last.Claimed) {
			last = v
		}
	}
	return last
}

func (c *Controller) abandonIfUnwanted(ctx context.Context, v volume.Volume) error {
	if cached := c.claims.find(v.Claim); cached != nil && c.isWaiting(cached) {
		return nil
	}
	defer c.lockPublishing(v.Name)()
	if pv, err := c.livePV(ctx, v.Name); err != nil || pv != nil {
		return err
	}
	claim, err := c.liveClaim(ctx, v.Claim.Namespace, v.Claim.Name)
	switch alive := claim != nil && string(claim.UID) == v.Claim.UID; {
	case err != nil || alive && c.isWaiting(claim):
		return err
	case alive && claim.Spec.VolumeName == v.Name || len(c.pvs.users(v.Name)) > 0:
		return c.volumes.Bind(v.Name, v.Claim) // it was handed out after all
	}
	return c.volumes.Abandon(ctx, v.Name)
}

func (c *Controller) reportOrphan(v volume.Volume) {
	if _, seen := c.sightings.get(v.Name); seen || len(c.pvs.users(v.Name)) > 0 {
		c.orphans.remove(v.Name)
		return
	}
	advice := fmt.Sprintf("It is retained: a new claim in that namespace gets it with the annotation %s: %s", annotationRestoreFrom, v.Name)
	if v.State != volume.StateRetained {
		advice = "It is unclaimed: the next claim of that namespace and name gets it back"
	}
	message := fmt.Sprintf("%s has no PV. Its data is kept and served. %s", describe(v.Name, v.Claim), advice)
	if c.claims.find(v.Claim) != nil {
		c.events.warn(claimSubject(v.Claim), reasonWithoutPV, message+", once this claim is deleted")
	}
	c.orphans.add(v.Name, message)
}

// orphans reports the volumes that have no PV on the server's pod.
type orphans struct {
	changed signal

	mu       sync.Mutex
	messages map[string]string
}

func newOrphans() *orphans { return &orphans{changed: newSignal(), messages: map[string]string{}} }

func (o *orphans) add(name, message string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.messages[name] != message {
		klog.InfoS("Keeping a volume without a PV", "message", message)
	}
	o.messages[name] = message
	o.changed.raise()
}

func (o *orphans) remove(name string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.messages, name)
}

func (o *orphans) count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.messages)
}

func (o *orphans) run(ctx context.Context, events *reporter) {
	for o.changed.wait(ctx, 0) && pause(ctx, orphanPause) {
		o.mu.Lock()
		messages := slices.Sorted(maps.Values(o.messages))
		o.mu.Unlock()
		if more := len(messages) - orphansNamed; more > 0 {
			messages = append(messages[:orphansNamed], fmt.Sprintf("%d more volumes have no PV. They are kept and served, and the log names them", more))
		}
		for _, message := range messages {
			events.postWarning(subject{}, reasonWithoutPV, message)
		}
	}
}
