package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	fluxInstances         = "fluxinstances.fluxcd.controlplane.io"
	fluxInstanceFinalizer = "fluxcd.controlplane.io/finalizer"
	fluxInstanceKey       = "flux-system/flux"
)

func fluxWorkload(namespace string) *sandbox.Object {
	return withLabel(sandbox.Deployment(namespace, "web"), "kustomize.toolkit.fluxcd.io/name", "apps")
}

// fluxPod is a controller's Pod that outlives its Deployment.
func fluxPod(m *sandbox.Cluster) (key string) {
	m.Apply(`{apiVersion: v1, kind: Pod, metadata: {namespace: flux-system, name: kustomize-controller-1, labels: {app: kustomize-controller}},
  spec: {serviceAccountName: kustomize-controller, containers: [{name: main, image: example.com/none}]}}`)
	return "flux-system/kustomize-controller-1"
}

// installFluxInstance installs the objects and a stand-in Flux as flux-operator would, with more entries in the inventory.
func installFluxInstance(t *testing.T, m *sandbox.Cluster, objects []*sandbox.Object, entries ...string) {
	t.Helper()
	m.Install(sandbox.CRD{Name: fluxInstances, Kind: "FluxInstance"})
	for _, o := range append(sandbox.FluxStandIn(t, "flux-system"), objects...) {
		withLabel(withLabel(o, "fluxcd.controlplane.io/name", "flux"), "fluxcd.controlplane.io/namespace", "flux-system")
		withAnnotation(o, "kustomize.toolkit.fluxcd.io/prune", "Disabled")
		if o.GetKind() == "Namespace" {
			withAnnotation(o, "fluxcd.controlplane.io/prune", "disabled")
		}
		m.ApplyObjects(o)
		name := strings.ReplaceAll(o.GetName(), ":", "__")
		entries = append(entries, strings.Join([]string{o.GetNamespace(), name, o.GroupVersionKind().Group, o.GetKind()}, "_"))
	}
	var inventory []any
	for _, id := range entries {
		inventory = append(inventory, map[string]any{"id": id, "v": "v1"})
	}
	instance := withFinalizers(sandbox.NewObject("fluxcd.controlplane.io/v1", "FluxInstance", "flux-system", "flux"), fluxInstanceFinalizer)
	m.Create(sandbox.With(instance, inventory, "status", "inventory", "entries"))
}

// A kind that this tool has never heard of goes too (fluxcd/terraform-provider-flux#597).
func TestFluxUninstallRemovesWhatTheCLIInstalledAndLeavesWorkloads(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	installed := m.InstallFlux()
	newer := sandbox.Parse(t, sandbox.CRD{Name: "novelties.future.fluxcd.io", Kind: "Novelty"}.YAML())[0]
	m.ApplyObjects(withLabel(newer, "app.kubernetes.io/part-of", "flux"))
	m.Create(sandbox.FluxKustomization(t, "flux-system", "flux-system"), sandbox.FluxKustomization(t, "shop", "apps"), fluxWorkload("shop"),
		withFinalizers(sandbox.NewObject("future.fluxcd.io/v1", "Novelty", "shop", "new"), sandbox.FluxFinalizer))
	m.Delete(sandbox.FluxKustomizations, "shop/apps") // a terminating one needs no force either
	m.StartControllers()
	sandbox.Eventually(t, "every Deployment has its Pod", func() bool { return len(m.Keys("pods")) == len(m.Keys("deployments")) })

	got := f.teardown("flux-uninstall").goesAsPlanned(result.Deleted)

	for _, o := range installed {
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		assert.True(t, m.Gone(resource.GroupResource().String(), sandbox.Key(o)), "%s %s", o.GetKind(), o.GetName())
	}
	assert.Empty(t, m.Keys(sandbox.CRDs))
	assert.True(t, m.Alive("deployments", "shop/web"))
	assert.Len(t, got.Decisions, 3, "only objects that have the finalizer are patched")
}

// A Deployment that is gone says nothing about its Pods (controlplaneio-fluxcd/flux-operator#84). A controller that
// does not stop is a hard gate, in a later run too.
func TestFluxUninstallTouchesNothingElseWhileAControllerRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(sandbox.FluxKustomization(t, "shop", "apps"))
	pod := fluxPod(m)
	flux := f.teardown("flux-uninstall", "--set", "keepNamespace=true")

	got := flux.ends(result.Blocked, "--wait", "1s", "--force")
	assert.Contains(t, accountOf(got), pod)
	assert.ElementsMatch(t, []string{
		"delete deployments flux-system/kustomize-controller", "delete deployments flux-system/source-controller",
	}, m.Audit().Writes().Strings())

	mark := m.Mark()
	run := flux.begin()
	sandbox.Eventually(t, "the run waits for the Pod", func() bool { return len(m.AuditSince(mark).Of("watch", "pods")) > 0 })
	assert.Empty(t, m.AuditSince(mark).Writes())
	m.Delete("pods", pod)
	run.endsAs(result.Deleted)
	assert.Empty(t, m.Keys(sandbox.CRDs))
	assert.True(t, m.Alive("namespaces", "flux-system"))
}

