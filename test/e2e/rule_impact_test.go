package e2e

import (
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// kyverno/kyverno#1726
func TestImpactWhatStaysDoesNotLoseItsBackend(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	for _, name := range []string{"hook", "api", "missing"} {
		s.add("Service", "default/"+name, "", "spec: {selector: {app: "+name+"}, ports: [{port: 443}]}")
	}
	s.member.Apply(`
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: hook}
spec:
  selector: {matchLabels: {app: hook}}
  template: {metadata: {labels: {app: hook}}, spec: {containers: [{name: c, image: none}]}}`)
	sandbox.Eventually(t, "the webhook has a Pod", func() bool { return len(s.member.Keys("pods")) > 0 })
	s.member.AddWebhook(sandbox.Webhook{Name: "hook", Resource: "secrets", Operations: "CREATE"})
	s.serveWidgets(true, true, ruleDeadConversion) // it calls the Service "missing"
	s.member.Apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 10, service: {namespace: default, name: api}}`)
	service := func(name string) string { return "{resource: services, names: [" + name + "]}" }
	const hook, workload = "{resource: " + ruleValidating + ", names: [hook]}", "{resource: replicasets, names: [hook]}"

	for steps, registration := range map[string]string{
		"[" + service("hook") + "]}": "ValidatingWebhookConfiguration hook",
		"[" + workload + "]}":        "the last Pod of Service default/hook",
		"[" + service("hook") + "]}\n- {name: b, delete: [" + hook + "]}": "in this step or an earlier one",
		"[" + service("api") + "]}":                                       "APIService v1beta1.metrics.k8s.io",
		"[" + service("missing") + "]}":                                   "CustomResourceDefinition " + ruleWidgets,
	} {
		s.plan("\n- {name: a, delete: "+steps).ends(result.Blocked).because(result.CauseBackend, registration)
		s.sweep("\n- {name: a, delete: "+steps).ends(result.Blocked).because(result.CauseBackend, registration)
	}
	require.Empty(t, s.writes())

	s.sweep("\n- {name: a, delete: [" + service("hook") + ", " + hook + "]}").ends(result.Deleted)
	s.sweep("\n- {name: a, delete: [" + service("missing") + "]}\n- {name: b, delete: [{resource: crd, names: [" + ruleWidgets + "]}]}").ends(result.Deleted)
}

func TestImpactAConversionWebhookStaysWhileAnOlderVersionIsStored(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 1)}
	s.member.Install(ruleWidgetCRD, sandbox.CRD{Name: ruleOrders, Kind: "Order"})
	s.add("Service", "default/missing", "", "spec: {ports: [{port: 443}]}")
	s.add("ConfigMap", "default/settings", "")
	s.member.Patch(sandbox.CRDs, ruleWidgets, `{"spec": {"conversion": `+ruleDeadConversion+`, "versions": [
		{"name": "v1", "served": false, "storage": false, "schema": {"openAPIV3Schema": {"type": "object"}}},
		{"name": "v2", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}`)
	var metadataLists, otherBodies atomic.Int32
	s.intercept(func(x *sandbox.Exchange) {
		switch selector := x.Request.URL.Query().Get("fieldSelector"); {
		case !x.Is("list", sandbox.CRDs):
		case strings.Contains(x.Request.Header.Get("Accept"), "PartialObjectMetadata"):
			metadataLists.Add(1)
		case selector != "metadata.name="+ruleWidgets:
			otherBodies.Add(1)
		}
	})
	s.sweep("\n- {name: a, settle: 0s, delete: [{resource: cm, names: [settings]}]}").ends(result.Deleted)
	assert.Zero(t, metadataLists.Load(), "no Service or Pod goes")

	const deleteService = "\n- {name: a, settle: 0s, owns: [], delete: [{resource: services, names: [missing]}]}"
	s.sweep(deleteService).ends(result.Blocked).because(result.CauseBackend, ruleWidgets)
	s.member.Patch(sandbox.CRDs, ruleWidgets, `{"metadata": {"managedFields": [{}]}}`)
	s.sweep(deleteService).ends(result.Blocked).because(result.CauseBackend, ruleWidgets)
	require.True(t, s.member.Alive("services", "default/missing"))

	s.member.Patch(sandbox.CRDs, ruleWidgets, `{"status": {"storedVersions": ["v2"]}}`, "status")
	s.sweep(deleteService).ends(result.Deleted)
	assert.True(t, s.member.Gone("services", "default/missing"))
	assert.Zero(t, otherBodies.Load(), "a CRD without a webhook is not read whole")
}

func TestImpactWhatAKeptWorkloadNeedsIsKept(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	for _, name := range []string{"data-db-0", "data-db-copy"} {
		s.add("PersistentVolumeClaim", "shop/"+name, "", claim)
	}
	for _, name := range []string{"used", "unused"} {
		s.add("Secret", "shop/"+name, "")
		s.add("ConfigMap", "shop/"+name, "")
		s.add("ServiceAccount", "shop/"+name, "")
	}
	s.add("Secret", "shop/owned", ruleOwnedBy(s.add("Widget", "shop/owner", "")))
	s.member.Apply(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db, annotations: {helm.sh/resource-policy: keep}}
spec:
  replicas: 0
  selector: {matchLabels: {app: db}}
  volumeClaimTemplates: [{metadata: {name: data}, ` + claim + `}]
  template:
    metadata: {labels: {app: db}}
    spec:
      serviceAccountName: used
      imagePullSecrets: [{name: owned}]
      volumes: [{name: v, projected: {sources: [{configMap: {name: used}}]}}]
      containers: [{name: c, image: none, env: [{name: P, valueFrom: {secretKeyRef: {name: used, key: p}}}]}]`)

	s.sweep(ruleDeleteWidgets).ends(result.Blocked).because(result.CauseCascade, "Secret shop/owned", "StatefulSet shop/db")
	s.sweep(`
- name: all
  delete: [{resource: pvc, all: true}, {resource: secrets, namespaces: [shop]}, {resource: cm, namespaces: [shop]}, {resource: sa, names: ["*used"]}]`).
		ends(result.Kept).because(result.CauseInUse, "StatefulSet shop/db")
	assert.ElementsMatch(t, []string{
		"delete persistentvolumeclaims shop/data-db-copy", "delete secrets shop/unused", "delete configmaps shop/unused", "delete serviceaccounts shop/unused",
	}, s.writes())
}

// OpenShift serves each Namespace as a Project with the same UID, and Kubescape lists objects that have none.
func TestImpactOneUIDIsOneObjectAndAViewIsNone(t *testing.T) {
	t.Parallel()
	const projects = "projects.project.example.com"
	s := newRuleScene(t, sandbox.CRD{Name: projects, Kind: "Project", ClusterScoped: true}, sandbox.CRD{Name: ruleOrders, Kind: "Order"})
	const expired = "annotations: {fleetsweep.io/expires: '2020-01-01'}"
	s.add("Namespace", "shop", expired)
	s.add("Namespace", "prod", expired)
	s.add("Secret", "shop/precious", ruleKept)
	model := s.member.Apply("apiVersion: project.example.com/v1\nkind: Project\nmetadata: {name: model, " + expired + "}")[0]
	namespaces := []string{"shop", "prod", "default"}
	s.member.Replicate(model, len(namespaces), func(i int, project *sandbox.Object) {
		project.SetName(namespaces[i])
		project.SetUID(s.member.Get("namespaces", namespaces[i]).GetUID())
	})
	s.member.Delete(projects, "model")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", ruleOrders) {
			const view = `"namespace": "default", "annotations": {"fleetsweep.io/expires": "2020-01-01"}}}`
			x.Answer(`{"kind": "OrderList", "items": [{"metadata": {"name": "a", ` + view + `, {"metadata": {"name": "b", ` + view + `]}`)
		}
	})

	ruleRun{s.run("run", "ttl-objects", "--all", "--yes", "--set", "exceptNamespaces=prod")}.
		ends(result.Blocked).because(result.CauseCascade, "Namespace shop", "Secret shop/precious")
	s.sweep("\n- {name: a, delete: [{resource: project, names: [shop]}]}").ends(result.Blocked).because(result.CauseCascade, "Secret shop/precious")
	s.sweep("\n- {name: a, delete: [{resource: project, names: [default]}]}").ends(result.Kept).because(result.CauseSystemNamespace)
	assert.Contains(t, s.sweep("\n- {name: a, delete: [{resource: orders.example.com, all: true}]}").ends(result.Clean).Stdout, "no UID")
	assert.Empty(t, s.writes())
}

