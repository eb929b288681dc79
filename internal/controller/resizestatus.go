package controller

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	conditionResizing = corev1.PersistentVolumeClaimResizing
	conditionError    = corev1.PersistentVolumeClaimControllerResizeError
)

type condition = corev1.PersistentVolumeClaimCondition

// resizeStatus is the part of a claim's status that a resizer owns, as a merge patch: nil removes.
type resizeStatus struct {
	Capacity   corev1.ResourceList                                `json:"capacity,omitempty"`
	Conditions []condition                                        `json:"conditions"`
	Allocated  corev1.ResourceList                                `json:"allocatedResources"`
	Statuses   map[corev1.ResourceName]corev1.ClaimResourceStatus `json:"allocatedResourceStatuses"`
}

func storageList(size *resource.Quantity) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: size.DeepCopy()}
}

// findCondition returns the zero condition if the claim has none of that kind.
func findCondition(claim *corev1.PersistentVolumeClaim, kind corev1.PersistentVolumeClaimConditionType) condition {
	for _, c := range claim.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

func isResizing(claim *corev1.PersistentVolumeClaim) bool {
	return findCondition(claim, conditionResizing).Type != ""
}

// conditions returns the claim's conditions with the given ones for those of a resize.
func (r *resize) conditions(ours ...condition) []condition {
	all := slices.DeleteFunc(slices.Clone(r.claim.Status.Conditions), func(c condition) bool {
		return c.Type == conditionResizing || c.Type == conditionError
	})
	for _, c := range ours {
		if c.Status, c.LastTransitionTime = corev1.ConditionTrue, findCondition(r.claim, c.Type).LastTransitionTime; c.LastTransitionTime.IsZero() {
			c.LastTransitionTime = metav1.Now()
		}
		all = append(all, c)
	}
	return all
}

func (r *resize) mark(ctx context.Context, state corev1.ClaimResourceStatus, conditions ...condition) error {
	return r.patchStatus(ctx, resizeStatus{
		Capacity:   r.capacityUnlessResizing(),
		Conditions: r.conditions(conditions...),
		Allocated:  storageList(r.claim.Spec.Resources.Requests.Storage()),
		Statuses:   map[corev1.ResourceName]corev1.ClaimResourceStatus{corev1.ResourceStorage: state},
	})
}

// capacityUnlessResizing mends the capacity, unless the record may be ahead of the limit.
func (r *resize) capacityUnlessResizing() corev1.ResourceList {
	if isResizing(r.claim) {
		return nil
	}
	return storageList(r.size())
}

// markInProgress always writes, which proves that the request is current. On a retry it keeps the
// error, since each change to the claim sets off another pass.
func (r *resize) markInProgress(ctx context.Context) error {
	conditions := []condition{{Type: conditionResizing}}
	if failure := findCondition(r.claim, conditionError); failure.Type != "" && isResizing(r.claim) {
		conditions = append(conditions, failure)
	}
	return r.mark(ctx, corev1.PersistentVolumeClaimControllerResizeInProgress, conditions...)
}

// markError goes by the condition alone, because Kubernetes before 1.32 drops the other fields.
func (r *resize) markError(ctx context.Context, state corev1.ClaimResourceStatus, message string) error {
	inProgress := state == corev1.PersistentVolumeClaimControllerResizeInProgress
	if findCondition(r.claim, conditionError).Message == message && isResizing(r.claim) == inProgress &&
		(inProgress || storageBytes(r.claim.Status.Capacity) == r.volume.Size) {
		return nil
	}
	conditions := []condition{{Type: conditionError, Message: message}}
	if inProgress {
		conditions = slices.Insert(conditions, 0, condition{Type: conditionResizing})
	}
	return r.mark(ctx, state, conditions...)
}

// markSettled gives the claim the actual size and no marks. As with Kubernetes' own resizer,
// allocatedResources stays after a resize, unless forget says otherwise.
func (r *resize) markSettled(ctx context.Context, forget bool) error {
	old := r.claim.Status
	status := resizeStatus{Capacity: storageList(r.size()), Conditions: r.conditions()}
	if len(old.AllocatedResources) > 0 && !forget {
		status.Allocated = status.Capacity
	}
	if storageBytes(old.Capacity) == r.volume.Size && len(old.Conditions) == len(status.Conditions) &&
		len(old.AllocatedResourceStatuses) == 0 && storageBytes(old.AllocatedResources) == storageBytes(status.Allocated) {
		return nil
	}
	return r.patchStatus(ctx, status)
}

func (r *resize) patchStatus(ctx context.Context, status resizeStatus) error {
	if err := r.patchClaim(ctx, claimPatch{Status: &status}, "status"); err != nil {
		return writeFailure("cannot update the claim's status", err)
	}
	return nil
}

type claimPatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec   *corev1.PersistentVolumeClaimSpec `json:"spec,omitempty"`
	Status *resizeStatus                     `json:"status,omitempty"`
}

func (r *resize) patchClaim(ctx context.Context, patch claimPatch, subresources ...string) error {
	patch.Metadata.ResourceVersion = r.claim.ResourceVersion
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	claim, err := r.client.CoreV1().PersistentVolumeClaims(r.claim.Namespace).
		Patch(ctx, r.claim.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresources...)
	if err == nil {
		r.claim = claim
	}
	return err
}
