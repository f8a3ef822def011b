package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	ruleDeleteShop = `
- name: shop
  delete: [{resource: namespaces, names: [shop]}]
`
	ruleDeleteWidgetCRD = `
- name: crd
  delete: [{resource: customresourcedefinitions, names: [widgets.example.com]}]
`
)

// addBoundClaim adds the claim shop/<name>, and the volume <name> that it is bound to.
func (s ruleScene) addBoundClaim(name, reclaimPolicy, volumeMetadata string) {
	s.t.Helper()
	claim := s.add("PersistentVolumeClaim", "shop/"+name, "",
		"spec: {accessModes: [ReadWriteOnce], storageClassName: '', resources: {requests: {storage: 1Gi}}, volumeName: "+name+"}")
	s.add("PersistentVolume", name, volumeMetadata, fmt.Sprintf(`spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
  csi: {driver: disk.example.com, volumeHandle: %[1]s}, persistentVolumeReclaimPolicy: %s, claimRef: {namespace: shop, name: %[1]s, uid: %[3]q}}`,
		name, reclaimPolicy, claim.GetUID()))
}

// helm/helm#12048
func TestCascadeKeptObjectBlocksItsNamespace(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ConfigMap", "shop/licence", "annotations: {helm.sh/resource-policy: keep}")

	s.plan(ruleDeleteShop).ends(result.Blocked).because(result.CauseCascade, "ConfigMap shop/licence")
	s.sweep(ruleDeleteShop+"  force: {finalizers: ['*', kubernetes]}", "--force", "--wait", "0s").
		ends(result.Blocked).because(result.CauseCascade, "Namespace shop", "ConfigMap shop/licence", "helm.sh/resource-policy")

	assert.Empty(t, s.writes())
}

func TestCascadeKeptDependentBlocksItsOwnerAtAnyDepthInAnyNamespace(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	child := s.add("ClusterRole", "child", ruleOwnedBy(s.add("ClusterRole", "root", "")))
	space := s.add("Namespace", "owned", ruleOwnedBy(child))
	s.add("Secret", "elsewhere/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "elsewhere/w", ruleOwnedBy(space))))

	s.sweep(`
- name: role
  delete: [{resource: clusterroles, names: [root]}]`, "--wait", "0s").
		ends(result.Blocked).because(result.CauseCascade, "ClusterRole root", "Secret elsewhere/precious")

	assert.Empty(t, s.writes())
}

func TestCascadeSharedDependentGoesOnlyWithItsLastOwner(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Secret", "default/shared", ruleKept+", "+ruleOwnedBy(s.add("Widget", "default/a", ""), s.add("Widget", "default/b", "")))

	s.sweep(ruleDeleteWidgets).ends(result.Blocked).because(result.CauseCascade, "Secret default/shared")

	assert.Len(t, s.member.Keys(ruleWidgets), 1)
	assert.True(t, s.member.Alive("secrets", "shared"))
}

func TestCascadeKeptVolumeBlocksTheClaimThatWouldDeleteIt(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addBoundClaim("doomed", "Delete", ruleKept)
	s.addBoundClaim("retained", "Retain", ruleKept)

	s.sweep(ruleDeleteShop, "--wait", "0s").ends(result.Blocked).because(result.CauseCascade, "PersistentVolume doomed")
	s.sweep(`
- name: claims
  delete: [{resource: persistentvolumeclaims, namespaces: [shop]}]
  wait: 20s`).ends(result.Blocked).because(result.CauseCascade, "PersistentVolume doomed")

	assert.Equal(t, []string{"shop/doomed"}, s.member.Keys("persistentvolumeclaims"))
	assert.True(t, s.member.Alive("persistentvolumeclaims", "shop/doomed"))
}

func TestCascadeKindThatCannotBeListedBlocks(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "shop/a", "")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") {
			x.Fail(403)
		}
	})

	for _, steps := range []string{ruleDeleteWidgets, ruleDeleteWidgets + "  owns: [secrets]", ruleDeleteShop + "  owns: []"} {
		s.sweep(steps, "--wait", "0s").ends(result.Blocked).because(result.CauseForbidden, "list secrets")
	}
	require.Empty(t, s.writes())

	s.sweep(ruleDeleteWidgets + "  owns: [configmaps]").ends(result.Deleted)
}

