package controller

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

const (
	// holdPause bounds the work while PVs come and go, since each pass reads them all.
	holdPause = 500 * time.Millisecond
	// holdRetry is needed because the Service that took an IP may be where we do not watch.
	holdRetry      = 5 * time.Second
	warningRenewal = 10 * time.Minute
)

// addressHolder keeps each past Service IP that is still in use leading to this pod, by way of
// an extra Service: a hold.
type addressHolder struct {
	opts    AddressOptions
	front   *frontend
	pvs     *pvInformer
	events  *reporter
	changed signal
	warned  map[netip.Addr]warning
}

type warning struct {
	cause string
	at    time.Time
}

func newAddressHolder(opts AddressOptions, front *frontend, pvs *pvInformer, events *reporter) *addressHolder {
	return &addressHolder{opts: opts, front: front, pvs: pvs, events: events, changed: newSignal(), warned: map[netip.Addr]warning{}}
}

func (h *addressHolder) run(ctx context.Context) {
	if !h.front.wantsService() || !h.front.awaitKnown(ctx) || !cache.WaitForCacheSync(ctx.Done(), h.pvs.HasSynced) {
		return
	}
	for {
		h.sync(ctx)
		if !pause(ctx, holdPause) || !h.changed.wait(ctx, holdRetry) {
			return
		}
	}
}

// sync leaves everything as it is unless the main Service is there and sound. A hold made
// without it could take the IP that it is pinned to, and would have no selector to follow.
func (h *addressHolder) sync(ctx context.Context) {
	main, pod := h.front.service(), h.front.pod.Load()
	if checkService(h.front.name, main, pod) != nil {
		return
	}
	for _, past := range h.opts.History.Past() {
		if slices.Contains(clusterIPs(main), past.IP) {
			continue // it is back, and about to be recorded so
		}
		users := h.usersOf(past)
		if len(users) == 0 {
			h.release(ctx, past.IP)
		} else if err := h.hold(ctx, past.IP, main, pod); err == nil {
			delete(h.warned, past.IP)
		} else if ctx.Err() == nil {
			h.warn(past.IP, users, err)
		}
	}
}

// usersOf returns the PVs that name the IP, and those of ours whose name once resolved to it.
func (h *addressHolder) usersOf(past address.ServiceIP) []*corev1.PersistentVolume {
	all, _ := h.pvs.List(labels.Everything()) // a cache's list does not fail
	return slices.DeleteFunc(all, func(pv *corev1.PersistentVolume) bool {
		return !h.pvs.owns(pv) && !h.sharesOurVolume(pv) || !mayUse(pv, past)
	})
}

func (h *addressHolder) sharesOurVolume(pv *corev1.PersistentVolume) bool {
	return slices.ContainsFunc(pathElements(pv), func(name string) bool {
		original, err := h.pvs.Get(name)
		return err == nil && h.pvs.owns(original)
	})
}

func mayUse(pv *corev1.PersistentVolume, past address.ServiceIP) bool {
	if pv.Spec.NFS == nil {
		return false
	}
	host, err := address.ParseHost(pv.Spec.NFS.Server)
	return err == nil && (host.IP == past.IP || host.Name != "" && !pv.CreationTimestamp.After(past.Replaced))
}

func (h *addressHolder) api() typedcorev1.ServiceInterface {
	return h.front.client.CoreV1().Services(h.front.name.Namespace)
}

func (h *addressHolder) serviceAt(ip netip.Addr) *corev1.Service {
	all, _ := h.front.services.List(labels.Everything()) // a cache's list does not fail
	if i := slices.IndexFunc(all, func(s *corev1.Service) bool { return slices.Contains(clusterIPs(s), ip) }); i >= 0 {
		return all[i]
	}
	return nil
}

func (h *addressHolder) isHold(service *corev1.Service) bool {
	return service != nil && service.Labels[labelHoldFor] == h.front.name.Name
}

func (h *addressHolder) hold(ctx context.Context, ip netip.Addr, main *corev1.Service, pod *corev1.Pod) error {
	existing := h.serviceAt(ip)
	switch {
	case h.isHold(existing) && h.opts.KeepOld:
		if wanted := followMain(existing.DeepCopy(), main, pod); !equality.Semantic.DeepEqual(wanted, existing) {
			// The hold goes on working meanwhile, so this is nothing to alarm claims with.
			if _, err := h.api().Update(ctx, wanted, metav1.UpdateOptions{}); err != nil {
				klog.ErrorS(err, "Cannot update a hold", "service", klog.KObj(existing))
			}
		}
		return nil
	case existing != nil && leadsToSamePod(existing, main, pod):
		return nil
	case !h.opts.KeepOld:
		return errors.New("-keep-old-addresses is off. Turn it on (chart: address.keepOld)")
	}

	hold := followMain(newHold(main, ip), main, pod)
	_, err := h.api().Create(ctx, hold, metav1.CreateOptions{})
	switch {
	case err == nil:
		klog.InfoS("Holding a past Service IP", "ip", ip, "service", klog.KObj(hold))
		return nil
	case h.existsUnseen(ctx, hold):
		return nil
	case apierrors.IsInvalid(err):
		return fmt.Errorf("another Service has taken that IP, or it is outside the cluster's range. "+
			"Find it with `kubectl get services -A | grep -F %s` and create it again with another IP; the server then takes this one back", ip)
	}
	return fmt.Errorf("a Service to hold it cannot be created (%w)", err)
}

// existsUnseen reports whether an earlier pass made the hold, and the cache has yet to show it.
func (h *addressHolder) existsUnseen(ctx context.Context, hold *corev1.Service) bool {
	live, err := h.api().Get(ctx, hold.Name, metav1.GetOptions{})
	return err == nil && live.Spec.ClusterIP == hold.Spec.ClusterIP
}

func (h *addressHolder) release(ctx context.Context, ip netip.Addr) {
	hold := h.serviceAt(ip)
	if !h.isHold(hold) || !h.opts.KeepOld {
		return
	}
	err := h.api().Delete(ctx, hold.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(hold.UID))})
	if err == nil {
		klog.InfoS("Released a past Service IP that no PV uses", "ip", ip)
	} else if !apierrors.IsNotFound(err) {
		klog.ErrorS(err, "Cannot release a past Service IP", "service", klog.KObj(hold))
	}
}

func (h *addressHolder) warn(ip netip.Addr, users []*corev1.PersistentVolume, cause error) {
	if last := h.warned[ip]; last.cause == cause.Error() && time.Since(last.at) < warningRenewal {
		return
	}
	h.warned[ip] = warning{cause.Error(), time.Now()}
	klog.ErrorS(cause, "Cannot hold a past Service IP", "ip", ip, "volumes", len(users))

	for _, pv := range users {
		effect := "this volume cannot be mounted"
		otherWay := "Or create the PV again with the Service's new IP, as docs/addresses.md shows; the data is safe"
		if host, _ := address.ParseHost(pv.Spec.NFS.Server); host.Name != "" {
			effect, otherWay = "pods that mounted this volume before then hang", "Or restart those pods, all of a node at once"
		}
		message := fmt.Sprintf("Service %s no longer has the IP %s, so %s: %v. %s.", h.front.name, ip, effect, cause, otherWay)
		if pv.Status.Phase == corev1.VolumeBound && pv.Spec.ClaimRef != nil {
			h.events.postWarning(claimSubject(claimOfPV(pv)), reasonOldAddressLost, message)
		} else {
			h.events.postWarning(pvSubject(pv), reasonOldAddressLost, message)
		}
	}
}
