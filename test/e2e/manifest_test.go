package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	manifestSamples   = "samples.operator.kyma-project.io"
	manifestFinalizer = "sample.kyma-project.io/finalizer"
	manifestOwner     = "owner=" + manifestSamples + "/default/sample-yaml"
	manifestGadgets   = "gadgets.example.com"

	manifestSettings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n"
	manifestGadget   = "---\n{apiVersion: example.com/v1, kind: Gadget, metadata: {name: listed, finalizers: [example.com/cleanup]}}\n"
	manifestOperator = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template: {metadata: {labels: {app: operator}}, spec: {containers: [{name: main, image: example.com/none}]}}
`
)

var manifestGadgetCRD = sandbox.CRD{Name: manifestGadgets, Kind: "Gadget"}.YAML()

// statefulSet returns a StatefulSet with these claim templates.
func statefulSet(metadata string, templates ...string) string {
	var claims strings.Builder
	for _, name := range templates {
		fmt.Fprintf(&claims, "{metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}},", name)
	}
	return strings.NewReplacer("Deployment", "StatefulSet", "{name: operator}", "{"+metadata+"}").Replace(manifestOperator) +
		"  volumeClaimTemplates: [" + claims.String() + "]\n"
}

func (f *fixture) uninstallManifest(text string, flags ...string) teardown {
	return f.teardown("manifest-uninstall", append([]string{"--set", "manifest=" + f.cli.WriteFile("manifest.yaml", text)}, flags...)...)
}

// registerDeadAPI adds an APIService whose Service does not exist, and returns its manifest.
func registerDeadAPI(t *testing.T, c *sandbox.Cluster, version, group, namespace string) string {
	t.Helper()
	manifest := fmt.Sprintf(`---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[1]s.%[2]s}
