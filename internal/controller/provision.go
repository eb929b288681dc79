package controller

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/klog/v2"
	provisioning "sigs.k8s.io/sig-storage-lib-external-provisioner/v13/controller"
	provisioningutil "sigs.k8s.io/sig-storage-lib-external-provisioner/v13/util"

	"nfs-provisioner.io/nfs-provisioner/internal/address"
	"nfs-provisioner.io/nfs-provisioner/pkg/volume"
)

// Annotations by which Kubernetes hands a claim to a provisioner.
const (
	annotationProvisioner     = "volume.kubernetes.io/storage-provisioner"
	annotationBetaProvisioner = "volume.beta.kubernetes.io/storage-provisioner"
)

// plan is all that is needed to make a claim's volume and PV.
type plan struct {
	spec         volume.Spec
	server       address.Host
	mountOptions []string
}

func (c *Controller) isWaiting(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil &&
		(claim.Annotations[annotationProvisioner] == c.provisioner || claim.Annotations[annotationBetaProvisioner] == c.provisioner)
}

// ShouldProvision holds a claim that cannot have a volume now, with an event that says why. Such
// a claim is not polled: it is looked at again when it, a class, the address or the room changes.
func (c *Controller) ShouldProvision(_ context.Context, claim *corev1.PersistentVolumeClaim) bool {
	if !c.isWaiting(claim) {
		return false
	}
	className := provisioningutil.GetPersistentVolumeClaimClass(claim)
	class, err := c.classes.Get(className)
	if err != nil || class.Provisioner != c.provisioner {
		return false // Kubernetes reports a missing class itself
	}
	if _, err = c.plan(claim, class); err != nil && !errors.Is(err, errAddressUnchecked) {
		klog.V(1).InfoS("Holding a claim", "claim", klog.KObj(claim), "reason", err)
		c.events.Event(claim, corev1.EventTypeWarning, reasonProvisioningFailed, err.Error())
	}
	return err == nil
}

// Provision makes a claim's volume, and returns the PV for the library to save.
func (c *Controller) Provision(ctx context.Context, opts provisioning.ProvisionOptions) (*corev1.PersistentVolume, provisioning.ProvisioningState, error) {
	p, err := c.plan(opts.PVC, opts.StorageClass)
	if err != nil {
		return nil, provisioning.ProvisioningFinished, err
	}
	created, err := c.volumes.Create(ctx, p.spec)
	if err != nil {
		// The library then finishes the job even if the claim is deleted meanwhile, so that the
		// volume gets a PV, through which it is reclaimed.
		state := provisioning.ProvisioningFinished
		if c.volumes.Has(p.spec.Name) {
			state = provisioning.ProvisioningInBackground
		}
		return nil, state, err
	}
	return c.newPV(created, p, opts.PVC, opts.StorageClass), provisioning.ProvisioningFinished, nil
}

// plan gives the lasting reasons to refuse before those that pass.
func (c *Controller) plan(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (plan, error) {
	if err := c.checkSupported(claim); err != nil {
		return plan{}, err
	}
	params, err := readParameters(class.Parameters)
	if err != nil {
		return plan{}, fmt.Errorf("StorageClass %s: %w. %s", class.Name, err, classAdvice)
	}
	if err := params.override(claim.Annotations); err != nil {
		return plan{}, fmt.Errorf("%w. Correct the claim's annotation", err)
	}
	p := plan{mountOptions: mergeMountOptions(class.MountOptions, params.mountOptions), spec: volume.Spec{
		Name:           "pvc-" + string(claim.UID),
		Claim:          volume.Claim{Namespace: claim.Namespace, Name: claim.Name, UID: string(claim.UID)},
		Size:           requestedBytes(claim),
		Owner:          params.owner(),
		RootSquash:     params.rootSquash,
		AllowedClients: params.allowedClients,
	}}
	server, addressErr := c.address.current()
	if err := checkMountOptions(p.mountOptions, server); err != nil {
		return plan{}, fmt.Errorf("StorageClass %s: %w. %s", class.Name, err, classAdvice)
	}
	if addressErr != nil {
		return plan{}, addressErr
	}
	p.server = server
	return p, c.volumes.Admit(p.spec)
}
