package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const ttlExpired = `labels: {fleetsweep.io/expires: "2020-01-01"}`

// ttlConfigMap makes a ConfigMap from "namespace/name" and more of its metadata.
func ttlConfigMap(m *sandbox.Cluster, key, metadata string) {
	namespace, name, _ := strings.Cut(key, "/")
	m.Applyf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, %s}}", namespace, name, metadata)
}

func TestTTLDeletesWhatHasExpiredByEachToolsMarkAndThenIsClean(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Install(sandbox.CRD{Name: "widgets.example.com", Kind: "Widget", ClusterScoped: true})
	m.Apply(`
{apiVersion: example.com/v1, kind: Widget, metadata: {name: old, labels: {cleanup.kyverno.io/ttl: "2020-01-01T120000Z"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: preview, annotations: {janitor/expires: "2020-01-01T12:00"}}}`)
	ttlConfigMap(m, "apps/ours", ttlExpired)
	ttlConfigMap(m, "apps/janitor", "annotations: {janitor/ttl: 1s}")
	ttlConfigMap(m, "apps/kyverno", "labels: {cleanup.kyverno.io/ttl: 1s}")
	alive := map[string]string{
		"apps/young":      "annotations: {janitor/ttl: 2w}, labels: {cleanup.kyverno.io/ttl: 1d}",
		"apps/forever":    "annotations: {janitor/ttl: forever}",
		"apps/zero":       "annotations: {janitor/ttl: 0s}",
		"apps/misplaced":  "labels: {janitor/ttl: 1s}, annotations: {cleanup.kyverno.io/ttl: 1s}",
		"apps/not-marked": "labels: {app: web}",
		"apps/extended":   "annotations: {janitor/ttl: 1s}, labels: {fleetsweep.io/expires: '2099-01-01'}",
		"apps/redeployed": "annotations: {janitor/ttl: 1s, deployment-time: '2099-01-01T00:00:00Z'}",
	}
	for key, metadata := range alive {
		ttlConfigMap(m, key, metadata)
	}
	m.StartControllers()
	policyAwaitAge(t, m.Get("configmaps", "apps/kyverno"))

	done := f.planThenRunPolicy("ttl-objects", "--all")

	assert.Equal(t, result.Deleted, done.Outcome)
	assert.Equal(t, []string{"ConfigMap apps/janitor", "ConfigMap apps/kyverno", "ConfigMap apps/ours", "Namespace preview", "Widget old"},
		policyObjects(done, result.ObjectDeleted))
	assert.Subset(t, m.Keys("configmaps"), slices.Collect(maps.Keys(alive)))
	assert.Subset(t, done.Notes, []string{
		"janitor/ttl is read only as an annotation, not as a label, so it does not expire ConfigMap apps/misplaced",
		"cleanup.kyverno.io/ttl is read only as a label, not as an annotation, so it does not expire ConfigMap apps/misplaced",
	})
	assert.NotContains(t, m.Keys("configmaps"), "apps/ours")
	assert.True(t, m.Gone("namespaces", "preview"))
	assert.Equal(t, result.Clean, f.run("run", "ttl-objects", "--all", "--yes").exits(0).cluster(m.Name).Outcome)
}