// fluxcd/flux2#3445
func TestFluxUninstallLeavesASecondInstallationAndWhatIsShared(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.ApplyObjects(slices.Concat(sandbox.FluxStandIn(t, "tenant"), sandbox.FluxStandIn(t, "flux-system"))...)
	m.Create(sandbox.FluxKustomization(t, "tenant", "apps"), sandbox.FluxKustomization(t, "flux-system", "apps"))

	got := f.teardown("flux-uninstall").goesAsPlanned(result.Kept)

	assert.Equal(t, []string{"tenant/kustomize-controller", "tenant/source-controller"}, m.Keys("deployments"))
	assert.True(t, m.Alive("clusterrolebindings", "crd-controller-tenant"))
	assert.True(t, m.Gone("clusterrolebindings", "crd-controller-flux-system"))
	assert.Len(t, namesWith(got, result.ObjectKept), 2, "the CRDs")
	assert.Empty(t, m.Audit().Writes().Of("", sandbox.FluxKustomizations))
	assert.True(t, m.Alive("namespaces", "flux-system"), "the other controllers would prune for the Kustomization in it")
}

func TestFluxUninstallLeavesANamespaceThatHoldsWorkloads(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(withLabel(sandbox.NewObject("v1", "ConfigMap", "flux-system", "settings"), "kustomize.toolkit.fluxcd.io/name", "apps"))

	got := f.teardown("flux-uninstall").ends(result.Deleted)

	assert.True(t, m.Alive("namespaces", "flux-system"))
	assert.Contains(t, accountOf(got), "ConfigMap flux-system/settings")
}

func TestFluxUninstallFollowsAnInventoryWithoutForce(t *testing.T) {
	t.Parallel()
	for name, available := range map[string]int64{"operator alive": 1, "operator dead": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 1)
			m := f.member
			unlabelled := append(sandbox.ClusterRole("flux:extra"), sandbox.NewObject("v1", "ConfigMap", "flux-system", "extra"))
			installFluxInstance(t, m, unlabelled, "flux-system_not-owned__ConfigMap", "shop_old_gone.example.com_Gone")
			operator := withLabel(sandbox.Deployment("flux-system", "flux-operator"), "app.kubernetes.io/name", "flux-operator")
			status := map[string]any{"replicas": int64(1), "readyReplicas": available, "availableReplicas": available}
			m.Create(sandbox.With(operator, status, "status"), sandbox.NewObject("v1", "ConfigMap", "flux-system", "not-owned"),
				sandbox.FluxKustomization(t, "shop", "apps"), fluxWorkload("shop"))
			if available > 0 {
				m.Operate(sandbox.Operator{Resource: fluxInstances, Finalizer: fluxInstanceFinalizer})
			}

			f.teardown("flux-uninstall").goesAsPlanned(result.Deleted)

			assertWritesInOrder(t, m.Audit(),
				"patch fluxinstances "+fluxInstanceKey,
				"delete deployments flux-system/kustomize-controller",
				"patch kustomizations shop/apps",
				"delete kustomizations shop/apps",
				"delete clusterroles flux:extra",
				"delete customresourcedefinitions "+sandbox.FluxKustomizations,
				"delete fluxinstances "+fluxInstanceKey)
			assert.Empty(t, m.Keys(fluxInstances))
			assert.Equal(t, []string{fluxInstances}, m.Keys(sandbox.CRDs))
			assert.Equal(t, []string{"flux-system/flux-operator", "shop/web"}, m.Keys("deployments"))
			assert.True(t, m.Gone("configmaps", "flux-system/extra"))
			assert.True(t, m.Alive("configmaps", "flux-system/not-owned"))
		})
	}
}

func TestFluxUninstallIsBlockedByAUsersPauseAKeptInstanceOrABadInventory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	installFluxInstance(t, m, nil)
	fluxPod(m)
	flux := f.teardown("flux-uninstall")

	m.Patch(fluxInstances, fluxInstanceKey, `{"metadata":{"annotations":{"fluxcd.controlplane.io/reconcile":"Disabled"}}}`)
	assert.Contains(t, accountOf(flux.endsUntouched(result.Blocked)), "paused")

	m.Patch(fluxInstances, fluxInstanceKey, `{"metadata":{"annotations":{"fluxcd.controlplane.io/reconcile":null,"fleetsweep.io/keep":"true"}}}`)
	assert.Contains(t, accountOf(flux.endsUntouched(result.Blocked)), "keep mark")

	m.Patch(fluxInstances, fluxInstanceKey, `{"status":{"inventory":{"entries":[{"id":"nonsense"}]}}}`, "status")
	assert.Contains(t, flux.endsUntouched(result.Blocked).Message, `"nonsense"`)
}

