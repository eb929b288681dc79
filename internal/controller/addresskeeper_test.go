package controller

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

func TestFailedPodLookupDoesNotPassAnotherPodsService(t *testing.T) {
	api := fake.NewClientset(
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "store", Name: "nfs-0"}},
		&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "store", Name: "nfs"}, Spec: corev1.ServiceSpec{
			ClusterIPs: []string{"10.0.0.1"},
			Selector:   map[string]string{"app": "other"},
			Ports:      []corev1.ServicePort{{Port: 2049, TargetPort: intstr.FromInt32(2049), Protocol: corev1.ProtocolTCP}},
		}})
	lookups := 0
	api.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		lookups++
		return lookups == 1, nil, errors.New("the API server is busy")
	})
	volumes, _ := newVolumes(t, &hookExporter{})
	c, err := New(Options{Client: api, Volumes: volumes, Address: AddressOptions{
		Choice: address.Choice{Service: address.Service{Name: "nfs", Namespace: "store"}},
		Policy: address.PolicyEnforce, History: address.OpenHistory(t.TempDir(), func(write func() error) error { return write() }), PodNamespace: "store", PodName: "nfs-0",
	}})
	check(t, err)

	go c.Run(t.Context())
	if err := c.AwaitAddress(t.Context()); err == nil || !strings.Contains(err.Error(), "does not select pod") {
		t.Fatalf("got %v", err)
	}
}
