// Package controller turns claims, PVs and Services into calls on volume and address, and
// reports back with events.
package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/keymutex"
	provisioning "sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	workers = 16
	// retryPause bounds the work of looking at all waiting claims while volumes come and go.
	retryPause = 100 * time.Millisecond
	// publishingLocks is so many that two volumes seldom share one.
	publishingLocks = 4096
)

// Options configures a Controller.
type Options struct {
	Client      kubernetes.Interface
	Provisioner string
	Volumes     *volume.Manager
	DiskID      string
	Address     AddressOptions
}

// AddressOptions says what goes into a PV's server field, and how that is checked.
type AddressOptions struct {
	Choice   address.Choice
	Policy   address.Policy
	Resolver address.Resolver
	History  *address.History
	// Timeout is how long AwaitAddress waits for the check to pass.
	Timeout time.Duration
	// KeepOld holds past Service IPs with extra Services.
	KeepOld bool
	// PodNamespace and PodName find the server's own pod, if it has one.
	PodNamespace, PodName string
	// LocalHosts are addresses that are known to lead to this process.
	LocalHosts []address.Host
}

// Controller provisions, resizes and deletes the volumes of one server.
type Controller struct {
	client      kubernetes.Interface
	provisioner string
	volumes     *volume.Manager
	diskID      string
	serverName  string

	events    *reporter
	informers informers.SharedInformerFactory
	claims    *claimInformer
	pvs       *pvInformer
	classes   storagelisters.StorageClassLister

	front   *frontend
	address *addressKeeper
	holder  *addressHolder
	// retryClaims is raised when a reason for claims to wait may have gone.
	retryClaims signal

	// reviews has the names whose volume and PV may be out of step.
	reviews    workqueue.TypedRateLimitingInterface[string]
	sightings  sightings
	orphans    *orphans
	publishing keymutex.KeyMutex
	// synced say when the caches are full and our handlers have seen all of them.
	synced []cache.InformerSynced
}

// New makes a Controller, without calling the API server.
func New(opts Options) (*Controller, error) {
	c := &Controller{
		client:      opts.Client,
		provisioner: opts.Provisioner,
		volumes:     opts.Volumes,
		diskID:      opts.DiskID,
		serverName:  opts.Address.Choice.ServerName(),
		events:      newReporter(opts),
		informers:   newInformerFactory(opts.Client),
		retryClaims: newSignal(),
		reviews:     workqueue.NewTypedRateLimitingQueue(retryLimiter[string]()),
		orphans:     newOrphans(),
		publishing:  keymutex.NewHashed(publishingLocks),
	}
	var err error
	if c.claims, err = newClaimInformer(c.informers, c.isWaiting); err != nil {
		return nil, err
	}
	if c.pvs, err = newPVInformer(c.informers, c.owns); err != nil {
		return nil, err
	}
	c.classes = c.informers.Storage().V1().StorageClasses().Lister()

	c.front = newFrontend(opts.Client, opts.Address, c.events)
	c.holder = newAddressHolder(opts.Address, c.front, c.pvs, c.events)
	c.address = newAddressKeeper(opts.Address, c.front, c.events, c.retryClaims, c.holder.changed)
	return c, c.addHandlers()
}

func (c *Controller) addHandlers() error {
	watched := map[cache.SharedInformer][]cache.ResourceEventHandler{
		c.informers.Storage().V1().StorageClasses().Informer(): {c.retryClaims.onAnyChange()},
		c.pvs.SharedIndexInformer:                              {c.holder.changed.onAnyChange(), c.onPVChange()},
		c.claims.SharedIndexInformer:                           {c.onClaimChange()},
	}
	if c.front.wantsService() {
		watched[c.front.informer] = nil
	}
	for informer, handlers := range watched {
		if err := informer.SetWatchErrorHandlerWithContext(c.onWatchError); err != nil {
			return err
		}
		for _, handler := range handlers {
			registration, err := informer.AddEventHandler(handler)
			if err != nil {
				return err
			}
			c.synced = append(c.synced, registration.HasSynced)
		}
	}
	return c.front.notify(c.address.changed, c.holder.changed)
}

// Run works until ctx ends. While the API server is down, it waits.
func (c *Controller) Run(ctx context.Context) {
	library := provisioning.NewProvisionController(ctx, libraryClient{c.client, c}, c.provisioner, c,
		provisioning.ClaimsInformer(c.claims),
		provisioning.VolumesInformer(c.pvs),
		provisioning.ClassesInformer(c.informers.Storage().V1().StorageClasses().Informer()),
		provisioning.Threadiness(workers),
		// Losing an election ends the process, which would stop NFS whenever the API server stops.
		provisioning.LeaderElection(false),
		// Without it, a PV that is deleted before its claim leaks its data.
		provisioning.AddFinalizer(true),
		provisioning.FailedProvisionThreshold(0),
		provisioning.FailedDeleteThreshold(0),
		provisioning.ProvisionTimeout(taskTimeout),
		provisioning.DeletionTimeout(taskTimeout),
		provisioning.RateLimiter(retryLimiter[string]()),
		// Without it, the library deletes a volume whose PV it cannot save.
		provisioning.CreateProvisionedPVLimiter(retryLimiter[string]()),
	)
	c.informers.Start(ctx.Done())

	var wg sync.WaitGroup
	wg.Go(func() { c.events.run(ctx) })
	wg.Go(func() { c.volumes.Run(ctx, diskObserver{c}) })
	wg.Go(func() { c.front.watch(ctx) })
	wg.Go(func() { c.address.run(ctx) })
	wg.Go(func() { c.holder.run(ctx) })
	wg.Go(func() { c.orphans.run(ctx, c.events) })
	if cache.WaitForCacheSync(ctx.Done(), c.synced...) {
		wg.Go(func() { library.Run(ctx) })
		wg.Go(func() { c.runReviews(ctx) })
		for c.retryClaims.wait(ctx, 0) {
			c.claims.retryWaiting()
			pause(ctx, retryPause)
		}
	}
	wg.Wait()
}

// AwaitAddress returns nil once the address has passed its check, or the reason for which it
// has not within the timeout. The time counts only once the API server has answered.
func (c *Controller) AwaitAddress(ctx context.Context) error { return c.address.await(ctx) }

// FlushEvents gives the last events a moment to be sent. Call it before an exit, while Run still runs.
func (c *Controller) FlushEvents(ctx context.Context) { c.events.flush(ctx) }

// AddressOK reports whether new PVs can be given an address.
func (c *Controller) AddressOK() bool {
	_, err := c.address.current()
	return err == nil
}

// owns tells our PVs from those of another server with the same provisioner name.
func (c *Controller) owns(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[annotationDiskID] == c.diskID
}

// VolumesWithoutPV counts the retained and the unclaimed volumes.
func (c *Controller) VolumesWithoutPV() int { return c.orphans.count() }

// lockPublishing keeps a volume from being abandoned while its PV is being saved.
func (c *Controller) lockPublishing(name string) (unlock func()) {
	c.publishing.LockKey(name)
	return func() { _ = c.publishing.UnlockKey(name) } // never fails
}
