package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	trialDone            = "fleetsweep.io/decommissioned"
	trialBalancerCleanup = "service.kubernetes.io/load-balancer-cleanup"
)

func newTrialFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t, 1, "kyma-project.io/broker-plan-name=trial")
	f.member.InstallBTP()
	return f
}

func (f *fixture) runTrial(args ...string) *invocation {
	f.t.Helper()
	return f.run(append([]string{"run", "trial-decommission", "--cluster", f.member.Name, "--yes"}, args...)...)
}

func (f *fixture) trialIsMarked() bool {
	return f.hub.Get("secrets", f.member.Name).GetLabels()[trialDone] == "true"
}

func trialBalancer(m *sandbox.Cluster, namespace string) {
	m.Applyf(`{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: ingress, finalizers: [%s]},
  spec: {type: LoadBalancer, ports: [{port: 80}]}}`, namespace, trialBalancerCleanup)
}

// trialClaim makes a claim that is bound to the volume <namespace>-data. It needs the controllers.
func trialClaim(t *testing.T, m *sandbox.Cluster, namespace, reclaim string) {
	m.Applyf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s-data, annotations: {pv.kubernetes.io/provisioned-by: disks.example.com}}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: %[2]s
  csi: {driver: disks.example.com, volumeHandle: disk-of-%[1]s}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: %[1]s, name: data}
spec: {volumeName: %[1]s-data, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, namespace, reclaim)
	sandbox.Eventually(t, "the volume is bound", func() bool { return trialPhase(m.Get("persistentvolumes", namespace+"-data")) == "Bound" })
}

func trialPhase(volume *sandbox.Object) string {
	phase, _, _ := unstructured.NestedString(volume.Object, "status", "phase")
	return phase
}

// trialProvision stands in for a provisioner: once a volume is released, it deletes it.
func trialProvision(t *testing.T, m *sandbox.Cluster, volume string) {
	sandbox.Eventually(t, "the volume is released", func() bool { return trialPhase(m.Get("persistentvolumes", volume)) == "Released" })
	m.Delete("persistentvolumes", volume)
}

func TestTrialHonoursAUsersPruneMarkInFluxsNamespace(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	f.member.InstallFlux()
	f.member.Apply(`{apiVersion: v1, kind: Secret, metadata: {namespace: flux-system, name: sops, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}`)
	f.member.StartControllers()

	got := f.runTrial().exits(1).cluster(f.member.Name)

	assert.Equal(t, result.Blocked, got.Outcome)
	assert.Contains(t, got.Message, "flux-system/sops")
	assert.True(t, f.member.Alive("namespaces", "flux-system") && f.member.Alive("secrets", "flux-system/sops"))
}