func TestCascadeCRDGoesOnlyWithoutInstances(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/paid", "")
	// Deleting the CRD would take the Widget without asking this webhook.
	s.member.AddWebhook(sandbox.Webhook{Name: "billing", Resource: ruleWidgets, Operations: "DELETE",
		Deny: func(*admissionv1.AdmissionRequest) string { return "it is paid for" }})

	s.sweep(ruleDeleteWidgetCRD).ends(result.Blocked).because(result.CauseCRDInstances, "Widget default/paid")
	s.sweep(ruleDeleteWidgets + ruleDeleteWidgetCRD).ends(result.Blocked).because(result.CauseWebhookDenied)
	require.True(t, s.member.Alive(ruleWidgets, "paid"))

	s.member.Delete("validatingwebhookconfigurations", "billing")
	s.member.AwaitWebhooks()
	s.plan(ruleDeleteWidgets + ruleDeleteWidgetCRD).ends(result.Planned)
	s.sweep(ruleDeleteWidgets + ruleDeleteWidgetCRD).ends(result.Deleted)
	assert.True(t, s.member.Gone(sandbox.CRDs, ruleWidgets))
}

func TestCascadeIsLookedAtJustBeforeTheDelete(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.member.CreateNamespace("shop")
	s.beforeFirstWrite(func(string) { s.add("ConfigMap", "shop/late", ruleKept) })

	s.sweep(ruleDeleteWidgets+ruleDeleteShop, "--wait", "0s").ends(result.Blocked).because(result.CauseCascade, "ConfigMap shop/late")

	assert.True(t, s.member.Alive("namespaces", "shop"))
}

// Taking the last finalizer off is what removes a terminating owner, and sets the garbage collector on its dependents.
func TestCascadeKeptDependentStopsTheFreeingOfItsOwner(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string]string{
		"force": ruleForceWidgets,
		"release": `
- name: release
  release: [{resource: widgets.example.com, all: true}]
  finalizers: [example.com/cleanup]
  unless: [{exists: {resource: pods, selector: app=operator}, controller: true}]`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.add("Secret", "default/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "default/a", ruleHeld)))
			s.member.Delete(ruleWidgets, "a")

			run := s.sweep(steps, "--force", "--wait", "0s")

			require.Empty(t, s.writes())
			run.ends(result.Blocked).because(result.CauseCascade, "Secret default/precious")
		})
	}
}

// Without its finalizer orphan, an owner takes along the dependents that it was about to set free.
func TestCascadeKeptDependentStopsTheForcingOfOrphan(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 1)} // The garbage collector is down.
	s.add("Secret", "default/precious", ruleKept+", "+ruleOwnedBy(s.add("ConfigMap", "default/owner", "finalizers: [orphan]")))

	run := s.sweep("\n- {name: owner, delete: [{resource: configmaps, names: [owner]}], force: {finalizers: [orphan]}}", "--force", "--wait", "0s")

	require.Equal(t, []string{"delete configmaps default/owner"}, s.writes())
	run.ends(result.Blocked).because(result.CauseCascade, "Secret default/precious")
}

func TestCascadeIsShownInAPlan(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ConfigMap", "default/grandchild", ruleOwnedBy(s.add("Secret", "default/child", ruleOwnedBy(s.add("Widget", "default/a", "")))))
	s.add("ConfigMap", "default/bystander", "")
	s.addBoundClaim("data", "Delete", "")
	s.add("ServiceAccount", "shop/default", "")

	plan := s.plan(ruleDeleteWidgets+ruleDeleteShop, "-o", "wide").ends(result.Planned)

	assert.Equal(t, ruleFates{
		"Widget default/a": result.ObjectPlanned, "Secret default/child": result.ObjectCascade, "ConfigMap default/grandchild": result.ObjectCascade,
		"Namespace shop": result.ObjectPlanned, "ServiceAccount shop/default": result.ObjectCascade,
		"PersistentVolumeClaim shop/data": result.ObjectCascade, "PersistentVolume data": result.ObjectCascade,
	}, plan.fates())
	assert.Contains(t, plan.Stdout, "grandchild")
	assert.Contains(t, plan.Stdout, "PersistentVolume")
	assert.Empty(t, s.writes())
}

func TestCascadeTakesNothingThatAGuardHolds(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t, sandbox.CRD{Name: ruleOrders, Kind: "Order"})
	s.add("Widget", "shop/ordered", "")
	s.add("Order", "default/o-1", "", "spec: {widget: ordered}")

	s.sweep(ruleUnlessOrdered(ruleMatchOrder+", then: keep")+ruleDeleteShop, "--wait", "0s").
		ends(result.Blocked).because(result.CauseCascade, "Widget shop/ordered", "Order default/o-1")

	assert.Empty(t, s.writes())
}