func TestTTLKeepsAndReportsWhatItCannotReadOrMustNotTouch(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	ttlConfigMap(m, "apps/unreadable", "annotations: {janitor/ttl: soon}, "+ttlExpired)
	ttlConfigMap(m, "apps/helm", "annotations: {helm.sh/resource-policy: keep}, "+ttlExpired)
	ttlConfigMap(m, "apps/orphan", "annotations: {cleanup.kyverno.io/propagation-policy: Orphan}, labels: {cleanup.kyverno.io/ttl: 0s}")
	ttlConfigMap(m, "kube-system/system", ttlExpired)
	m.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: wide, annotations: {janitor/expires: "2020-01-01"}}}`)

	c := f.run("run", "ttl-objects", "--all", "--yes").exits(0).cluster(m.Name)

	assert.Equal(t, result.Kept, c.Outcome)
	messages := map[string]string{}
	for _, o := range c.Objects {
		messages[o.Name] = o.Message
	}
	for name, says := range map[string]string{
		"unreadable": `janitor/ttl cannot be read: "soon"`, "helm": "helm.sh/resource-policy", "orphan": "dependents to stay",
		"system": "--set namespaces=kube-system", "wide": "cluster-scoped",
	} {
		assert.Contains(t, messages[name], says)
	}
	assert.Empty(t, m.Audit().Writes().Strings())

	f.run("run", "ttl-objects", "--all", "--yes", "--set", "namespaces=kube-system").exits(0)
	assert.Equal(t, []string{"delete configmaps kube-system/system"}, m.Audit().Writes().Strings())
}

func TestTTLUnreadableMarkBlocksItsExpiredNamespace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Applyf("{apiVersion: v1, kind: Namespace, metadata: {name: preview, %s}}", ttlExpired)
	ttlConfigMap(f.member, "preview/unreadable", "labels: {cleanup.kyverno.io/ttl: never}")

	c := f.run("run", "ttl-objects", "--all", "--yes").exits(1).cluster(f.member.Name)

	assert.Equal(t, result.Blocked, c.Outcome)
	assert.Contains(t, c.Message, "preview/unreadable")
	assert.Empty(t, f.member.Audit().Writes().Strings())
}

func TestTTLSparesAnObjectWhoseMarkWasExtendedAfterThePlan(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	ttlConfigMap(m, "apps/extended", ttlExpired)
	ttlConfigMap(m, "apps/old", ttlExpired)
	ttlConfigMap(m, "apps/janitor", "annotations: {janitor/expires: '2020-01-01'}")
	plan := f.run("plan", "ttl-objects", "--all", "--set", "resources=configmaps").exits(0)

	for _, key := range []string{"apps/extended", "apps/janitor"} {
		m.Patch("configmaps", key, `{"metadata": {"labels": {"fleetsweep.io/expires": "2999-01-01"}}}`)
	}
	f.run("apply", plan.reportPath, "--yes").exits(0)

	assert.Equal(t, []string{"delete configmaps apps/old"}, m.Audit().Writes().Strings())
}

func TestTTLLeavesAnInheritedMarkToTheOwner(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	web := sandbox.With(sandbox.Deployment("apps", "web"), "2020-01-01", "metadata", "annotations", "janitor/expires")
	m.Create(sandbox.With(web, "true", "metadata", "labels", "fleetsweep.io/keep"))
	m.StartControllers()
	sandbox.Eventually(t, "a ReplicaSet", func() bool { return len(m.List("replicasets")) == 1 })
	require.Contains(t, m.List("replicasets")[0].GetAnnotations(), "janitor/expires")

	assert.Equal(t, result.Kept, f.run("run", "ttl-objects", "--all", "--yes").exits(0).cluster(m.Name).Outcome)
	assert.Empty(t, m.Audit().Writes().Strings())
}

func TestTTLKindThatCannotBeListedIsNeverNothingExpired(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	f.hub.Register(m.Name, m.Link(func(x *sandbox.Exchange) {
		if x.Is("list", "cronjobs") {
			x.Fail(http.StatusForbidden)
		}
	}).Access)

	c := f.run("run", "ttl-objects", "--all", "--yes").exits(1).cluster(m.Name)
	assert.Equal(t, result.Blocked, c.Outcome)
	assert.Contains(t, c.Message, "--set exceptResources=cronjobs.batch")
	assert.Equal(t, result.Failed, f.run("run", "ttl-objects", "--all", "--yes", "--set", "resources=cronjobs").exits(1).cluster(m.Name).Outcome)
	assert.Equal(t, result.Clean, f.run("run", "ttl-objects", "--all", "--yes", "--set", "exceptResources=cronjobs.batch").exits(0).cluster(m.Name).Outcome)
}

func TestTTLForcesOnlyTheFinalizersThatItIsGiven(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	ttlConfigMap(m, "apps/held", "finalizers: [example.com/hold], "+ttlExpired)
	ttlConfigMap(m, "spared/old", ttlExpired)
	force := []string{"run", "ttl-objects", "--all", "--yes", "--force", "--wait", "0", "--set", "exceptNamespaces=spare*"}

	f.run("run", "ttl-objects", "--all", "--yes", "--set", "exceptNamespaces=spared apps").exits(2)
	assert.Contains(t, f.start(force...).endsAs(result.Stuck).Message, "--set finalizers=")
	assert.Equal(t, result.Forced, f.run(append(force, "--set", "finalizers=example.com/*")...).exits(0).cluster(m.Name).Outcome)
	assert.True(t, m.Gone("configmaps", "apps/held"))
	assert.True(t, m.Alive("configmaps", "spared/old"))
}

func TestTTLTakesResourceNamesAsKubectlDoesAndFailsClosed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Install(sandbox.CRD{Name: "widgets.example.com", Kind: "Widget"}, sandbox.CRD{Name: "widgets.example.org", Kind: "Widget"})
	m.Applyf(`
{apiVersion: v1, kind: Namespace, metadata: {name: preview, %[1]s}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: preview, name: data, %[1]s}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, ttlExpired)
	ttl := f.teardown("ttl-objects")

	for _, name := range []string{"pvc", "PersistentVolumeClaim", "persistentvolumeclaims.v1", "Persistent*", "pvc,velero.io,backups.velero.io"} {
		got := ttl.endsUntouched(result.Kept, "--set", "exceptResources="+name)
		assert.Contains(t, accountOf(got), "PersistentVolumeClaim preview/data", "it would go with its namespace")
	}
	for name, says := range map[string]string{
		"pvcs": "pvcs", "deployments.app": "deployments.apps", "deploymnts.apps": "deploymnts", "widgets": "widgets.example.org",
	} {
		assert.Contains(t, ttl.endsUntouched(result.Blocked, "--set", "exceptResources="+name).Message, says)
	}
	for _, refused := range []string{"exceptResources=pvc/data", "exceptNamespaces=Preview", "exceptNamespaces=preview/data", "namespaces=Preview"} {
		ttl.begin("--set", refused).wait().exits(2)
	}

	plan := f.run("plan", "ttl-objects", "--all", "--set", "resources=PVC").exits(0).cluster(m.Name)
	assert.Equal(t, []string{"PersistentVolumeClaim preview/data"}, namesWith(plan, result.ObjectPlanned))
}

