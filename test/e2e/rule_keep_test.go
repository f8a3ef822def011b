package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestKeepMarksHoldAgainstEveryAction(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	kept := map[string]string{
		"label":      ruleKept,
		"empty":      "labels: {fleetsweep.io/keep: ''}",
		"annotation": "annotations: {fleetsweep.io/keep: ask the web team}",
		"until":      "labels: {fleetsweep.io/keep: '2999-01-01'}",
		"disputed":   "labels: {fleetsweep.io/keep: 'false'}, annotations: {fleetsweep.io/keep: 'true'}",
		"helm":       "annotations: {helm.sh/resource-policy: keep}",
		"flux":       "labels: {kustomize.toolkit.fluxcd.io/prune: disabled}",
		"argo":       "annotations: {argocd.argoproj.io/sync-options: 'Validate=false,Delete=false'}",
		"kapp":       "annotations: {kapp.k14s.io/delete-strategy: orphan}",
		"leaving":    ruleKept,
	}
	free := map[string]string{"not": "labels: {fleetsweep.io/keep: 'false'}", "expired": "labels: {fleetsweep.io/keep: '2020-01-01'}"}
	want := ruleFates{}
	for name, mark := range kept {
		s.add("Widget", "default/"+name, mark+", "+ruleHeld)
		want["Widget default/"+name] = result.ObjectKept
	}
	s.member.Delete(ruleWidgets, "leaving")
	before := s.member.List(ruleWidgets)
	for name, mark := range free {
		s.add("Widget", "default/"+name, mark+", "+ruleHeld)
		want["Widget default/"+name] = result.ObjectDeleted
	}

	run := s.sweep(`
- name: unmark
  mark: [{resource: widgets.example.com, all: true}]
  labels: {fleetsweep.io/keep: "false", kustomize.toolkit.fluxcd.io/prune: enabled}
  annotations: {fleetsweep.io/keep: "false", helm.sh/resource-policy: delete}
- name: release
  release: [{resource: widgets.example.com, all: true}]
  finalizers: [example.com/cleanup]`+ruleForceWidgets, "--force", "--wait", "0s").ends(result.Kept).because(result.CauseKeepMark)

	assert.Equal(t, before, s.member.List(ruleWidgets))
	assert.Equal(t, want, run.fates())
}

func TestKeepMarksOfAStepReplaceAllButFleetsweepsOwn(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/always", ruleKept)
	s.add("Widget", "default/helm", "annotations: {helm.sh/resource-policy: keep}")
	s.add("Widget", "default/own", "labels: {example.com/hold: legal}")

	s.sweep(ruleDeleteWidgets + "  keep: [{key: example.com/hold}]").ends(result.Kept)
	assert.Equal(t, []string{"default/always", "default/own"}, s.member.Keys(ruleWidgets))

	s.sweep(ruleDeleteWidgets + "  keep: []").ends(result.Kept)
	assert.Equal(t, []string{"default/always"}, s.member.Keys(ruleWidgets))
}

func TestKeepMarkSetDuringTheWaitStopsForce(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld)
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("delete", ruleWidgets) {
			x.ForwardThen(func(int) {
				s.member.Patch(ruleWidgets, x.Key(), `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`)
			})
		}
	})

	run := s.sweep(ruleForceWidgets, "--force", "--wait", "300ms").ends(result.Kept)

	assert.Equal(t, []string{"delete widgets default/a"}, s.writes())
	assert.False(t, run.decision(result.ActionWithheld).Forceable)
}

func TestKeepSystemNamespacesAndWhatIsInThemUnlessNamed(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Secret", "kube-system/a", "")
	s.add("Secret", "default/a", "")

	s.sweep(`
- name: secrets
  delete: [{resource: secrets, names: [a]}, {resource: secrets, namespaces: [kube-*]}]
- name: namespaces
  delete: [{resource: namespaces, all: true}, {resource: namespaces, names: [kube-node-lease]}]
  keep: []`, "--wait", "0s").ends(result.Kept).because(result.CauseSystemNamespace)
	assert.Equal(t, []string{"delete secrets default/a"}, s.writes())

	s.sweep(`
- name: secrets
  delete: [{resource: secrets, namespaces: [kube-system]}]`).ends(result.Deleted)
	assert.Empty(t, s.member.Keys("secrets"))
}

func TestKeepTheRunsOwnAccess(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	const label = "labels: {product: old}"
	s.add("Namespace", "tools", label)
	s.add("ServiceAccount", "tools/sweeper", label)
	s.add("ServiceAccount", "tools/other", label)
	s.add("ClusterRole", "other", label)
	s.add("ClusterRole", "sweeper", label, "rules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*']}]")
	s.member.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sweeper, ` + label + `}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sweeper}
subjects: [{kind: ServiceAccount, namespace: tools, name: sweeper}]`)
	s.hub.Register(s.member.Name, s.member.ServiceAccount("tools", "sweeper"))

	s.sweep(`
- name: product
  delete:
    - {resource: clusterrolebindings, selector: product=old}
    - {resource: clusterroles, selector: product=old}
    - {resource: serviceaccounts, selector: product=old}
    - {resource: namespaces, selector: product=old}`).ends(result.Kept).because(result.CauseOwnAccess)

	assert.ElementsMatch(t, []string{"delete clusterroles other", "delete serviceaccounts tools/other"}, s.writes())
}