spec: {version: %[1]s, group: %[2]s, service: {namespace: %[3]s, name: api}, groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true}
`, version, group, namespace)
	c.Apply(manifest)
	sandbox.Eventually(t, "discovery shows the API as dead", func() bool {
		_, _, err := c.Client.Discovery().ServerGroupsAndResources()
		return discovery.IsGroupDiscoveryFailedError(err)
	})
	return manifest
}

func installSamples(m *sandbox.Cluster, names ...string) {
	m.InstallUpstream("template-operator/operator.kyma-project.io_samples.yaml", sandbox.CRD{Name: manifestSamples, Kind: "Sample", Version: "v1alpha1"})
	for _, name := range names {
		sample := withFinalizers(sandbox.NewObject("operator.kyma-project.io/v1alpha1", "Sample", "default", name), manifestFinalizer)
		m.Create(sandbox.With(sample, "./module-data/yaml", "spec", "resourceFilePath"))
	}
}

// The owner goes first, so nothing is applied again; the namespace goes last, though the file has it first.
func TestManifestUninstallRemovesAModuleWithItsOperatorAliveOrDead(t *testing.T) {
	t.Parallel()
	module := "{apiVersion: v1, kind: Namespace, metadata: {name: manifest-redis}}\n" +
		"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: sample-redis-config, namespace: manifest-redis}}\n"
	if path, found := sandbox.Upstream(t, "template-operator/sample-manifest.yaml"); found {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		module = string(text)
	}
	for name, alive := range map[string]bool{"alive": true, "dead": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 1)
			m := f.member
			installSamples(m, "sample-yaml")
			m.Apply(module)
			m.StartControllers()
			sandbox.Eventually(t, "every Deployment has its Pod", func() bool { return len(m.Keys("pods")) == len(m.Keys("deployments")) })
			uninstall := f.uninstallManifest(module, "--set", manifestOwner)

			if alive {
				m.Operate(sandbox.Operator{Resource: manifestSamples, Finalizer: manifestFinalizer})
				uninstall.goesAsPlanned(result.Deleted)
			} else {
				// The owner has been terminating for the whole wait when the second run starts.
				uninstall.ends(result.Stuck, "--wait", "1s")
				assert.True(t, m.Alive("configmaps", "manifest-redis/sample-redis-config"))
				uninstall.ends(result.Forced, "--wait", "1s", "--force")
			}

			assertWritesInOrder(t, m.Audit(), "delete samples default/sample-yaml",
				"delete configmaps manifest-redis/sample-redis-config", "delete namespaces manifest-redis")
			assert.Empty(t, m.Keys(manifestSamples))
			assert.True(t, m.Gone("namespaces", "manifest-redis"))
		})
	}
}

// Several files, a List, no namespace and a kind whose CRD is gone. Each step waits until its objects have vanished.
func TestManifestUninstallTakesAFolderInDependencyOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	const webhook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: hook}}"
	m.Apply(manifestGadgetCRD + manifestSettings + "---\n" + webhook)
	for _, o := range sandbox.Parse(t, manifestSettings+manifestOperator+manifestGadget) {
		o.SetNamespace("app")
		m.Create(o)
	}
	m.Operate(sandbox.Operator{Resource: manifestGadgets, Finalizer: "example.com/cleanup", When: func(*sandbox.Object) bool {
		return len(m.Audit().Of("delete", "deployments")) == 0
	}})
	f.cli.WriteFile("a.yaml", manifestGadgetCRD+manifestSettings+manifestOperator)
	f.cli.WriteFile("b.yml", manifestGadget+"---\n{apiVersion: gone.example.com/v1, kind: Gone, metadata: {name: x}}\n"+
		"---\napiVersion: v1\nkind: List\nitems:\n- "+webhook)
	uninstall := f.teardown("manifest-uninstall", "--set", "manifest="+f.cli.Home, "--set", "namespace=app")

	uninstall.goesAsPlanned(result.Deleted)

	assert.Equal(t, []string{
		"delete gadgets app/listed",
		"delete validatingwebhookconfigurations hook",
		"delete deployments app/operator",
		"delete configmaps app/settings",
		"delete customresourcedefinitions " + manifestGadgets,
	}, m.Audit().Writes().Succeeded().Strings())
	assert.True(t, m.Alive("configmaps", "default/settings"))
	assert.Contains(t, accountOf(uninstall.ends(result.Clean)), "Gone.gone.example.com")
}

// Nothing is set aside or orphaned: the run does not start.
func TestManifestUninstallRefusesABadManifestBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	link := f.hub.Link(nil)
	f.useHub(link.Access)
	for path, want := range map[string]string{
		t.TempDir(): "holds no object",
		f.cli.WriteFile("empty.yaml", "# none\n"):                       "holds no object",
		f.cli.WriteFile("notes.txt", "notes\n"):                         "line 1",
		f.cli.WriteFile("half.yaml", manifestSettings+"---\nkind: [\n"): "half.yaml",
		filepath.Join(f.cli.Home, "missing.yaml"):                       "missing.yaml",
	} {
		assert.Contains(t, f.run("run", "manifest-uninstall", "--all", "--yes", "--set", "manifest="+path).exits(2).Stderr, want)
	}
	assert.Zero(t, link.Stats().Requests)
}

// kubevirt/hyperconverged-cluster-operator#593
func TestManifestUninstallRemovesAnAPIServiceBeforeItsNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: metrics}}\n"
	m.Apply(namespace)
	m.StartControllers()
	api := registerDeadAPI(t, m, "v1", "metrics.example.com", "metrics")

	f.uninstallManifest(namespace + api + "---\n{apiVersion: metrics.example.com/v1, kind: Rule, metadata: {name: r}}").goesAsPlanned(result.Deleted)

	assertWritesInOrder(t, m.Audit(), "delete apiservices v1.metrics.example.com", "delete namespaces metrics")
	assert.True(t, m.Gone("namespaces", "metrics"))
}

func TestManifestUninstallIsBlockedByOtherInstancesUnlessItMayDeleteThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	manifest := manifestGadgetCRD + manifestOperator + manifestGadget
	m.Apply(manifest)
	m.Create(withFinalizers(sandbox.NewObject("example.com/v1", "Gadget", "team", "theirs"), "example.com/cleanup"))
	m.Operate(sandbox.Operator{Resource: manifestGadgets, Finalizer: "example.com/cleanup"})

	assert.Contains(t, accountOf(f.uninstallManifest(manifest).endsUntouched(result.Blocked)), "team/theirs")

	f.uninstallManifest(manifest, "--set", "instances=delete").goesAsPlanned(result.Deleted)
	assertWritesInOrder(t, m.Audit(), "delete gadgets team/theirs", "delete deployments default/operator")
	assert.Empty(t, m.Keys(sandbox.CRDs))
}

// Two owners of one manifest do not delete each other's objects.
func TestManifestUninstallLeavesObjectsThatAnOwnerStillWants(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	installSamples(m, "sample-yaml", "twin")
	m.Apply(manifestSettings)
	owner := f.cli.WriteFile("owner.yaml", "{apiVersion: operator.kyma-project.io/v1alpha1, kind: Sample, metadata: {name: sample-yaml}}")
	uninstall := f.uninstallManifest(manifestSettings, "--set", "owner="+owner)
	assert.Contains(t, accountOf(uninstall.endsUntouched(result.Blocked)), "default/twin")

	m.Patch(manifestSamples, "default/sample-yaml", `{"metadata":{"labels":{"fleetsweep.io/keep":"true"},"finalizers":null}}`)
	assert.Contains(t, accountOf(uninstall.endsUntouched(result.Blocked)), "put the objects back")

	m.Delete(manifestSamples, "default/sample-yaml")
	assert.Contains(t, accountOf(uninstall.endsUntouched(result.Blocked)), "default/twin")
}

func TestManifestUninstallIsBlockedByWhatGitOpsWouldPutBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Apply(manifestOperator + manifestSettings)
	uninstall := f.uninstallManifest(manifestOperator + manifestSettings)
	const settings = "default/settings"

	m.Patch("configmaps", settings, `{"metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"shop:/ConfigMap:default/settings"}}}`)
	assert.Contains(t, uninstall.endsUntouched(result.Blocked).Message, "ConfigMap default/settings (argocd.argoproj.io/tracking-id: shop")
	f.start(append([]string{"plan", "--set", "gitops=ignore"}, uninstall.args...)...).endsAs(result.Planned)

	m.Patch("configmaps", settings,
		`{"metadata":{"annotations":null,"labels":{"kustomize.toolkit.fluxcd.io/name":"apps","kustomize.toolkit.fluxcd.io/namespace":"flux-system"}}}`)
	assert.Contains(t, uninstall.endsUntouched(result.Blocked).Message, settings, "Flux may run on another cluster")

	m.Install(sandbox.CRD{Name: sandbox.FluxKustomizations, Kind: "Kustomization"})
	m.Create(sandbox.FluxKustomization(t, "flux-system", "apps"))
	assert.Contains(t, uninstall.endsUntouched(result.Blocked).Message, "Kustomization flux-system/apps")

	m.Patch(sandbox.FluxKustomizations, "flux-system/apps", `{"spec":{"suspend":true}}`)
	plan := f.start(append([]string{"plan"}, uninstall.args...)...)
	plan.endsAs(result.Planned)
	m.Patch(sandbox.FluxKustomizations, "flux-system/apps", `{"spec":{"suspend":false}}`)
	f.start("apply", plan.reportPath, "--yes").endsAs(result.Blocked)
	assert.True(t, m.Alive("configmaps", settings))
}