// The operator of SAP/sap-btp-service-operator#331 needs a Secret in the instance's namespace.
func TestTrialIsEmptiedInOneCommandAndOnlyThenMarked(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.InstallFlux()
	m.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: a-module, labels: {operator.kyma-project.io/managed-by: kyma}}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: sap-btp-service-operator}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings}}`)
	m.Patch("namespaces", "flux-system", `{"metadata": {"annotations": {"fluxcd.controlplane.io/prune": "disabled"}}}`)
	m.Create(sandbox.BTPInstance("shop", "db"), sandbox.BTPBinding("shop", "login", "db"), sandbox.FluxKustomization(t, "shop", "apps"),
		sandbox.Deployment("shop", "web"), sandbox.Deployment("default", "hello"), sandbox.Deployment("kyma-system", "module"))
	trialBalancer(m, "shop")
	trialBalancer(m, "istio-system")
	m.StartControllers()
	trialClaim(t, m, "shop", "Delete")
	trialClaim(t, m, "kyma-system", "Delete")
	hasCredentials := func(*sandbox.Object) bool { return m.Alive("secrets", "shop/sap-btp-service-operator") }
	m.Operate(sandbox.Operator{Resource: sandbox.BTPBindings, Finalizer: sandbox.BTPFinalizer, When: hasCredentials})
	m.Operate(sandbox.Operator{Resource: sandbox.BTPInstances, Finalizer: sandbox.BTPFinalizer, When: hasCredentials})
	m.Operate(sandbox.Operator{Resource: "services", Finalizer: trialBalancerCleanup})

	plan := f.run("plan", "trial-decommission", "--cluster", m.Name).exits(0)
	require.Empty(t, m.Audit().Writes().Strings())
	assert.Contains(t, policyObjects(plan.cluster(m.Name), result.ObjectCascade), "PersistentVolume shop-data")
	running := f.start("apply", plan.reportPath, "--yes")
	sandbox.Eventually(t, "the namespaces are gone", func() bool {
		return !running.process.Running() || m.Gone("namespaces", "shop") && m.Gone("namespaces", "flux-system")
	})
	require.True(t, running.process.Running(), running.process.Stdout())
	assert.False(t, f.trialIsMarked(), "a volume remains")
	trialProvision(t, m, "shop-data")
	done := running.wait().exits(0).cluster(m.Name)

	assert.Equal(t, result.Deleted, done.Outcome)
	assert.Equal(t, policyObjects(plan.cluster(m.Name), result.ObjectPlanned),
		policyObjects(done, result.ObjectDeleted, result.ObjectReleased, result.ObjectMarked))
	assert.True(t, f.trialIsMarked())
	assert.Equal(t, []string{"a-module", "default", "istio-system", "kube-node-lease", "kube-public", "kube-system", "kyma-system"}, m.Keys("namespaces"))
	assert.Equal(t, []string{"kyma-system/module"}, m.Keys("deployments"))
	assert.Equal(t, []string{"default/kubernetes", "istio-system/ingress"}, m.Keys("services"))
	assert.Equal(t, []string{"kyma-system-data"}, m.Keys("persistentvolumes"))
	assert.True(t, m.Gone("configmaps", "default/settings"))

	writes := m.Audit().Writes().Succeeded().Strings()
	var order []int
	for _, write := range []string{"flux-system/kustomize-controller", "shop/apps", "shop/login", "shop/db", "shop/ingress", "namespaces shop"} {
		order = append(order, slices.IndexFunc(writes, func(w string) bool { return strings.HasSuffix(w, write) }))
	}
	assert.IsIncreasing(t, append([]int{-1}, order...), writes)
	assert.Empty(t, m.Audit().Of("delete", "persistentvolumes"), "deleting it before its provisioner does can leak the disk")
	assert.Equal(t, result.Clean, f.runTrial().exits(0).cluster(m.Name).Outcome)
}

func TestTrialWithSomethingKeptLeavesItsNamespaceAndTheRecord(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.Create(sandbox.With(sandbox.BTPInstance("shop", "db"), "true", "metadata", "annotations", "services.cloud.sap.com/preventDeletion"))
	m.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: legal, labels: {fleetsweep.io/keep: "true"}}}`)
	trialBalancer(m, "legal")
	m.CreateNamespace("scratch")
	trialBalancer(m, "monitoring")
	m.ApplyObjects(withAnnotation(sandbox.NewObject("v1", "Namespace", "", "charted"), "helm.sh/resource-policy", "keep"))
	m.Create(sandbox.BTPInstance("legal", "archive"), sandbox.BTPInstance("monitoring", "logs"), sandbox.BTPInstance("charted", "db"))
	m.StartControllers()

	c := f.runTrial("--set", "exceptNamespaces=mon*").exits(0).cluster(m.Name)

	assert.Equal(t, result.Kept, c.Outcome)
	assert.Equal(t, []string{
		"Namespace charted", "Namespace legal", "Namespace shop", "Service legal/ingress",
		"ServiceInstance charted/db", "ServiceInstance legal/archive", "ServiceInstance monitoring/logs", "ServiceInstance shop/db",
	}, policyObjects(c, result.ObjectKept))
	assert.Equal(t, []string{"delete namespaces scratch"}, m.Audit().Writes().Strings())
	assert.Empty(t, f.hub.Audit().Writes().Strings())
}

const trialKeep = `{"metadata":{"labels":{"fleetsweep.io/keep":"true"}}}`

func TestTrialHonoursANamespaceThatIsMarkedAfterThePlan(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(sandbox.BTPInstance("shop", "db"), sandbox.BTPBinding("shop", "login", "db"), sandbox.FluxKustomization(t, "shop", "apps"),
		sandbox.NewObject("v1", "ConfigMap", "default", "settings"))
	trialBalancer(m, "shop")
	m.StartControllers()
	trialClaim(t, m, "shop", "Retain")
	m.Delete("persistentvolumeclaims", "shop/data")
	m.WaitGone("persistentvolumeclaims", "shop/data")
	plan := f.run("plan", "trial-decommission", "--cluster", m.Name, "--set", "record=delete", "--set", "retainedVolumes=delete").exits(0)

	m.Patch("namespaces", "shop", trialKeep)
	m.Patch("namespaces", "default", trialKeep)
	c := f.start("apply", plan.reportPath, "--yes").endsAs(result.Kept)

	assert.Equal(t, []string{
		"ConfigMap default/settings", "Kustomization shop/apps", "Namespace default", "Namespace shop", "Service shop/ingress",
		"ServiceBinding shop/login", "ServiceInstance shop/db",
	}, policyObjects(c, result.ObjectKept))
	assert.ElementsMatch(t, []string{
		"delete deployments flux-system/kustomize-controller", "delete deployments flux-system/source-controller", "delete namespaces flux-system",
	}, m.Audit().Writes().Succeeded().Strings())
	assert.True(t, f.hub.Alive("secrets", m.Name))
}