func TestImpactWhatAControllerRemovesIsPlannedCheckedAndReadAtTheEnd(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld, "spec: {secret: password}")
	s.add("Secret", "default/password", ruleKept)
	s.add("Secret", "default/other", "")
	const steps = ruleForceWidgets + "  removes: [{objects: {resource: secrets, all: true}, match: other.metadata.name == object.spec.secret}]"

	s.sweep(steps).ends(result.Blocked).because(result.CauseCascade, "Secret default/password")
	require.Empty(t, s.writes())

	s.add("Secret", "default/password", "")
	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectPlanned, "Secret default/password": result.ObjectCascade}, s.plan(steps).ends(result.Planned).fates())
	run := s.sweep(steps, "--force", "--wait", "0s").ends(result.Forced)
	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectForced}, run.fates())
	require.Len(t, run.member().Leftovers, 1, "its controller never ran")
	assert.Equal(t, "password", run.member().Leftovers[0].Name)
}

func TestSearchServesStepsThatFollowAtOnceAndAsksOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	const steps = ruleDeleteWidgets + `  owns: [secrets]
- {name: settings, delete: [{resource: configmaps, namespaces: [shop]}], owns: [secrets]}`
	fill := func() {
		s.add("Secret", "shop/child", ruleOwnedBy(s.add("Widget", "shop/a", "")))
		s.add("ConfigMap", "shop/settings", "")
	}

	fill()
	s.sweep(steps).ends(result.Deleted)
	audit := s.member.Audit()
	if writes, searches := audit.Writes(), audit.Of("list", "podtemplates"); writes[1].Received.Sub(searches[0].Received) < time.Second {
		assert.Len(t, searches, 1)
	} else {
		assert.LessOrEqual(t, len(searches), 2)
	}

	fill()
	user := s.member.NewUser(sandbox.Allow("*", "example.com", "widgets"), sandbox.Allow("get,list,watch,delete", "", "configmaps,secrets,namespaces"))
	s.hub.Register(s.member.Name, user)
	assert.Equal(t, result.ObjectCascade, s.sweep(steps).ends(result.Deleted).fates()["Secret shop/child"])
	assert.Empty(t, s.member.Audit().By(user.User).Where(func(r sandbox.Request) bool { return r.Code == http.StatusForbidden }).Strings())
}

