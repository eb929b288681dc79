package controller

import (
	"fmt"
	"path"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nfs-provisioner.io/nfs-provisioner/internal/allowlist"
	"nfs-provisioner.io/nfs-provisioner/internal/units"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

const (
	annotationPrefix       = "nfs-provisioner.io/"
	annotationServer       = annotationPrefix + "server"
	annotationDiskID       = annotationPrefix + "disk-id"
	annotationExportID     = annotationPrefix + "export-id"
	annotationRestoreFrom  = annotationPrefix + "restore-from"
	annotationCancelResize = annotationPrefix + "cancel-resize"
	// These let a damaged record be made again with no wider access, no shorter time in the trash, and no new limit.
	annotationRootSquash     = annotationPrefix + "root-squash"
	annotationAllowedClients = annotationPrefix + "allowed-clients"
	annotationTrashRetention = annotationPrefix + "trash-retention"
	annotationQuota          = annotationPrefix + "quota"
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
	if v.Size > requestedBytes(claim) { // a restored volume never shrinks
		pv.Spec.Capacity[corev1.ResourceStorage] = *quantityOf(v.Size)
	}
	if v.Owner.GID != nil {
		pv.Annotations[annotationGID] = strconv.Itoa(*v.Owner.GID)
	}
	if v.Unlimited {
		pv.Annotations[annotationQuota] = string(volume.LimitsNone)
	}
	if v.RootSquash {
		pv.Annotations[annotationRootSquash] = "true"
	}
	if len(v.AllowedClients) > 0 {
		pv.Annotations[annotationAllowedClients] = allowlist.String(v.AllowedClients)
	}
	if v.TrashSeconds != nil {
		pv.Annotations[annotationTrashRetention] = units.FormatDuration(time.Duration(*v.TrashSeconds) * time.Second)
	}
	return pv
}

// volumeOfPV is the reverse of newPV, but for the owner and the mode, which the directory has.
func volumeOfPV(pv *corev1.PersistentVolume) (volume.Volume, error) {
	values := map[string]string{}
	for annotation, key := range map[string]string{
		annotationGID: "gid", annotationQuota: "quota", annotationRootSquash: "rootSquash",
		annotationAllowedClients: "allowedClients", annotationTrashRetention: "trashRetention",
	} {
		if value, ok := pv.Annotations[annotation]; ok {
			values[key] = value
		}
	}
	params, err := readParameters(values)
	if err != nil {
		return volume.Volume{}, fmt.Errorf("cannot make the volume's record from the PV: %w. Correct that annotation of the PV", err)
	}
	v := volume.Volume{Spec: params.spec(pv.Name, claimOfPV(pv), storageBytes(pv.Spec.Capacity)), Path: path.Clean(pv.Spec.NFS.Path)}
	if id, err := strconv.ParseUint(pv.Annotations[annotationExportID], 10, 16); err == nil {
		v.ExportID = uint16(id) // else it gets a new one
	}
	return v, nil
}

// isPVOfVolume tells the PV that we made from a copy of it, which has our annotations under another name.
func (c *Controller) isPVOfVolume(pv *corev1.PersistentVolume) bool {
	return c.owns(pv) && pv.Spec.NFS != nil && mountsAllOf(pv, pv.Name)
}

// claimOfPV returns the zero Claim unless the PV is or was bound.
func claimOfPV(pv *corev1.PersistentVolume) volume.Claim {
	if ref := pv.Spec.ClaimRef; ref != nil && ref.UID != "" {
		return volume.Claim{Namespace: ref.Namespace, Name: ref.Name, UID: string(ref.UID)}
	}
	return volume.Claim{}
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
