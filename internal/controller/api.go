package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
)

const listPageSize = 500

var errAPIDown = errors.New("the API server is down or slow. The server goes on by itself once it answers")

// apiFailure words a failed call for an event: with the next step, and without the ports and
// times that differ from one try to the next.
func apiFailure(err error) error {
	var status apierrors.APIStatus
	if err == nil {
		return nil
	}
	if !errors.As(err, &status) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) {
		klog.V(1).InfoS("A call to the API server failed", "err", err)
		return errAPIDown
	}
	message, _, _ := strings.Cut(status.Status().Message, `: Post "`) // a webhook's network error follows
	if lacksPermission(err) {
		return fmt.Errorf("%s. Give the server's service account that permission; `helm upgrade` restores the chart's roles", message)
	}
	return fmt.Errorf("the API server refuses: %s. The server keeps trying", message)
}

// lacksPermission tells the authorizer's refusal from that of an admission rule.
func lacksPermission(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `" cannot `)
}

// livePV returns nil if the API server has no such PV.
func (c *Controller) livePV(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	pv, err := c.client.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	return found(pv, err)
}

// liveClaim returns nil if the API server has no claim of that name.
func (c *Controller) liveClaim(ctx context.Context, namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	if name == "" {
		return nil, nil // a volume whose record was rebuilt from an unbound PV has none
	}
	claim, err := c.client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	return found(claim, err)
}

func found[T any](object *T, err error) (*T, error) {
	switch {
	case err == nil:
		return object, nil
	case apierrors.IsNotFound(err):
		return nil, nil
	}
	return nil, apiFailure(err)
}

// listPVs returns the names of the PVs that match, as the API server has them now.
func listPVs(ctx context.Context, client kubernetes.Interface, matches func(*corev1.PersistentVolume) bool) ([]string, error) {
	var names []string
	for page := (metav1.ListOptions{Limit: listPageSize}); ; {
		list, err := client.CoreV1().PersistentVolumes().List(ctx, page)
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if pv := &list.Items[i]; matches(pv) {
				names = append(names, pv.Name)
			}
		}
		if page.Continue = list.Continue; page.Continue == "" {
			return names, nil
		}
	}
}

// deleteUnchanged deletes a PV on condition that it is still as it was read.
func (c *Controller) deleteUnchanged(ctx context.Context, pv *corev1.PersistentVolume) error {
	unchanged := metav1.Preconditions{UID: &pv.UID, ResourceVersion: &pv.ResourceVersion}
	return c.client.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{Preconditions: &unchanged})
}
