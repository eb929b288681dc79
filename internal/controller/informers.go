package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	// resyncPeriod renews the events of waiting claims well before they expire, after an hour.
	resyncPeriod = 15 * time.Minute

	cachePollInterval = 2 * time.Millisecond
	cacheTimeout      = 30 * time.Second

	indexWaiting     = "waiting"
	indexPathElement = "pathElement"

	csiDriverNFS = "nfs.csi.k8s.io"
)

func newInformerFactory(client kubernetes.Interface, options ...informers.SharedInformerOption) informers.SharedInformerFactory {
	dropManagedFields := informers.WithTransform(func(obj any) (any, error) {
		if meta, ok := obj.(metav1.Object); ok {
			meta.SetManagedFields(nil)
		}
		return obj, nil
	})
	return informers.NewSharedInformerFactoryWithOptions(client, resyncPeriod, append(options, dropManagedFields)...)
}

// claimInformer keeps the handler that the provisioner library adds, which is the only way to
// put a claim back into the library's queue.
type claimInformer struct {
	cache.SharedIndexInformer
	library cache.ResourceEventHandler
}

func newClaimInformer(factory informers.SharedInformerFactory, isWaiting func(*corev1.PersistentVolumeClaim) bool) (*claimInformer, error) {
	informer := factory.Core().V1().PersistentVolumeClaims().Informer()
	return &claimInformer{SharedIndexInformer: informer}, informer.AddIndexers(cache.Indexers{
		indexWaiting: func(obj any) ([]string, error) {
			if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok && isWaiting(claim) {
				return []string{indexWaiting}, nil
			}
			return nil, nil
		},
	})
}

func (i *claimInformer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, resync time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	i.library = handler
	return i.SharedIndexInformer.AddEventHandlerWithResyncPeriod(handler, resync)
}

func (i *claimInformer) waiting() []*corev1.PersistentVolumeClaim {
	objects, _ := i.GetIndexer().ByIndex(indexWaiting, indexWaiting) // fails only for an unknown index
	var claims []*corev1.PersistentVolumeClaim
	for _, obj := range objects {
		if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok {
			claims = append(claims, claim)
		}
	}
	return claims
}

func (i *claimInformer) retryWaiting() {
	for _, claim := range i.waiting() {
		i.library.OnUpdate(claim, claim)
	}
}

// find returns nil unless the cache has the claim with that UID.
func (i *claimInformer) find(wanted volume.Claim) *corev1.PersistentVolumeClaim {
	obj, _, _ := i.GetStore().GetByKey(wanted.Namespace + "/" + wanted.Name) // a cache's get does not fail
	if claim, ok := obj.(*corev1.PersistentVolumeClaim); ok && string(claim.UID) == wanted.UID {
		return claim
	}
	return nil
}

// pvInformer shows the provisioner library only our own PVs. It would otherwise change the
// finalizers of every PV that has our provisioner name.
type pvInformer struct {
	cache.SharedIndexInformer
	corelisters.PersistentVolumeLister
	owns func(*corev1.PersistentVolume) bool
}

func newPVInformer(factory informers.SharedInformerFactory, owns func(*corev1.PersistentVolume) bool) (*pvInformer, error) {
	pvs := factory.Core().V1().PersistentVolumes()
	return &pvInformer{pvs.Informer(), pvs.Lister(), owns}, pvs.Informer().AddIndexers(cache.Indexers{
		indexPathElement: func(obj any) ([]string, error) {
			if pv, ok := obj.(*corev1.PersistentVolume); ok {
				return pathElements(pv), nil
			}
			return nil, nil
		},
	})
}

func (i *pvInformer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, resync time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.SharedIndexInformer.AddEventHandlerWithResyncPeriod(cache.FilteringResourceEventHandler{
		Handler: handler,
		FilterFunc: func(obj any) bool {
			pv, ok := obj.(*corev1.PersistentVolume)
			return !ok || i.owns(pv) // what is not a PV is the tombstone of one
		},
	}, resync)
}

// find returns nil if the cache has no such PV.
func (i *pvInformer) find(name string) *corev1.PersistentVolume {
	obj, _, _ := i.GetStore().GetByKey(name) // a cache's get does not fail
	pv, _ := obj.(*corev1.PersistentVolume)
	return pv
}

// await waits for the cache to show a change that was just made.
func (i *pvInformer) await(ctx context.Context, name string, shows func(*corev1.PersistentVolume) bool) error {
	return wait.PollUntilContextTimeout(ctx, cachePollInterval, cacheTimeout, true, func(context.Context) (bool, error) {
		return shows(i.find(name)), nil
	})
}

// claimOfSoleUser returns the claim of the one PV that mounts all of the volume, if there is one.
func (i *pvInformer) claimOfSoleUser(volumeName string) volume.Claim {
	if users := i.users(volumeName); len(users) == 1 {
		if pv := i.find(users[0]); pv != nil && mountsAllOf(pv, volumeName) {
			return claimOfPV(pv)
		}
	}
	return volume.Claim{}
}

func mountsAllOf(pv *corev1.PersistentVolume, volumeName string) bool {
	elements := pathElements(pv)
	return len(elements) > 0 && elements[len(elements)-1] == volumeName
}

// users returns the names of the cached PVs that mount the volume, or a directory in it.
func (i *pvInformer) users(volumeName string) []string {
	names, _ := i.GetIndexer().IndexKeys(indexPathElement, volumeName) // fails only for an unknown index
	return names
}

// pathElements splits the path that a PV mounts over NFS. A volume's name is unique in a cluster,
// so a PV with that name in its path uses the volume, however it spells the server and the rest.
func pathElements(pv *corev1.PersistentVolume) []string {
	var path string
	if nfs := pv.Spec.NFS; nfs != nil {
		path = nfs.Path
	} else if csi := pv.Spec.CSI; csi != nil && csi.Driver == csiDriverNFS {
		for key, value := range csi.VolumeAttributes {
			if slices.Contains([]string{"share", "subdir"}, strings.ToLower(key)) {
				path += "/" + value
			}
		}
	}
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}
