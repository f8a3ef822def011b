package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestDiagnosisNamesTheFinalizerAndWhatItsOperatorLastSaid(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld, `status:
  conditions:
    - {type: Ready, status: "False", message: the bucket is not empty, lastTransitionTime: "2026-01-02T00:00:00Z"}
    - {type: Synced, status: "False", message: an older complaint, lastTransitionTime: "2026-01-01T00:00:00Z"}
    - {type: Billed, status: "True", message: all is well, lastTransitionTime: "2026-01-03T00:00:00Z"}`)

	run := s.sweep(ruleDeleteWidgets, "--wait", "0s").
		ends(result.Stuck).because(result.CauseFinalizer, "Widget default/a", "example.com/cleanup", "the bucket is not empty")

	assert.Equal(t, result.CauseFinalizer, run.member().Objects[0].Cause)
	assert.Contains(t, run.Stdout, "the bucket is not empty")
}

func TestDiagnosisNamesThePodThatHoldsAClaim(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addBoundClaim("data", "Retain", "")
	const spec = "spec: {nodeName: node, containers: [{name: c, image: none}], volumes: [{name: v, persistentVolumeClaim: {claimName: "
	s.add("Pod", "shop/db", "", spec+"data}}]}")
	s.add("Pod", "shop/bystander", "", spec+"other}}]}")

	run := s.sweep(`
- name: claims
  delete: [{resource: persistentvolumeclaims, all: true}]
  force: {finalizers: ["*"]}`, "--force", "--wait", "0s").ends(result.Stuck).because(result.CauseClaimInUse, "Pod shop/db")

	assert.NotContains(t, run.member().Message, "bystander")
	assert.True(t, s.member.Terminating("persistentvolumeclaims", "shop/data"))
}

func TestDiagnosisNamesTheDependentThatAForegroundDeletionWaitsFor(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ConfigMap", "default/child", ruleHeld+", "+ruleOwnedBy(s.add("Widget", "default/a", "finalizers: [foregroundDeletion]")))

	s.sweep(ruleDeleteWidgets, "--wait", "0s").ends(result.Stuck).because(result.CauseDependent, "ConfigMap default/child")
}

// argoproj/argo-cd#8712
func TestDiagnosisNamesTheFieldManagerThatRecreatesAnObject(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	create := func(int) {
		_, err := s.member.Client.CoreV1().ConfigMaps("default").Create(t.Context(),
			&corev1.ConfigMap{Name: "settings", Data: map[string]string{"a": "b"}},
			metav1.CreateOptions{FieldManager: "config-syncer"})
		assert.NoError(t, err)
	}
	create(0)
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			x.ForwardThen(create)
		}
	})

	s.sweep(`
- name: settings
  delete: [{resource: configmaps, names: [settings]}]`, "--timeout", "30s").ends(result.Stuck).because(result.CauseRecreated, "config-syncer")

	assert.Len(t, s.writes(), 3, "once, and twice more")
}

// argoproj/argo-cd#8712
func TestDiagnosisNamesTheOwnerThatRecreatesAnObject(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.member.Apply(`
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: none}]}}`)
	awaitPod := func(int) {
		sandbox.Eventually(t, "the ReplicaSet has a Pod", func() bool { return len(s.member.Keys("pods")) > 0 })
	}
	awaitPod(0)
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			x.ForwardThen(awaitPod)
		}
	})

	s.sweep(`
- name: pods
  delete: [{resource: pods, selector: app=web}]`, "--timeout", "30s").ends(result.Stuck).because(result.CauseRecreated, "ReplicaSet web")
}

func TestDiagnosisNamesTheAdmissionPolicyThatDenies(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Secret", "default/a", "")
	s.member.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: freeze}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [DELETE]}]}
  validations: [{expression: "oldObject.metadata.name != 'a'", message: nothing goes during the freeze}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: freeze}
spec: {policyName: freeze, validationActions: [Deny]}`)
	sandbox.Eventually(t, "the policy applies", func() bool {
		return s.member.Client.CoreV1().Secrets("default").Delete(t.Context(), "a", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}) != nil
	})

	s.sweep(`
- name: secrets
  delete: [{resource: secrets, names: [a]}]`).ends(result.Blocked).because(result.CauseWebhookDenied, "freeze", "nothing goes during the freeze")
}
