package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

var vendorCRDs = []sandbox.CRD{
	{Name: "widgets.example.com", Kind: "Widget"},
	{Name: "pools.storage.example.com", Kind: "Pool", ClusterScoped: true},
	{Name: "widgets.notexample.com", Kind: "Widget"},
}

func (f *fixture) cleanUpVendor(flags ...string) ruleRun {
	f.t.Helper()
	return ruleRun{f.run(append([]string{"run", "vendor-cleanup", "--all", "--yes", "--set", "domain=example.com"}, flags...)...)}
}

func TestVendorCleanupRemovesADeadProductAndNothingThatOnlyResemblesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	m := f.member
	m.Install(vendorCRDs...)
	m.Apply(`
{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: default, name: held, finalizers: [example.com/cleanup]}}
---
{apiVersion: storage.example.com/v1, kind: Pool, metadata: {name: pool}}
---
{apiVersion: notexample.com/v1, kind: Widget, metadata: {namespace: default, name: other, finalizers: [notexample.com/cleanup, pool.example.com]}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: kube-system
  name: borrowed
  annotations: {helm.sh/resource-policy: keep}
  finalizers: [storage.example.com/in-use, other.io/cleanup.example.com]`)
	m.StartControllers()
	m.AddWebhook(sandbox.Webhook{Name: "dead", Resource: "widgets.example.com", Operations: "UPDATE,DELETE"})
	ruleScene{f}.addDeadAPI()

	stuck := f.cleanUpVendor("--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "example.com/cleanup")
	assert.Equal(t, result.Clean, stuck.cluster("member-2").Outcome)

	ruleRun{f.run("retry", stuck.reportPath, "--yes", "--force", "--wait", "5s")}.ends(result.Forced)

	assert.Equal(t, []string{"widgets.notexample.com"}, m.Keys("customresourcedefinitions"))
	assert.Empty(t, m.Keys("validatingwebhookconfigurations"))
	assert.NotContains(t, m.Keys("apiservices"), "v1.dead.example.com")
	assert.Equal(t, []string{"notexample.com/cleanup"}, m.Get("widgets.notexample.com", "default/other").GetFinalizers())
	assert.Equal(t, []string{"other.io/cleanup.example.com"}, m.Get("configmaps", "kube-system/borrowed").GetFinalizers())
	f.cleanUpVendor().ends(result.Clean)
}

func TestVendorCleanupLetsALiveControllerFinishAndKeepsTheCRDOfAKeptObject(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Install(vendorCRDs...)
	m.Apply(`
{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: default, name: held, finalizers: [example.com/cleanup]}}
---
{apiVersion: storage.example.com/v1, kind: Pool, metadata: {name: pool, labels: {fleetsweep.io/keep: "true"}}}`)
	m.StartControllers()
	m.Operate(sandbox.Operator{Resource: "widgets.example.com", Finalizer: "example.com/cleanup"})

	run := f.cleanUpVendor("--force").ends(result.Kept)

	assert.Empty(t, run.decisions(result.ActionForced))
	assert.ElementsMatch(t, []string{"pools.storage.example.com", "widgets.notexample.com"}, m.Keys("customresourcedefinitions"))
	assert.True(t, m.Exists("pools.storage.example.com", "pool"))
}

func TestVendorCleanupDoesNotRemoveALiveWebhookToGetPastItsRefusal(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.member.AddWebhook(sandbox.Webhook{
		Name: "live", Resource: ruleWidgets, Operations: "DELETE", Deny: func(*admissionv1.AdmissionRequest) string { return "it is in use" },
	})

	run := s.cleanUpVendor("--force", "--wait", "0s")

	run.exits(1)
	assert.Contains(t, run.member().Message, "it is in use")
	assert.True(t, s.member.Exists(ruleWidgets, "default/a"))
	assert.Contains(t, s.member.Keys("validatingwebhookconfigurations"), "live")
}

func TestVendorCleanupRefusesWhatIsNotAProductsDomain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	for domain, says := range map[string]string{
		"k8s.io": "belongs to Kubernetes", "acme.io,networking.k8s.io": "belongs to Kubernetes", "kubernetes.io": "belongs to Kubernetes",
		"io": "not a domain", "*.acme.io": "not a domain", "https://acme.io": "not a domain",
	} {
		run := f.run("plan", "vendor-cleanup", "--all", "--set", "domain="+domain).exits(2)
		require.Contains(t, run.Stderr, says)
	}
	assert.Empty(t, f.member.Audit().Strings())
}

func TestGroupPatternCoversSubgroupsInTargetsAndGuards(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t, vendorCRDs[1:]...)
	s.add("Widget", "default/a", "")
	s.member.Apply(`
{apiVersion: storage.example.com/v1, kind: Pool, metadata: {name: pool}}
---
{apiVersion: notexample.com/v1, kind: Widget, metadata: {namespace: default, name: other}}`)
	const deleteAll = "\n- name: all\n  delete: [{resource: '*.example.com', all: true}]"

	s.sweep(deleteAll+"\n  unless: [{exists: {resource: '*.notexample.com', all: true}}]").ends(result.Blocked).because(result.CauseGuard, "default/other")
	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectPlanned},
		s.plan("\n- {name: some, delete: [{resource: '*.example.com', namespaces: [default]}]}").ends(result.Planned).fates())
	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectDeleted, "Pool pool": result.ObjectDeleted}, s.sweep(deleteAll).ends(result.Deleted).fates())
	assert.True(t, s.member.Exists("widgets.notexample.com", "default/other"))

	s.addDeadAPI()
	s.sweep(deleteAll).ends(result.Blocked).because("unlistable", "v1.dead.example.com")
}

func TestReleasePatternLeavesGuardedFinalizers(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "finalizers: [example.com/a, example.com/b, other.io/c, service.k8s.aws/resources]")

	s.sweep("\n- {name: free, release: [{resource: widgets.example.com, all: true}], finalizers: ['example.com/*', '*.k8s.aws/*']}").ends(result.Changed)

	assert.Equal(t, []string{"other.io/c", "service.k8s.aws/resources"}, s.member.Get(ruleWidgets, "default/a").GetFinalizers())
}