// kubernetes/kubernetes#110720
func TestDiagnosisNamesTheCollectorAndTheWebhookThatStallsIt(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 1)} // The collector is as stalled as it would be.
	s.member.Install(ruleWidgetCRD)
	s.add("Widget", "default/unconvertible", "")
	s.serveWidgets(true, true, ruleDeadConversion)
	s.add("Secret", "default/child", ruleOwnedBy(s.add("ConfigMap", "default/foreground", "finalizers: [foregroundDeletion]")))
	s.add("Secret", "default/orphaned", ruleOwnedBy(s.add("ConfigMap", "default/background", "")))

	for _, name := range []string{"foreground", "background"} {
		run := s.sweep("\n- {name: a, delete: [{resource: configmaps, names: ["+name+"]}]}", "--wait", "0s").
			ends(result.Stuck).because(result.CauseConversion, "garbage collector", ruleWidgets, "default/missing")
		assert.NotContains(t, run.member().Message, "free")
	}
}

func TestDiagnosisLeavesKubernetesItsOwnWork(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ConfigMap", "shop/settings", "")
	s.sweep(ruleDeleteShop+"  force: {finalizers: ['*', kubernetes]}", "--force", "--wait", "0s").ends(result.Deleted)
	assert.Equal(t, []string{"delete namespaces shop"}, s.writes())

	s.add("Widget", "default/a", ruleHeld)
	s.member.Delete(sandbox.CRDs, ruleWidgets)
	s.member.WaitTerminating(ruleWidgets, "a")
	run := s.sweep(ruleDeleteWidgetCRD, "--wait", "0s").ends(result.Stuck).because(result.CauseCRDInstances, "Widget default/a")
	assert.NotContains(t, run.member().Message, "force")
}

func TestReleaseThatIsUndoneWithinTheQuietPeriodIsStuck(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld)
	var undoing sync.WaitGroup
	defer undoing.Wait()
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			x.ForwardThen(func(int) {
				undoing.Add(1)
				time.AfterFunc(100*time.Millisecond, func() { // the controller's own delay
					defer undoing.Done()
					s.member.Patch(ruleWidgets, "a", `{"metadata": {"finalizers": ["example.com/cleanup"]}}`)
				})
			})
		}
	})

	s.sweep("\n- {name: a, release: [{resource: widgets.example.com, all: true}], finalizers: [example.com/cleanup], settle: 2s}").
		ends(result.Stuck).because(result.CauseRecreated)
}

func TestKeepTheRunsOwnAccessAsItIsNow(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	user := s.member.NewUser(sandbox.Allow("*", "*", "*"))
	s.add("Widget", "default/a", "")
	s.add("ClusterRole", "later", "")
	link := s.member.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", ruleWidgets) {
			s.member.Applyf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: later}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: later}
subjects: [{kind: User, name: %q}]`, user.User)
		}
	})
	s.hub.Register(s.member.Name, user.Via(link))

	s.sweep(ruleDeleteWidgets + "- {name: role, delete: [{resource: clusterroles, names: [later]}]}").ends(result.Kept).because(result.CauseOwnAccess)
	assert.True(t, s.member.Alive("clusterroles", "later"))
}
