package controller

import (
	"errors"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func claimOf(claim *corev1.PersistentVolumeClaim) volume.Claim {
	return volume.Claim{Namespace: claim.Namespace, Name: claim.Name, UID: string(claim.UID)}
}

// checkSupported refuses what the library would ignore: a clone, for one, would bind empty.
func (c *Controller) checkSupported(claim *corev1.PersistentVolumeClaim) error {
	spec := claim.Spec
	switch server := claim.Annotations[annotationServer]; {
	case spec.VolumeMode != nil && *spec.VolumeMode == corev1.PersistentVolumeBlock:
		return errors.New("volumeMode Block is not supported, because NFS serves file systems. Create the claim again with volumeMode Filesystem")
	case spec.Selector != nil && len(spec.Selector.MatchLabels)+len(spec.Selector.MatchExpressions) > 0:
		return errors.New("a selector picks among existing PVs, and none matches. Create the claim again without spec.selector to get a new volume")
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return errors.New("a data source is not supported, and the volume would be empty. " +
			"Create the claim again without dataSource and dataSourceRef, and copy the data in")
	case spec.VolumeAttributesClassName != nil && *spec.VolumeAttributesClassName != "":
		return errors.New("volumeAttributesClassName applies to CSI volumes only. Create the claim again without it")
	case server != "" && server != c.serverName:
		return fmt.Errorf("the annotation %s asks for server %.80q, but this class is served by %s. Correct or remove the annotation",
			annotationServer, server, c.serverName)
	}
	return nil
}

func requestedBytes(claim *corev1.PersistentVolumeClaim) int64 {
	return storageBytes(claim.Spec.Resources.Requests)
}

func storageBytes(resources corev1.ResourceList) int64 {
	request := resources.Storage().DeepCopy() // comparing can change a quantity's form
	if request.CmpInt64(math.MaxInt64) >= 0 {
		return math.MaxInt64
	}
	return request.Value()
}
