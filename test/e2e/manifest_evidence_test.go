package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	manifestCleanup = "example.com/cleanup"
	manifestService = "---\n{apiVersion: v1, kind: Service, metadata: {name: operator}, spec: {ports: [{port: 443}]}}\n"
)

func gadget(metadata, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: example.com/v1, kind: Gadget, metadata: {%s}, spec: {%s}}\n", metadata, spec)
}

// registeredWebhook is a fail-closed webhook as an operator registers it for itself.
func registeredWebhook(name, service, group, resource, operations string) string {
	return fmt.Sprintf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: %[1]s.example.com
    clientConfig: {service: {namespace: default, name: %[2]s}}
    rules: [{apiGroups: [%[3]q], apiVersions: ["*"], resources: [%[4]s], operations: [%[5]s]}]
    sideEffects: None
    admissionReviewVersions: [v1]
`, name, service, group, resource, operations)
}

// helm/helm#31333
func TestManifestUninstallLeavesWhatAHelmReleaseOwns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Apply(manifestOperator + manifestSettings)
	uninstall := f.uninstallManifest(manifestOperator + manifestSettings)
	plan := f.start(append([]string{"plan"}, uninstall.args...)...)
	plan.endsAs(result.Planned)

	m.Patch("configmaps", "default/settings", `{"metadata":{"annotations":{"meta.helm.sh/release-name":"shop","meta.helm.sh/release-namespace":"default"}}}`)
	m.Apply("{apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.shop.v1, labels: {owner: helm, name: shop, status: deployed}}}")
	message := uninstall.endsUntouched(result.Blocked).Message
	assert.Contains(t, message, "ConfigMap default/settings")
	assert.Contains(t, message, "helm-uninstall --set release=shop --set namespace=default")
	f.start("apply", plan.reportPath, "--yes").endsAs(result.Kept)
	assert.True(t, m.Alive("configmaps", "default/settings"))

	m.Delete("secrets", "default/sh.helm.release.v1.shop.v1")
	uninstall.ends(result.Deleted)
	assert.True(t, m.Gone("configmaps", "default/settings"))
}

func TestManifestUninstallKeepsANamespaceForAnyObjectOfSomebodyElse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	var manifest strings.Builder
	for _, namespace := range []string{"own", "secret", "custom"} {
		fmt.Fprintf(&manifest, `---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator, namespace: %[1]s},
 rules: [{apiGroups: [""], resources: [secrets], resourceNames: [serving-cert], verbs: [get, update]}]}
