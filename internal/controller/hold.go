package controller

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

// labelHoldFor, on a hold, names the main Service.
const labelHoldFor = annotationPrefix + "holds-for"

// newHold copies none of the main Service's labels or annotations, for which Helm or Argo CD would prune it.
func newHold(main *corev1.Service, ip netip.Addr) *corev1.Service {
	family := corev1.IPv4Protocol
	if ip.Is6() {
		family = corev1.IPv6Protocol
	}
	digest := sha256.Sum256([]byte(main.Name + "/" + ip.String()))
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Name:      fmt.Sprintf("%.50s-was-%x", main.Name, digest[:4]), // at most 63 characters
			Namespace: main.Namespace,
			Labels:    map[string]string{labelHoldFor: main.Name},
		},
		Spec: corev1.ServiceSpec{ClusterIP: ip.String(), IPFamilies: []corev1.IPFamily{family}},
	}
}

// followMain gives a hold the main Service's selector and ports, and the pod's StatefulSet as its owner.
func followMain(hold, main *corev1.Service, pod *corev1.Pod) *corev1.Service {
	hold.Spec.Selector = maps.Clone(main.Spec.Selector)
	hold.Spec.PublishNotReadyAddresses = main.Spec.PublishNotReadyAddresses
	hold.Spec.Ports = slices.Clone(main.Spec.Ports)
	for i := range hold.Spec.Ports {
		hold.Spec.Ports[i].NodePort = 0
	}
	if pod != nil {
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "StatefulSet" {
			hold.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID}}
		}
	}
	return hold
}

// leadsToSamePod reports whether a Service that someone else made does a hold's job.
func leadsToSamePod(service, main *corev1.Service, pod *corev1.Pod) bool {
	return checkService(address.Service{}, service, pod) == nil && (pod != nil || maps.Equal(service.Spec.Selector, main.Spec.Selector))
}