// A refused delete is reported and stops no other, and the retry needs no file.
func TestManifestUninstallReportsARefusedDelete(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	manifest := manifestSettings + "---\n{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: hunter2}}\n"
	m.Apply(manifest)
	link := m.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", "configmaps") {
			x.Fail(http.StatusForbidden)
		}
	})
	f.hub.Register(m.Name, link.Access)

	run := f.uninstallManifest(manifest).begin().wait().exits(1)
	assert.Contains(t, accountOf(run.cluster("member-1")), "default/settings")
	assert.True(t, m.Gone("secrets", "default/key"))
	assert.NotContains(t, run.report().Policy.Source, "hunter2")

	link.SetHook(nil)
	require.NoError(t, os.Remove(filepath.Join(f.cli.Home, "manifest.yaml")))
	f.start("retry", run.reportPath, "--yes").endsAs(result.Deleted)
	assert.True(t, m.Gone("configmaps", "default/settings"))
}

func TestManifestUninstallKeepsANamespaceThatOthersUse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	var text strings.Builder
	for _, namespace := range []string{"own", "shared", "operated", "stored"} {
		fmt.Fprintf(&text, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", namespace)
		text.WriteString(strings.Replace(manifestOperator, "{name: operator}", "{name: operator, namespace: "+namespace+"}", 1))
	}
	manifest := text.String() + "---\n{apiVersion: example.com/v1, kind: Gadget, metadata: {namespace: own, name: listed}}\n"
	m.Apply(manifestGadgetCRD + manifest)
	m.Create(sandbox.NewObject("example.com/v1", "Gadget", "operated", "theirs"))
	for namespace, name := range map[string]string{"own": "listed", "operated": "theirs"} {
		gadget, made := m.Get(manifestGadgets, namespace+"/"+name), sandbox.Deployment(namespace, "made")
		made.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(gadget, gadget.GroupVersionKind())})
		m.Create(made)
	}
	m.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: stored, name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	m.StartControllers()
	sandbox.Eventually(t, "every Deployment has its Pod", func() bool { return len(m.Keys("pods")) == len(m.Keys("deployments")) })
	plan := f.start(append([]string{"plan"}, f.uninstallManifest(manifest).args...)...)
	plan.endsAs(result.Planned)
	m.Create(sandbox.Deployment("shared", "theirs"))

	got := f.start("apply", plan.reportPath, "--yes").endsAs(result.Kept)

	assert.ElementsMatch(t, []string{"Namespace operated", "Namespace shared", "Namespace stored"}, namesWith(got, result.ObjectKept))
	assert.Equal(t, []string{"operated/made", "shared/theirs"}, m.Keys("deployments"))
	assert.True(t, m.Alive("persistentvolumeclaims", "stored/data"))
	assert.True(t, m.Gone("namespaces", "own"))
}