// An error is not just logged: the instance and its inventory stay for the next run, which knows the pause as its own.
func TestFluxUninstallKeepsTheInventoryUntilItIsDone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	installFluxInstance(t, m, []*sandbox.Object{sandbox.NewObject("v1", "ConfigMap", "flux-system", "extra")})
	link := m.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", "configmaps") {
			x.Fail(http.StatusForbidden)
		}
	})
	f.hub.Register(m.Name, link.Access)
	flux := f.teardown("flux-uninstall")

	flux.begin().wait().exits(1)
	assert.Equal(t, []string{fluxInstanceFinalizer}, m.Get(fluxInstances, fluxInstanceKey).GetFinalizers())

	link.SetHook(nil)
	m.Delete(fluxInstances, fluxInstanceKey) // by hand, with no operator to let it go
	flux.ends(result.Deleted)
	assert.True(t, m.Gone("configmaps", "flux-system/extra"))
	assert.Empty(t, m.Keys(fluxInstances))
}

// What is protected is neither released nor waited for, and another controller's finalizer is never taken.
func TestFluxUninstallHonoursThePruneMarkAndOtherFinalizers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	installFluxInstance(t, m, nil)
	m.Create(withLabel(sandbox.FluxKustomization(t, "shop", "protected"), "fluxcd.controlplane.io/prune", "Disabled"),
		withFinalizers(sandbox.FluxKustomization(t, "shop", "backed-up"), "example.com/backup"))
	flux := f.teardown("flux-uninstall")

	flux.ends(result.Stuck, "--wait", "1s", "--force")
	assert.Equal(t, []string{"example.com/backup"}, m.Get(sandbox.FluxKustomizations, "shop/backed-up").GetFinalizers())

	m.Patch(sandbox.FluxKustomizations, "shop/backed-up", noFinalizers)
	flux.ends(result.Kept)
	assert.Equal(t, []string{sandbox.FluxFinalizer}, m.Get(sandbox.FluxKustomizations, "shop/protected").GetFinalizers())
	assert.Equal(t, []string{fluxInstances, sandbox.FluxKustomizations}, m.Keys(sandbox.CRDs))
}

func TestFluxUninstallHonoursAUsersPruneMarkButNotTheOperators(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	marked := func(o *sandbox.Object) *sandbox.Object {
		return withAnnotation(o, "kustomize.toolkit.fluxcd.io/prune", "disabled")
	}
	flux := f.teardown("flux-uninstall")

	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(marked(sandbox.NewObject("v1", "Secret", "flux-system", "deploy-key")))
	assert.Contains(t, flux.ends(result.Blocked).Message, "Secret flux-system/deploy-key")
	assert.True(t, m.Alive("namespaces", "flux-system"))

	installFluxInstance(t, m, []*sandbox.Object{sandbox.FluxKustomization(t, "flux-system", "flux-system")})
	m.Create(marked(sandbox.FluxKustomization(t, "shop", "protected")), sandbox.FluxKustomization(t, "shop", "apps"))
	flux.ends(result.Kept)
	assert.Equal(t, []string{"shop/protected"}, m.Keys(sandbox.FluxKustomizations))
	assert.True(t, m.Alive(sandbox.FluxKustomizations, "shop/protected"))
	assert.Empty(t, m.Keys("deployments"))
}

// Only the status code says that a kind is absent, whatever the message.
func TestFluxUninstallDoesNotTakeAFailedListForAnAbsentKind(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(sandbox.FluxKustomization(t, "shop", "apps"))
	f.hub.Register(m.Name, m.Link(func(x *sandbox.Exchange) {
		if x.Is("list", sandbox.FluxKustomizations) {
			x.Fail(http.StatusForbidden)
		}
	}).Access)

	f.teardown("flux-uninstall").ends(result.Failed)
	assert.Len(t, m.Keys(sandbox.CRDs), 2)
}

func TestFluxUninstallPausesResourceSetsAndLeavesTheirWorkloads(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	installFluxInstance(t, m, nil)
	m.OperateResourceSet("shop", "apps", sandbox.FluxKustomization(t, "shop", "apps"), sandbox.Deployment("shop", "web"))

	got := f.teardown("flux-uninstall").goesAsPlanned(result.Deleted)

	assert.Contains(t, accountOf(got), "ResourceSet shop/apps will stay, paused")
	assert.Equal(t, []string{fluxInstances, sandbox.FluxResourceSets}, m.Keys(sandbox.CRDs))
	m.Delete(sandbox.FluxResourceSets, "shop/apps")
	m.WaitGone(sandbox.FluxResourceSets, "shop/apps")
	assert.True(t, m.Alive("deployments", "shop/web"))
}

func TestFluxUninstallLeavesANamespaceThatHoldsADecryptionKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: flux-system, name: keys}, stringData: {identity.agekey: private}}")

	assert.Contains(t, accountOf(f.teardown("flux-uninstall").ends(result.Deleted)), "Secret flux-system/keys")
	assert.True(t, m.Alive("namespaces", "flux-system"))
}
