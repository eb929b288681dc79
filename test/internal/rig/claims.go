package rig

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Claim creates a ReadWriteMany claim of the release's class, after any changes to it.
func (r *Release) Claim(name string, changes ...func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolumeClaim {
	r.t.Helper()
	claim, err := r.TryClaim(name, changes...)
	Check(r.t, err)
	return claim
}

// TryClaim is Claim that returns its error.
func (r *Release) TryClaim(name string, changes ...func(*corev1.PersistentVolumeClaim)) (*corev1.PersistentVolumeClaim, error) {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &r.Class,
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}},
		},
	}
	for _, change := range changes {
		change(claim)
	}
	return r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Create(r.t.Context(), claim, metav1.CreateOptions{})
}

// AwaitBound returns a claim's PV.
func (r *Release) AwaitBound(claimName string) (pv *corev1.PersistentVolume) {
	r.t.Helper()
	Eventually(r.t, "claim "+claimName+" to bind", func() error {
		claim, err := r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Get(r.t.Context(), claimName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if claim.Status.Phase != corev1.ClaimBound {
			return fmt.Errorf("it is %s, with the annotations %v and the events %q", claim.Status.Phase, claim.Annotations, r.Events(claim, "type!="))
		}
		pv, err = r.Client.CoreV1().PersistentVolumes().Get(r.t.Context(), claim.Spec.VolumeName, metav1.GetOptions{})
		return err
	})
	return pv
}

// Bind creates a claim, and returns its PV.
func (r *Release) Bind(name string, changes ...func(*corev1.PersistentVolumeClaim)) *corev1.PersistentVolume {
	r.t.Helper()
	return r.AwaitBound(r.Claim(name, changes...).Name)
}

// DeleteClaim deletes a claim, without waiting.
func (r *Release) DeleteClaim(name string) {
	r.t.Helper()
	Check(r.t, r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Delete(r.t.Context(), name, metav1.DeleteOptions{}))
}

// AwaitPVGone waits until the API server no longer has the PV.
func (r *Release) AwaitPVGone(pv *corev1.PersistentVolume) {
	r.t.Helper()
	Eventually(r.t, "PV "+pv.Name+" to go", func() error {
		live, err := r.Client.CoreV1().PersistentVolumes().Get(r.t.Context(), pv.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		} else if err != nil {
			return err
		}
		return fmt.Errorf("it is %s, with the warnings %q", live.Status.Phase, r.Warnings(pv))
	})
}

// Warnings returns the texts of an object's Warning events.
func (r *Release) Warnings(object metav1.Object) []string {
	r.t.Helper()
	return r.Events(object, "type=Warning")
}

// Events returns the texts of those of an object's events that a field selector picks.
func (r *Release) Events(object metav1.Object, selector string) []string {
	r.t.Helper()
	events, err := r.Client.CoreV1().Events("").List(r.t.Context(), metav1.ListOptions{
		FieldSelector: selector + ",involvedObject.uid=" + string(object.GetUID()),
	})
	Check(r.t, err)
	var texts []string
	for _, event := range events.Items {
		texts = append(texts, event.Message)
	}
	return texts
}

// AwaitWarning returns the object's first Warning event that has text in it.
func (r *Release) AwaitWarning(object metav1.Object, text string) string {
	r.t.Helper()
	return r.AwaitEvent(object, "type=Warning", text)
}

// AwaitEvent is AwaitWarning for the events that a field selector picks.
func (r *Release) AwaitEvent(object metav1.Object, selector, text string) (message string) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("an event on %s with %s and %q", object.GetName(), selector, text), func() error {
		for _, message = range r.Events(object, selector) {
			if strings.Contains(message, text) {
				return nil
			}
		}
		return fmt.Errorf("its warnings are %q", r.Warnings(object))
	})
	return message
}
