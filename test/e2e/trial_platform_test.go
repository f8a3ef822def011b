package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const gateways = "gateways.gateway.networking.k8s.io"

func installGateways(t *testing.T, m *sandbox.Cluster) {
	crd := sandbox.Parse(t, sandbox.CRD{Name: gateways, Kind: "Gateway"}.YAML())[0]
	m.ApplyObjects(withAnnotation(crd, "api-approved.kubernetes.io", "unapproved, a stand-in"))
}

func TestTrialLeavesThePlatformsNamespacesAndWhatAKeptInstanceNeeds(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	namespace := func(name string) *sandbox.Object { return sandbox.NewObject("v1", "Namespace", "", name) }
	m.ApplyObjects(namespace("openshift"), namespace("openshift-ingress"), namespace("cattle-system"), namespace("gke-managed-system"),
		withLabel(namespace("extension"), "resources.gardener.cloud/managed-by", "gardener"),
		withLabel(namespace("component"), "gardener.cloud/role", "system-component"),
		withLabel(namespace("no-cleanup"), "shoot.gardener.cloud/no-cleanup", "true"),
		withAnnotation(namespace("local"), "management.cattle.io/system-namespace", "true"))
	trialBalancer(m, "openshift-ingress")
	trialBalancer(m, "extension")
	protected := func(namespace string) *sandbox.Object {
		return withAnnotation(sandbox.BTPInstance(namespace, "db"), btpPreventDeletion, "true")
	}
	m.Create(protected("shop"), sandbox.With(protected("billing"), "subaccount-2", "spec", "btpAccessCredentialsSecret"),
		sandbox.NewObject("v1", "Secret", "management", "shop-sap-btp-service-operator"), sandbox.NewObject("v1", "Secret", "accounts", "subaccount-2"),
		sandbox.Deployment("operators", "sap-btp-operator-controller-manager"),
		sandbox.NewObject("v1", "Secret", "scratch", "other-sap-btp-service-operator"))

	plan := f.start("plan", "trial-decommission", "--cluster", m.Name).endsAs(result.Planned)

	assert.Equal(t, []string{"Namespace scratch"}, policyObjects(plan, result.ObjectPlanned))
	assert.Subset(t, policyObjects(plan, result.ObjectKept), []string{"Namespace accounts", "Namespace management", "Namespace operators"})
}

func TestTrialRemovesOwnersWebhooksAndAPIsBeforeWhatTheyNeed(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	installGateways(t, m)
	m.Install(sandbox.CRD{Name: "brokers.example.com", Kind: "Broker"})
	for _, owner := range m.Create(sandbox.NewObject("gateway.networking.k8s.io/v1", "Gateway", "shop", "gateway"),
		sandbox.NewObject("example.com/v1", "Broker", "shop", "broker")) {
		m.Applyf(`{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: %s, finalizers: [%s], %s},
  spec: {type: LoadBalancer, ports: [{port: 80}]}}`, owner.GetName(), trialBalancerCleanup, ruleOwnedBy(owner))
	}
	m.Apply(`
{apiVersion: v1, kind: Service, metadata: {namespace: tools, name: backend}, spec: {ports: [{port: 443}]}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: gadgets, kind: Gadget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: tools, name: missing}}}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: shop, name: one}}`)
	for name, backend := range map[string]string{"users": "tools", "platforms": "kyma-system"} {
		m.Applyf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.example.com
  clientConfig: {service: {namespace: %[2]s, name: missing}}
  rules: [{operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]s}}
  sideEffects: None
  admissionReviewVersions: [v1]`, name, backend)
	}
	m.StartControllers()
	m.Operate(sandbox.Operator{Resource: "services", Finalizer: trialBalancerCleanup})
	registerDeadAPI(t, m, "v1", "users.example.com", "tools")
	f.hub.Register(m.Name, m.Distant(100*time.Millisecond), btpTrial)

	f.runTrial().endsAs(result.Deleted)

	assertWritesInOrder(t, m.Audit(), "delete brokers shop/broker", "delete gadgets shop/one", "delete customresourcedefinitions gadgets.example.com",
		"delete validatingwebhookconfigurations users", "delete apiservices v1.users.example.com", "delete namespaces tools")
	assert.Contains(t, m.Audit().Writes().Strings(), "delete gateways shop/gateway")
	assert.Empty(t, m.Audit().Of("delete", "services"), "their owners would make them again")
	assert.Equal(t, []string{metav1.NamespaceDefault + "/kubernetes"}, m.Keys("services"))
	assert.Equal(t, []string{"platforms"}, m.Keys("validatingwebhookconfigurations"))
}

func TestTrialDoesNotDeleteTheRecordOfAClusterWithAnyKeepMark(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	m.Patch(sandbox.CRDs, sandbox.BTPInstances, `{"metadata":{"annotations":{"helm.sh/resource-policy":"keep"}}}`)
	m.Create(sandbox.NewObject("v1", "Secret", "kyma-system", "licence"))
	m.Apply(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: archive, annotations: {helm.sh/resource-policy: keep}}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: disks.example.com, volumeHandle: archive}}`)
	trial := f.teardown("trial-decommission", "--set", "record=delete")

	assert.Equal(t, []string{"PersistentVolume archive"}, namesWith(trial.endsUntouched(result.Kept), result.ObjectKept))

	m.Patch("persistentvolumes", "archive", `{"metadata":{"annotations":null}}`)
	plan := f.start(append([]string{"plan"}, trial.args...)...)
	plan.endsAs(result.Planned)
	m.Patch("secrets", "kyma-system/licence", trialKeep)
	got := f.start("apply", plan.reportPath, "--yes").endsAs(result.Kept)
	assert.Equal(t, []string{"Secret kyma-system/licence"}, namesWith(got, result.ObjectKept))
	assert.True(t, f.hub.Alive("secrets", m.Name))
}

func TestTrialNeverForcesTheFinalizerOfAGatewaysLoadBalancer(t *testing.T) {
	t.Parallel()
	f := newTrialFixture(t)
	m := f.member
	installGateways(t, m)
	finalizers := []string{"gateway.k8s.aws/alb", "gateway.finalizer.networking.gke.io"}
	gateway := m.Create(withFinalizers(sandbox.NewObject("gateway.networking.k8s.io/v1", "Gateway", "shop", "public"), finalizers...))[0]
	// As an owner it is in a step that forces by a pattern.
	m.Applyf("{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: public, %s}, spec: {type: LoadBalancer, ports: [{port: 80}]}}",
		ruleOwnedBy(gateway))

	got := f.teardown("trial-decommission").ends(result.Stuck, "--force", "--wait", "0s")

	assert.Equal(t, finalizers, m.Get(gateways, "shop/public").GetFinalizers())
	assert.NotContains(t, got.Message, "force.finalizers", "a built-in policy has no such setting")

	including := f.cli.WriteFile("policy.yaml", "{apiVersion: fleetsweep.io/v1, kind: Policy, metadata: {name: own}, spec: {steps: [{include: trial-decommission}]}}")
	assert.Contains(t, f.teardown(including).ends(result.Stuck, "--wait", "0s").Message, "take the finalizer off by hand", "nor has a file that includes it")
}