func TestManifestUninstallTellsItsStatefulSetsClaimsFromThoseWithSimilarNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	var manifest strings.Builder
	claims := map[string]string{
		"own": "data-db-0", "backups": "nightly-db-backup", "elsewhere": "data-db-0",
		"stateless": "data-db-0", "gone": "data-db-0", "neighbour": "data-other-db-0",
	}
	for namespace := range claims {
		fmt.Fprintf(&manifest, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", namespace)
	}
	manifest.WriteString(statefulSet("name: db, namespace: own", "data") + statefulSet("name: db, namespace: backups", "data") +
		statefulSet("name: db, namespace: stateless"))
	m.Apply(manifest.String())
	// These two have been deleted already.
	manifest.WriteString(statefulSet("name: db, namespace: gone", "data") + statefulSet("name: db, namespace: neighbour", "data"))
	for namespace, name := range claims {
		m.Applyf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, namespace, name)
	}
	m.StartControllers()

	f.uninstallManifest(manifest.String()).ends(result.Kept)

	assert.Equal(t, []string{"backups/nightly-db-backup", "elsewhere/data-db-0", "neighbour/data-other-db-0", "stateless/data-db-0"},
		m.Keys("persistentvolumeclaims"))
	assert.True(t, m.Gone("namespaces", "own") && m.Gone("namespaces", "gone"))
}

// helm/helm#12048
func TestManifestUninstallIsBlockedByAKeptObjectInItsNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	const manifest = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: licence, annotations: {helm.sh/resource-policy: keep}}}`
	f.member.Apply(manifest)

	got := f.uninstallManifest(manifest).endsUntouched(result.Blocked, "--force", "--wait", "0s")

	assert.Equal(t, result.CauseCascade, got.Reason)
	assert.Contains(t, got.Message, "ConfigMap shop/licence")
}

func TestManifestUninstallIsBlockedByAnOwnerKindThatIsNotServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	installSamples(f.member, "sample-yaml")
	uninstall := f.uninstallManifest(manifestSettings, "--set", "owner=sampels.operator.kyma-project.io/default/sample-yaml")
	uninstall.endsUntouched(result.Clean)

	f.member.Apply(manifestSettings)
	assert.EqualValues(t, "unknown-owner-kind", uninstall.endsUntouched(result.Blocked).Reason)
}

func TestManifestUninstallLooksAgainAfterAQuietPeriod(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Apply(manifestSettings)
	var deleted, looked atomic.Int64
	f.hub.Register(m.Name, m.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", "configmaps") {
			deleted.Store(time.Now().UnixNano())
		} else if x.Is("list", "configmaps") {
			looked.Store(time.Now().UnixNano())
		}
	}).Access)

	f.uninstallManifest(manifestSettings).ends(result.Deleted)

	assert.True(t, m.Gone("configmaps", "default/settings"))
	assert.GreaterOrEqual(t, time.Duration(looked.Load()-deleted.Load()), step.DefaultSettle)
}
