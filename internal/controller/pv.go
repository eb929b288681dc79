package controller

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	annotationPrefix   = "nfs-provisioner.io/"
	annotationServer   = annotationPrefix + "server"
	annotationDiskID   = annotationPrefix + "disk-id"
	annotationExportID = annotationPrefix + "export-id"
	// annotationGID makes the kubelet add that group to every pod that mounts the PV.
	annotationGID = "pv.beta.kubernetes.io/gid"
)

// newPV leaves the claim, the class's name and the finalizer to the library.
func (c *Controller) newPV(v volume.Volume, p plan, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: v.Name,
			Annotations: map[string]string{
				annotationServer:   c.serverName,
				annotationDiskID:   c.diskID,
				annotationExportID: strconv.Itoa(int(v.ExportID)),
			},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests.Storage().DeepCopy()},
			AccessModes:                   claim.Spec.AccessModes,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			MountOptions:                  p.mountOptions,
			NodeAffinity:                  nodeAffinity(class.AllowedTopologies),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				NFS: &corev1.NFSVolumeSource{Server: p.server.String(), Path: v.Path},
			},
		},
	}
	if class.ReclaimPolicy != nil {
		pv.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	}
	if v.Owner.GID != nil {
		pv.Annotations[annotationGID] = strconv.Itoa(*v.Owner.GID)
	}
	return pv
}

// nodeAffinity keeps a volume's pods on the nodes that its class allows.
func nodeAffinity(topologies []corev1.TopologySelectorTerm) *corev1.VolumeNodeAffinity {
	if len(topologies) == 0 {
		return nil
	}
	terms := make([]corev1.NodeSelectorTerm, len(topologies))
	for i, topology := range topologies {
		for _, label := range topology.MatchLabelExpressions {
			terms[i].MatchExpressions = append(terms[i].MatchExpressions,
				corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: label.Values})
		}
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}
