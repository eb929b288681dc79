package controller

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// libraryClient is the provisioner library's way to the API server. The library only logs a
// failure to write a PV, and loses warnings in a burst, so we send all warnings ourselves.
type libraryClient struct {
	kubernetes.Interface
	c *Controller
}

func (l libraryClient) CoreV1() typedcorev1.CoreV1Interface {
	return libraryCore{l.Interface.CoreV1(), l.c}
}

type libraryCore struct {
	typedcorev1.CoreV1Interface
	c *Controller
}

func (l libraryCore) PersistentVolumes() typedcorev1.PersistentVolumeInterface {
	return libraryPVs{l.CoreV1Interface.PersistentVolumes(), l.c}
}

func (l libraryCore) Events(namespace string) typedcorev1.EventInterface {
	return libraryEvents{l.CoreV1Interface.Events(namespace)}
}

type libraryPVs struct {
	typedcorev1.PersistentVolumeInterface
	c *Controller
}

// Create drops a PV whose volume was abandoned while the library kept trying to save it.
func (l libraryPVs) Create(ctx context.Context, pv *corev1.PersistentVolume, opts metav1.CreateOptions) (*corev1.PersistentVolume, error) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	defer l.c.lockPublishing(pv.Name)()
	if !l.c.volumes.Has(pv.Name) {
		return pv, nil
	}
	created, err := l.PersistentVolumeInterface.Create(ctx, pv, opts)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		l.c.warnPV(pv, reasonProvisioningFailed, fmt.Errorf("cannot save the PV: %w", apiFailure(err)))
		l.c.reviews.Add(pv.Name)
	}
	return created, err
}

// Delete spares the request for a PV that the proof has marked already.
func (l libraryPVs) Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error {
	cached := l.c.pvs.find(name)
	if cached == nil || cached.DeletionTimestamp != nil {
		return nil
	}
	opts.Preconditions = metav1.NewUIDPreconditions(string(cached.UID))
	err := l.PersistentVolumeInterface.Delete(ctx, name, opts)
	l.report(name, reasonDeleteFailed, "cannot delete the PV", err)
	return err
}

func (l libraryPVs) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, opts metav1.PatchOptions, subresources ...string) (*corev1.PersistentVolume, error) {
	patched, err := l.PersistentVolumeInterface.Patch(ctx, name, kind, patch, opts, subresources...)
	l.report(name, reasonUpdateFailed, "cannot change the PV's finalizer", err)
	return patched, err
}

func (l libraryPVs) report(name, reason, what string, err error) {
	if pv := l.c.pvs.find(name); err != nil && pv != nil && !apierrors.IsNotFound(err) {
		l.c.warnPV(pv, reason, fmt.Errorf("%s: %w", what, apiFailure(err)))
	}
}

// libraryEvents lets only the library's Normal events through.
type libraryEvents struct{ typedcorev1.EventInterface }

func (l libraryEvents) CreateWithEventNamespace(event *corev1.Event) (*corev1.Event, error) {
	if event.Type == corev1.EventTypeWarning {
		return event, nil
	}
	return l.CreateWithEventNamespaceWithContext(context.Background(), event)
}

func (l libraryEvents) PatchWithEventNamespace(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	if event.Type == corev1.EventTypeWarning {
		return event, nil
	}
	return l.PatchWithEventNamespaceWithContext(context.Background(), event, patch)
}