func TestTTLGoesByTheEarlierClock(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 1)}
	justNow := time.Now().Add(-time.Minute).UTC().Format("2006-01-02T150405Z")
	ttlConfigMap(s.member, "apps/in-doubt", "labels: {fleetsweep.io/expires: '"+justNow+"'}")
	ttlConfigMap(s.member, "apps/old", ttlExpired)
	s.setClockBack()

	s.teardown("ttl-objects").ends(result.Deleted)
	assert.Equal(t, []string{"delete configmaps apps/old"}, s.writes())
}

func TestTTLTakesNothingAlongThatIsExceptedOrHasNotExpired(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	owners := m.Applyf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: tenant, %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: apps, name: owner, %[1]s}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: young, %[1]s}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: extended, %[1]s}}`, ttlExpired)
	ttlConfigMap(m, "prod/of-tenant", ruleOwnedBy(owners[0]))
	m.Applyf("{apiVersion: v1, kind: Secret, metadata: {namespace: apps, name: owned, %s}}", ruleOwnedBy(owners[1]))
	ttlConfigMap(m, "young/report", "annotations: {janitor/ttl: 2w}")
	ttlConfigMap(m, "extended/report", "labels: {app: web}")

	plan := f.start("plan", "ttl-objects", "--all", "--set", "exceptResources=secrets", "--set", "exceptNamespaces=prod")
	planned := plan.endsAs(result.Planned)
	assert.Equal(t, []string{"ClusterRole tenant", "ConfigMap apps/owner", "Namespace young"}, policyObjects(planned, result.ObjectKept))
	assert.Equal(t, []string{"Namespace extended"}, policyObjects(planned, result.ObjectPlanned))

	m.Patch("configmaps", "extended/report", `{"metadata": {"labels": {"fleetsweep.io/expires": "2999-01-01"}}}`)
	assert.Contains(t, f.start("apply", plan.reportPath, "--yes").endsAs(result.Blocked).Message, "extended/report")
	assert.Empty(t, m.Audit().Writes().Strings())
}