func TestBTPCleanupHonoursOnlyItsOwnMarkOnANamespace(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.ApplyObjects(withLabel(sandbox.NewObject("v1", "Namespace", "", "lapsed"), "fleetsweep.io/keep", "2020-01-01"),
		withAnnotation(sandbox.NewObject("v1", "Namespace", "", "charted"), "helm.sh/resource-policy", "keep"))
	m.Create(sandbox.BTPInstance("shop", "db"), sandbox.BTPBinding("shop", "login", "db"),
		sandbox.BTPInstance("lapsed", "db"), sandbox.BTPInstance("charted", "db"))
	m.OperateBTP(0)
	plan := f.run("plan", "btp-cleanup", "--cluster", m.Name).exits(0)

	m.Patch("namespaces", "shop", trialKeep)
	f.start("apply", plan.reportPath, "--yes").endsAs(result.Kept)

	assert.Equal(t, []string{"shop/db"}, m.Keys(sandbox.BTPInstances))
	assert.True(t, m.Alive(sandbox.BTPInstances, "shop/db"))
	assert.True(t, m.Alive(sandbox.BTPBindings, "shop/login"))
}

func TestTrialIsBlockedByFluxInANamespaceThatItMustLeave(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(fluxWorkload("shop"))
	trial := f.teardown("trial-decommission")

	assert.Contains(t, trial.endsUntouched(result.Blocked, "--set", "exceptNamespaces=flux-*").Message, "flux-uninstall")
	m.Patch("namespaces", "flux-system", trialKeep)
	assert.Contains(t, trial.endsUntouched(result.Blocked).Message, "flux-uninstall")
}

func TestTrialRefusesToDeleteTheRecordOfAClusterWithExceptions(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	for _, exception := range []string{"exceptNamespaces=monitoring", "exceptResources=secrets"} {
		assert.Contains(t, f.runTrial("--set", "record=delete", "--set", exception).exits(2).Stderr, "record=mark")
	}
	assert.True(t, f.hub.Alive("secrets", f.member.Name))
	assert.Empty(t, f.member.Audit())
}

func TestTrialDoesNotDeleteTheRecordOfAClusterWithAMarkedNamespaceOfKymas(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	f.member.CreateNamespace("kyma-system")
	f.member.Patch("namespaces", "kyma-system", trialKeep)

	got := f.runTrial("--set", "record=delete").endsAs(result.Kept)

	assert.Equal(t, []string{"Namespace kyma-system"}, namesWith(got, result.ObjectKept))
	assert.True(t, f.hub.Alive("secrets", f.member.Name))
	assert.Empty(t, f.member.Audit().Writes())
}

func TestTrialIsDoneThoughTheClusterGoesWithItsRecord(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	addBTPPair(f.member)
	f.member.OperateBTP(0)
	f.member.StartControllers()
	f.interceptBTP(func(x *sandbox.Exchange) {
		if f.hub.Gone("secrets", f.member.Name) {
			x.Fail(http.StatusUnauthorized)
		}
	})

	f.runTrial("--set", "record=delete").endsAs(result.Deleted)

	assert.True(t, f.member.Gone("namespaces", "shop"))
	assert.True(t, f.hub.Gone("secrets", f.member.Name))
}

func TestTrialStopsFluxOperatorBeforeItReleasesResourceSets(t *testing.T) {
	t.Parallel()
	const resourceSets = "resourcesets.fluxcd.controlplane.io"
	f := newTrialFixture(t)
	m := f.member
	installFluxInstance(t, m, nil)
	m.Install(sandbox.CRD{Name: resourceSets, Kind: "ResourceSet"})
	m.Create(withLabel(sandbox.Deployment("operators", "renamed"), "app.kubernetes.io/name", "flux-operator"),
		withFinalizers(sandbox.NewObject("fluxcd.controlplane.io/v1", "ResourceSet", "shop", "apps"), fluxInstanceFinalizer))
	m.StartControllers()
	sandbox.Eventually(t, "Pods can be made", func() bool { return m.Exists("serviceaccounts", "operators/default") })
	m.Apply(`{apiVersion: v1, kind: Pod, metadata: {namespace: operators, name: lingering, labels: {app.kubernetes.io/name: flux-operator}},
  spec: {containers: [{name: main, image: example.com/none}]}}`)

	run := f.teardown("trial-decommission").begin()
	m.WaitGone("deployments", "operators/renamed")
	sandbox.Eventually(t, "the run waits for Pods", func() bool { return len(m.Audit().Of("watch", "pods")) > 0 })
	assert.Equal(t, []string{fluxInstanceFinalizer}, m.Get(resourceSets, "shop/apps").GetFinalizers())
	m.Delete("pods", "operators/lingering")
	run.endsAs(result.Deleted)

	assertWritesInOrder(t, m.Audit(), "delete deployments operators/renamed", "patch resourcesets shop/apps", "delete namespaces shop")
	assert.Empty(t, slices.Concat(m.Keys(resourceSets), m.Keys(fluxInstances), m.Keys("deployments")))
}

