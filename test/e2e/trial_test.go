package e2e

import (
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
	m.CreateNamespace("monitoring")
	m.StartControllers()

	c := f.runTrial("--set", "record=delete", "--set", "exceptNamespaces=mon*").exits(0).cluster(m.Name)

	assert.Equal(t, result.Kept, c.Outcome)
	assert.Equal(t, []string{"Namespace legal", "Namespace shop", "ServiceInstance shop/db"}, policyObjects(c, result.ObjectKept))
	assert.Equal(t, []string{"delete namespaces scratch"}, m.Audit().Writes().Strings())
	assert.Empty(t, f.hub.Audit().Writes().Strings())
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

	assert.Contains(t, f.run("run", "trial-decommission", "--all", "--yes").exits(2).Stderr, "none of the 2 selected members is eligible")
	assert.Empty(t, f.member.Audit())
}