`, namespace)
	}
	m.Apply(manifestGadgetCRD + manifest.String() + gadget("namespace: custom, name: theirs", ""))
	m.Create(
		sandbox.NewObject("v1", "Secret", "own", "serving-cert"), sandbox.NewObject("coordination.k8s.io/v1", "Lease", "own", "leader"),
		sandbox.NewObject("v1", "Secret", "secret", "serving-cert"), sandbox.NewObject("v1", "Secret", "secret", "theirs"),
	)
	m.StartControllers()

	got := f.uninstallManifest(manifest.String()).ends(result.Kept)

	assert.ElementsMatch(t, []string{"Namespace secret", "Namespace custom"}, namesWith(got, result.ObjectKept))
	assert.Contains(t, accountOf(got), "Secret secret/theirs")
	assert.True(t, m.Alive("secrets", "secret/theirs"))
	assert.True(t, m.Alive(manifestGadgets, "custom/theirs"))
	assert.True(t, m.Gone("namespaces", "own"))
}

// tailscale/tailscale#15662. The operator can let an object go only while it runs, and while what the object names is there.
func TestManifestUninstallOrdersByFinalizersAndReferences(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	const held = "finalizers: [" + manifestCleanup + "]"
	defaults := gadget("name: defaults", "")
	manifest := manifestGadgetCRD + manifestOperator + manifestSettings + defaults + gadget("name: parent", "") +
		gadget("name: provider, "+held, "") + gadget("name: bucket, "+held, "providerRef: {name: provider}") +
		"---\n{apiVersion: v1, kind: Service, metadata: {name: web, " + held + "}, spec: {type: LoadBalancer, loadBalancerClass: example.com/lb, ports: [{port: 80}]}}\n"
	m.Apply(manifest)
	m.Apply(gadget("name: child, "+held+", "+ruleOwnedBy(m.Get(manifestGadgets, "default/parent")), ""))
	m.StartControllers()
	sandbox.Eventually(t, "the operator has its Pod", func() bool { return len(m.Keys("pods")) == 1 })
	running := func(*sandbox.Object) bool {
		return m.Alive("deployments", "default/operator") && m.Alive("configmaps", "default/settings") && m.Alive(manifestGadgets, "default/defaults")
	}
	m.Operate(sandbox.Operator{Resource: "services", Finalizer: manifestCleanup, When: running})
	m.Operate(sandbox.Operator{Resource: manifestGadgets, Finalizer: manifestCleanup, When: func(o *sandbox.Object) bool {
		return running(o) && (o.GetName() != "bucket" || m.Alive(manifestGadgets, "default/provider"))
	}})

	f.uninstallManifest(manifest).goesAsPlanned(result.Deleted)

	assertWritesInOrder(t, m.Audit(), "delete gadgets default/bucket", "delete gadgets default/provider", "delete deployments default/operator",
		"delete gadgets default/defaults")
	assert.Empty(t, m.Keys(sandbox.CRDs))
	assert.True(t, m.Gone("services", "default/web"))
}

// cert-manager/cert-manager#3135
func TestManifestUninstallStrandsNoInstanceOfAKeptCRD(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	manifest := manifestGadgetCRD + manifestOperator
	m.Apply(manifest + gadget("name: plain", ""))
	m.Patch(sandbox.CRDs, manifestGadgets, `{"metadata":{"annotations":{"helm.sh/resource-policy":"keep"}}}`)
	m.Operate(sandbox.Operator{Resource: manifestGadgets, Finalizer: manifestCleanup, When: func(*sandbox.Object) bool {
		return m.Alive("deployments", "default/operator")
	}})
	uninstall := f.uninstallManifest(manifest)
	plan := f.start(append([]string{"plan"}, uninstall.args...)...)
	plan.endsAs(result.Planned)

	m.Apply(gadget("name: held, finalizers: ["+manifestCleanup+"]", ""))
	assert.Contains(t, f.start("apply", plan.reportPath, "--yes").endsAs(result.Blocked).Message, "Gadget default/held")
	message := uninstall.endsUntouched(result.Blocked).Message
	assert.Contains(t, message, "Gadget default/held")
	assert.NotContains(t, message, "plain")

	got := uninstall.ends(result.Kept, "--set", "instances=keep")
	if assert.Len(t, got.Leftovers, 1) {
		assert.Equal(t, "held", got.Leftovers[0].Name)
	}
	assert.Len(t, m.Keys(manifestGadgets), 2)

	m.Apply(manifestOperator)
	uninstall.ends(result.Kept, "--set", "instances=delete")
	assert.Empty(t, m.Keys(manifestGadgets))
	assert.True(t, m.Alive(sandbox.CRDs, manifestGadgets))
}

// kyverno/kyverno#1726 and longhorn/longhorn#5319
func TestManifestUninstallTakesTheWebhooksThatItsOperatorRegistered(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	manifest := manifestGadgetCRD + manifestOperator + manifestService + gadget("name: volume, finalizers: [example.com]", "")
	m.Apply(manifest)
	m.Apply(registeredWebhook("secrets", "operator", "", "secrets", "CREATE") + registeredWebhook("gadgets", "operator", "example.com", "gadgets", "UPDATE, DELETE") +
		registeredWebhook("theirs", "other", "", "limitranges", "CREATE"))
	m.AwaitWebhooks()
	uninstall := f.uninstallManifest(manifest)

	stuck := uninstall.begin("--wait", "0s").wait().exits(1)
	assert.Equal(t, result.CauseWebhookDead, stuck.cluster("member-1").Reason)
	assert.Contains(t, stuck.Stdout+stuck.Stderr, "--force")
	uninstall.ends(result.Forced, "--wait", "0s", "--force")

	assert.Equal(t, []string{"theirs"}, m.Keys("validatingwebhookconfigurations"))
	assert.Empty(t, m.Keys(sandbox.CRDs))
	assertWritesInOrder(t, m.Audit(), "delete validatingwebhookconfigurations secrets", "delete services default/operator")
}

// The operator's webhook lets a pool go only once its volumes have, and no field says so. Its operator puts back its
// default object and its webhook as long as it runs.
func TestManifestUninstallOutlastsWhatItsOperatorRefusesAndPutsBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	const held = "finalizers: [" + manifestCleanup + "]"
	defaults, registered := gadget("name: defaults", ""), registeredWebhook("secrets", "operator", "", "secrets", "CREATE")
	manifest := manifestGadgetCRD + manifestOperator + manifestService + gadget("name: pool, "+held, "") + gadget("name: volume, "+held, "") + defaults
	m.Apply(manifest + registered)
	manifest += "---\n{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: review}}\n"
	m.AddWebhook(sandbox.Webhook{Name: "review", Resource: manifestGadgets, Operations: "DELETE", Deny: func(r *admissionv1.AdmissionRequest) string {
		if r.Name == "pool" && !m.Gone(manifestGadgets, "default/volume") {
			return "the pool has volumes"
		}
		return ""
	}})
	m.Operate(sandbox.Operator{Resource: manifestGadgets, Finalizer: manifestCleanup, Delay: 100 * time.Millisecond})
	var putBack sync.Once
	f.hub.Register(m.Name, m.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", "deployments") {
			putBack.Do(func() {
				m.Apply(defaults)
				m.WaitGone("validatingwebhookconfigurations", "secrets")
				m.Apply(registered)
			})
		}
	}).Access)

	f.uninstallManifest(manifest).goesAsPlanned(result.Deleted)

	assert.Len(t, m.Audit().Succeeded().Of("delete", "gadgets"), 4)
	assert.Empty(t, m.Keys("validatingwebhookconfigurations"))
	assert.Empty(t, m.Keys(sandbox.CRDs))
}

// Each cause names a parameter of this policy, and setting it gets further.
func TestManifestUninstallAdviceLeadsOut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	manifest := manifestService + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, finalizers: [other.io/backup]}}\n"
	shared := registeredWebhook("shared", "operator", "", "limitranges", "CREATE")
	m.Apply(manifest + strings.Replace(shared, "{name: shared}", "{name: shared, annotations: {meta.helm.sh/release-name: other}}", 1))
	m.AddWebhook(sandbox.Webhook{Name: "theirs", Resource: "configmaps", Operations: "DELETE"})
	uninstall := f.uninstallManifest(manifest, "--force", "--wait", "0s")

	assert.Contains(t, uninstall.ends(result.Stuck).Message, "--set webhooks=")
	assert.Contains(t, uninstall.ends(result.Stuck, "--set", "webhooks=theirs").Message, "--set finalizers=")
	message := uninstall.ends(result.Blocked, "--set", "webhooks=theirs", "--set", "finalizers=other.io/backup").Message
	assert.Contains(t, message, "ValidatingWebhookConfiguration shared")
	assert.Contains(t, message, "delete it or point it elsewhere")
	m.Delete("validatingwebhookconfigurations", "shared")
	uninstall.ends(result.Deleted)
}
