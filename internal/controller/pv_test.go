package controller

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

func TestRecordCanBeMadeAgainFromThePV(t *testing.T) {
	for _, class := range []map[string]string{
		nil,
		{"trashRetention": "0"},
		{"gid": "5", "rootSquash": "true", "allowedClients": "10.0.0.0/8, fd00::1", "trashRetention": "7d"},
	} {
		params, err := readParameters(class)
		check(t, err)
		want := volume.Volume{Spec: params.spec("pvc-1", volume.Claim{Namespace: "apps", Name: "data", UID: "1"}, 1500), Path: "/export/pvc-1", ExportID: 7}
		pv := new(Controller).newPV(want, plan{}, &corev1.PersistentVolumeClaim{}, &storagev1.StorageClass{})
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "apps", Name: "data", UID: "1"}
		if got, err := volumeOfPV(pv); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}

		pv.Annotations[annotationAllowedClients] = "10.0.0"
		if _, err := volumeOfPV(pv); err == nil {
			t.Error("a client list that cannot be read was taken for none")
		}
	}
}
