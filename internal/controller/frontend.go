package controller

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
	"nfs-provisioner.io/nfs-provisioner/internal/nfsprobe"
)

const podLookupTimeout = 5 * time.Second

// frontend is what stands between nodes and this process: its Service and its pod. Either may be absent.
type frontend struct {
	client                kubernetes.Interface
	events                *reporter
	name                  address.Service
	podNamespace, podName string

	informer cache.SharedIndexInformer
	services corelisters.ServiceNamespaceLister
	pod      atomic.Pointer[corev1.Pod]
	known    chan struct{}
}

func newFrontend(client kubernetes.Interface, opts AddressOptions, events *reporter) *frontend {
	f := &frontend{client: client, events: events, name: opts.Choice.Service, podNamespace: opts.PodNamespace, podName: opts.PodName, known: make(chan struct{})}
	if f.wantsService() {
		services := newInformerFactory(client, informers.WithNamespace(f.name.Namespace)).Core().V1().Services()
		f.informer, f.services = services.Informer(), services.Lister().Services(f.name.Namespace)
	}
	return f
}

func (f *frontend) wantsService() bool { return f.name.Name != "" }

// notify raises main when our Service changes, and all when any in its namespace does.
func (f *frontend) notify(main, all signal) error {
	if !f.wantsService() {
		return nil
	}
	_, err := f.informer.AddEventHandler(all.onAnyChange())
	if err == nil {
		_, err = f.informer.AddEventHandler(cache.FilteringResourceEventHandler{
			Handler: main.onAnyChange(),
			FilterFunc: func(obj any) bool {
				name, err := cache.DeletionHandlingObjectToName(obj)
				return err != nil || name.Name == f.name.Name
			},
		})
	}
	return err
}

// watch follows the Services until ctx ends, and closes f.known once the API server has told of
// both them and the pod. Judging the Service sooner could pass one that selects another pod.
func (f *frontend) watch(ctx context.Context) {
	if f.wantsService() {
		go f.informer.RunWithContext(ctx)
		klog.InfoS("Asking the API server for the Service", "service", f.name)
		if !cache.WaitForCacheSync(ctx.Done(), f.informer.HasSynced) {
			return
		}
	}
	if wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) { return f.refreshPod(ctx), nil }) == nil {
		close(f.known)
	}
}

// awaitKnown reports whether watch has succeeded before ctx ended.
func (f *frontend) awaitKnown(ctx context.Context) bool {
	select {
	case <-f.known:
		return true
	case <-ctx.Done():
		return false
	}
}

// service returns nil if there is none.
func (f *frontend) service() *corev1.Service {
	if !f.wantsService() {
		return nil
	}
	service, _ := f.services.Get(f.name.Name) // fails only with "not found"
	return service
}

// refreshPod reports whether it has an answer, which may be that there is no pod for us to see.
// While the API server is down, f.pod stays the last one seen.
func (f *frontend) refreshPod(ctx context.Context) bool {
	if f.podName == "" || f.podNamespace == "" {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, podLookupTimeout)
	defer cancel()
	pod, err := f.client.CoreV1().Pods(f.podNamespace).Get(ctx, f.podName, metav1.GetOptions{})
	switch {
	case err == nil:
		f.pod.Store(pod)
	case apierrors.IsNotFound(err):
		f.pod.Store(nil)
	default:
		klog.ErrorS(err, "Cannot read this server's pod", "pod", klog.KRef(f.podNamespace, f.podName))
		if lacksPermission(err) {
			f.events.postWarning(subject{}, reasonPermissionMissing, apiFailure(err).Error())
		}
		return apierrors.IsForbidden(err)
	}
	return true
}

// checkService returns nil if the Service carries NFS to the pod. It does not look at endpoints,
// which need a ready pod, while the pod waits for this check.
func checkService(name address.Service, service *corev1.Service, pod *corev1.Pod) error {
	switch {
	case service == nil:
		return fmt.Errorf("the Service %s does not exist. Create it (`helm upgrade` does), or correct SERVICE_NAME", name)
	case len(clusterIPs(service)) == 0:
		return fmt.Errorf("the Service %s is headless or an ExternalName, so it has no IP to hand out. Delete it, and create it with a cluster IP", name)
	case !slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return routesNFS(port, pod) }):
		return fmt.Errorf("the Service %s does not route NFS. Give it TCP port %d with targetPort %[2]d", name, nfsprobe.Port)
	case pod != nil && (len(service.Spec.Selector) == 0 || !labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels))):
		return fmt.Errorf("the Service %s does not select pod %s: its selector is {%s}. Correct the selector, or SERVICE_NAME",
			name, pod.Name, labels.Set(service.Spec.Selector))
	}
	return nil
}

func routesNFS(port corev1.ServicePort, pod *corev1.Pod) bool {
	if port.Port != nfsprobe.Port || port.Protocol != corev1.ProtocolTCP {
		return false
	}
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal == nfsprobe.Port
	}
	if pod == nil {
		return true // only a pod gives a port's name a number
	}
	for _, container := range pod.Spec.Containers {
		for _, target := range container.Ports {
			if target.Name == port.TargetPort.StrVal && target.Protocol == corev1.ProtocolTCP {
				return target.ContainerPort == nfsprobe.Port
			}
		}
	}
	return false
}

// clusterIPs returns the Service's IPs, that of its first family first.
func clusterIPs(service *corev1.Service) []netip.Addr {
	if service == nil {
		return nil
	}
	var ips []netip.Addr
	for _, text := range service.Spec.ClusterIPs {
		if ip, err := netip.ParseAddr(text); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

// otherHosts returns the addresses, besides the cluster IPs, that may lead to the pod.
func otherHosts(service *corev1.Service, pod *corev1.Pod) []address.Host {
	var texts []string
	if service != nil {
		texts = append(texts, service.Spec.ExternalIPs...)
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			texts = append(texts, ingress.IP, ingress.Hostname)
		}
	}
	if pod != nil {
		texts = append(texts, pod.Status.HostIP)
		for _, host := range pod.Status.HostIPs {
			texts = append(texts, host.IP)
		}
	}
	var hosts []address.Host
	for _, text := range texts {
		if host, err := address.ParseHost(text); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
