package controller

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
)

func TestWhichPVsMayUseAPastIP(t *testing.T) {
	past := address.ServiceIP{IP: netip.MustParseAddr("fd00::1"), Replaced: time.Unix(100, 0)}
	for _, c := range []struct {
		server  string
		created int64
		want    bool
	}{
		{"[fd00::1]", 101, true}, {"fd00::1", 99, true}, {"[fd00::2]", 99, false},
		{"nfs.store", 100, true}, {"nfs.store", 101, false},
	} {
		pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(c.created, 0)}}
		pv.Spec.NFS = &corev1.NFSVolumeSource{Server: c.server}
		if mayUse(pv, past) != c.want {
			t.Errorf("%+v is judged wrongly", c)
		}
	}
}

func TestHoldIsAValidClusterIPService(t *testing.T) {
	main := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: strings.Repeat("a", 63)}, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 2049, NodePort: 32049}},
	}}
	hold := followMain(newHold(main, netip.MustParseAddr("fd00::1")), main, nil)
	if problems := validation.IsDNS1035Label(hold.Name); len(problems) > 0 || hold.Spec.Type != "" || hold.Spec.Ports[0].NodePort != 0 {
		t.Fatalf("the hold is %+v: %v", hold, problems)
	}
	if main.Spec.Ports[0].NodePort == 0 {
		t.Fatal("the cached Service was changed")
	}
}