func TestTrialVolumeThatRemainsHoldsTheRecordBack(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.StartControllers()
	trialClaim(t, m, "shop", "Retain")
	trialClaim(t, m, "earlier", "Delete")
	m.Delete("namespaces", "earlier")
	m.WaitGone("persistentvolumeclaims", "earlier/data")

	c := f.runTrial().exits(1).cluster(m.Name)
	assert.Equal(t, result.Blocked, c.Outcome)
	assert.Contains(t, c.Message, "earlier-data")

	trialProvision(t, m, "earlier-data")
	m.WaitGone("persistentvolumes", "earlier-data")
	c = f.runTrial().exits(0).cluster(m.Name)
	assert.Equal(t, []string{"PersistentVolume shop-data"}, policyObjects(c, result.ObjectKept))
	assert.Empty(t, f.hub.Audit().Writes().Strings())

	c = f.runTrial("--set", "retainedVolumes=delete", "--set", "record=delete").exits(0).cluster(m.Name)
	require.Len(t, c.Leftovers, 1)
	assert.Contains(t, c.Leftovers[0].Reason, "disk-of-shop")
	assert.Empty(t, m.Keys("persistentvolumes"))
	assert.True(t, f.hub.Gone("secrets", m.Name))
}

func TestTrialForcesAUsersDeadOperatorButNeverALoadBalancer(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: held, finalizers: [example.com/cleanup]}}")
	trialBalancer(m, "shop")
	m.StartControllers()

	stuck := f.runTrial("--force", "--wait", "0").exits(1)
	assert.Equal(t, result.Stuck, stuck.cluster(m.Name).Outcome)
	assert.Equal(t, []string{"delete services shop/ingress"}, m.Audit().Writes().Strings())
	assert.False(t, f.trialIsMarked())

	m.Operate(sandbox.Operator{Resource: "services", Finalizer: trialBalancerCleanup})
	m.WaitGone("services", "shop/ingress")
	assert.Equal(t, result.Forced, f.run("retry", stuck.reportPath, "--yes", "--force", "--wait", "0").exits(0).cluster(m.Name).Outcome)
	assert.True(t, m.Gone("namespaces", "shop"))
	assert.True(t, f.trialIsMarked())
}

func TestTrialLeavesMembersThatAreNotDueTrials(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	f.hub.Register("paying", f.member.Access, "kyma-project.io/broker-plan-name=aws", "fleetsweep.io/expires=2020-01-01")

	assert.Contains(t, f.run("run", "trial-decommission", "--all", "--yes").exits(2).Stderr, "no member is eligible for trial-decommission, of 2 selected")
	f.hub.Register(f.member.Name, f.member.Access, btpTrial, "fleetsweep.io/expires=2099-01-01")
	assert.Contains(t, f.run("run", "trial-decommission", "--all", "--older-than", "1ms", "--yes").exits(2).Stderr, "no member is eligible")
	assert.Contains(t, f.runTrial().exits(2).Stderr, "it expires at 2099-01-02")
	assert.Contains(t, f.run("run", "trial-decommission", "--all", "--older-than", "0s", "--yes").exits(2).Stderr, "more than zero")
	assert.Empty(t, f.member.Audit())
}

func TestTrialLeavesTheExceptedResourcesInDefaultInEveryStep(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	trialBalancer(m, "default")
	m.Create(sandbox.BTPInstance("default", "db"), sandbox.NewObject("v1", "ConfigMap", "default", "settings"),
		sandbox.NewObject("v1", "Secret", "default", "login"))

	assert.Contains(t, f.runTrial("--set", "exceptNamespaces=Prod").exits(2).Stderr, "lower-case")
	assert.Contains(t, f.teardown("trial-decommission").endsUntouched(result.Blocked, "--set", "exceptResources=configmps").Message, "configmps")

	// The instance may need anything in its namespace.
	f.teardown("trial-decommission").endsUntouched(result.Kept, "--set", "exceptResources=svc,ServiceInstance")

	m.Patch(sandbox.BTPInstances, "default/db", noFinalizers)
	m.Delete(sandbox.BTPInstances, "default/db")
	f.runTrial("--set", "exceptResources=svc,ConfigMap").exits(0)
	assert.Equal(t, []string{"delete secrets default/login"}, m.Audit().Writes().Strings())
}
