package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nfs-provisioner.io/nfs-provisioner/test/internal/rig"
)

// This file has what the tests of limits, capacity and resizes share.

func getClaim(t *testing.T, r *rig.Release, name string) *corev1.PersistentVolumeClaim {
	t.Helper()
	claim, err := r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Get(t.Context(), name, metav1.GetOptions{})
	rig.Check(t, err)
	return claim
}

func tryRequest(t *testing.T, r *rig.Release, name, size string) error {
	t.Helper()
	patch := `{"spec":{"resources":{"requests":{"storage":"` + size + `"}}}}`
	_, err := r.Client.CoreV1().PersistentVolumeClaims(r.Namespace).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

func request(t *testing.T, r *rig.Release, name, size string) {
	t.Helper()
	rig.Check(t, tryRequest(t, r, name, size))
}

func canonical(size string) string { return new(resource.MustParse(size)).String() }

func sizesOf(claim *corev1.PersistentVolumeClaim) string {
	var conditions []corev1.PersistentVolumeClaimConditionType
	for _, condition := range claim.Status.Conditions {
		conditions = append(conditions, condition.Type)
	}
	return fmt.Sprintf("request %s, capacity %s, allocated %s, %v %v", claim.Spec.Resources.Requests.Storage(),
		claim.Status.Capacity.Storage(), claim.Status.AllocatedResources.Storage(), conditions, claim.Status.AllocatedResourceStatuses)
}

type storedSizes struct{ Size, Used int64 }

func sizesOnDisk(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume) (stored storedSizes) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(readFile(t, recordOf(r, pv.Name))), &stored))
	return stored
}

// awaitSizes waits for the claim to match a pattern of sizesOf, and for the PV and the record to have size.
func awaitSizes(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume, size, pattern string) {
	t.Helper()
	rig.Eventually(t, "the sizes to be "+pattern, func() error {
		live, err := r.Client.CoreV1().PersistentVolumes().Get(t.Context(), pv.Name, metav1.GetOptions{})
		rig.Check(t, err)
		claim, stored := sizesOf(getClaim(t, r, pv.Spec.ClaimRef.Name)), sizesOnDisk(t, r, pv).Size
		return errors.Join(
			expect(regexp.MustCompile("^"+pattern+"$").MatchString(claim), "the claim has %s", claim),
			expect(live.Spec.Capacity.Storage().String() == canonical(size), "the PV has %s", live.Spec.Capacity.Storage()),
			expect(stored == new(resource.MustParse(size)).Value(), "the record has %d", stored))
	})
}

func awaitSize(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume, size string) {
	t.Helper()
	awaitSizes(t, r, pv, size, fmt.Sprintf(`request %s, capacity %[1]s, allocated (0|%[1]s), \[\] map\[\]`, canonical(size)))
}

func awaitCanceled(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume, size string) {
	t.Helper()
	rig.Eventually(t, "the annotation to go", func() error {
		return expect(getClaim(t, r, pv.Spec.ClaimRef.Name).Annotations["nfs-provisioner.io/cancel-resize"] == "", "it is there")
	})
	assertEqual(t, "the claim", sizesOf(getClaim(t, r, pv.Spec.ClaimRef.Name)), fmt.Sprintf("request %s, capacity %[1]s, allocated 0, [] map[]", canonical(size)))
	awaitSize(t, r, pv, size)
}

// awaitInfeasible returns the message, which the condition and an event must share.
func awaitInfeasible(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume, asked, size, text string) string {
	t.Helper()
	awaitSizes(t, r, pv, size, regexp.QuoteMeta(fmt.Sprintf(
		"request %s, capacity %s, allocated %[1]s, [ControllerResizeError] map[storage:ControllerResizeInfeasible]", canonical(asked), canonical(size))))
	message := getClaim(t, r, pv.Spec.ClaimRef.Name).Status.Conditions[0].Message
	assertContains(t, message, text)
	return r.AwaitEvent(claimOf(pv), "type=Warning,reason=VolumeResizeFailed", message)
}

// runPlaybook runs the manual's commands that have text in them, on the claim "data" and with one word replaced.
func runPlaybook(t *testing.T, r *rig.Release, word, replacement, text string) string {
	t.Helper()
	script := strings.ReplaceAll(docBlock(t, "docs/sizes.md", text), word, replacement)
	return rig.Run(t, "sh", "-ec", strings.ReplaceAll(script, "kubectl ", "kubectl --namespace "+r.Namespace+" "))
}

// refuse has the API server refuse the server's updates of a PV or its claim for which a CEL rule holds.
func refuse(t *testing.T, r *rig.Release, pv *corev1.PersistentVolume, resource, rule string) (allow func()) {
	t.Helper()
	api, meta := r.Client.AdmissionregistrationV1(), metav1.ObjectMeta{GenerateName: r.Name + "-"}
	// It refuses the creation of a probe too, which shows when it is in force.
	probe := func(refused bool) {
		rig.Eventually(t, "the policy to apply", func() error {
			_, err := r.Client.CoreV1().ConfigMaps(r.Namespace).Create(t.Context(),
				&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: pv.Name}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return expect((err != nil) == refused, "the probe gave %v", err)
		})
	}
	matches := func(operation admissionv1.OperationType, resource string, names ...string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{ResourceNames: names, RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
		}}
	}
	policy, err := api.ValidatingAdmissionPolicies().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
				matches(admissionv1.Update, resource), matches(admissionv1.Create, "configmaps", pv.Name),
			}},
			Validations: []admissionv1.Validation{{Message: rule, Expression: fmt.Sprintf(
				"request.operation == 'UPDATE' && !(request.userInfo.username.endsWith(':%s') && (%s))", r.Name, rule)}},
		},
	}, metav1.CreateOptions{})
	rig.Check(t, err)
	binding, err := api.ValidatingAdmissionPolicyBindings().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}, metav1.CreateOptions{})
	rig.Check(t, err)
	probe(true)
	return func() {
		rig.Check(t, api.ValidatingAdmissionPolicyBindings().Delete(t.Context(), binding.Name, metav1.DeleteOptions{}))
		probe(false)
	}
}

func scans(tb testing.TB, server *rig.Process) int {
	tb.Helper()
	text, err := server.Get("/metrics")
	rig.Check(tb, err)
	_, rest, _ := strings.Cut(text, "\nnfs_provisioner_usage_scans_total ")
	number, _, _ := strings.Cut(rest, "\n")
	count, err := strconv.Atoi(number)
	rig.Check(tb, err)
	return count
}
