package controller

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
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
// a claim is not polled: it is looked at again when something that it may wait for changes.
func (c *Controller) ShouldProvision(_ context.Context, claim *corev1.PersistentVolumeClaim) bool {
	if !c.isWaiting(claim) || c.pvs.find(volumeName(claim)) != nil {
		return false
	}
	className := provisioningutil.GetPersistentVolumeClaimClass(claim)
	class, err := c.classes.Get(className)
	if err != nil || class.Provisioner != c.provisioner {
		return false // Kubernetes reports a missing class itself
	}
	_, err = c.plan(claim, class)
	c.reportRefusal(claim, err)
	return err == nil
}

// reportRefusal keeps quiet about what passes in a moment.
func (c *Controller) reportRefusal(claim *corev1.PersistentVolumeClaim, err error) {
	if err != nil && !errors.Is(err, errAddressUnchecked) && !errors.Is(err, errUndecided) && !errors.Is(err, errClaimGone) {
		c.warnVolume(volumeName(claim), claimOf(claim), reasonProvisioningFailed, err)
	}
}

// Provision makes a claim's volume, and returns the PV for the library to save.
func (c *Controller) Provision(ctx context.Context, opts provisioning.ProvisionOptions) (*corev1.PersistentVolume, provisioning.ProvisioningState, error) {
	p, err := c.plan(opts.PVC, opts.StorageClass)
	var created volume.Volume
	if err == nil {
		created, err = c.create(ctx, p.spec)
	}
	if err != nil {
		c.reportRefusal(opts.PVC, err)
		c.reviews.Add(volumeName(opts.PVC)) // which tidies up if the claim is gone
		return nil, provisioning.ProvisioningFinished, err
	}
	return c.newPV(created, p, opts.PVC, opts.StorageClass), provisioning.ProvisioningFinished, nil
}

func (c *Controller) create(ctx context.Context, spec volume.Spec) (volume.Volume, error) {
	if spec.From == "" {
		return c.volumes.Create(ctx, spec)
	}
	if err := c.freeSource(ctx, spec.Claim, spec.From); err != nil {
		return volume.Volume{}, err
	}
	defer c.reviews.Add(spec.From) // which serves it again if it has stayed
	created, err := c.volumes.Create(ctx, spec)
	if c.volumes.Has(spec.Name) {
		c.events.inform(claimSubject(spec.Claim), reasonRestored, "The volume has the data of "+spec.From)
	}
	return created, err
}

// plan gives the lasting reasons to refuse before those that pass.
func (c *Controller) plan(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) (plan, error) {
	if err := c.checkSupported(claim); err != nil {
		return plan{}, err
	}
	params, err := readParameters(class.Parameters)
	if err == nil {
		err = params.checkQuota(c.volumes.Limits())
	}
	if err != nil {
		return plan{}, fmt.Errorf("StorageClass %s: %w. %s", class.Name, err, classAdvice)
	}
	if err := params.override(claim.Annotations); err != nil {
		return plan{}, fmt.Errorf("%w. Correct the claim's annotation", err)
	}
	p := plan{
		mountOptions: mergeMountOptions(class.MountOptions, params.mountOptions),
		spec:         params.spec(volumeName(claim), claimOf(claim), requestedBytes(claim)),
	}
	server, addressErr := c.address.current()
	if err := checkMountOptions(p.mountOptions, server); err != nil {
		return plan{}, fmt.Errorf("StorageClass %s: %w. %s", class.Name, err, classAdvice)
	}
	if addressErr != nil {
		return plan{}, addressErr
	}
	p.server = server
	if _, begun := c.volumes.Get(p.spec.Name); !begun && c.volumes.Damage(p.spec.Name) == nil {
		if p.spec.From, err = c.findSource(p.spec.Claim, params.restoreFrom); err != nil {
			return plan{}, err
		}
	}
	return p, c.volumes.Admit(p.spec)
}
