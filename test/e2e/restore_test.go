package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const restoreShop = `
{apiVersion: v1, kind: PersistentVolume, metadata: {name: retained}, spec: {persistentVolumeReclaimPolicy: Retain,
  accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /nowhere}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: default}, imagePullSecrets: [{name: registry}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: shop, name: reader}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: shop, name: reader},
  roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: default}]}
---
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: headless}, spec: {clusterIP: None, selector: {app: web}, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: chosen},
  spec: {type: NodePort, clusterIP: 127.77.0.99, ports: [{port: 80, nodePort: 30080}]}}
---
{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: balanced}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: migrate},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: bare}, spec: {containers: [{name: main, image: none}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: quota}, spec: {hard: {count/leases.coordination.k8s.io: "5"}}}
`

func TestRestorePage(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.hub.Delete("secrets", s.member.Name)
	s.hub.Register("prod-1", s.member.Access)
	s.cli.WriteFile("prod-1", string(s.member.Kubeconfig()))

	s.member.Apply(restoreShop)
	web := s.member.ApplyObjects(sandbox.Deployment("shop", "web"))[0]
	database := s.add("Widget", "shop/db", "", "spec: {size: 9007199254740993, note: '<&>'}")
	s.add("Secret", "shop/db-password", ruleOwnedBy(database), "stringData: {password: "+restorePassword+"}", "immutable: true")
	s.add("ConfigMap", "shop/web", ruleOwnedBy(web, database), "data: {a: b}")
	isBound := func() bool {
		phase, _, _ := unstructured.NestedString(s.member.Get("persistentvolumeclaims", "shop/data").Object, "status", "phase")
		return phase == "Bound" && len(s.member.Keys("pods")) == 2
	}
	state := func() clusterState {
		sandbox.Eventually(t, "the claim is bound, and the Deployment has its Pod", isBound)
		state := stateOf(s.member, func(o *sandbox.Object) bool {
			return strings.HasPrefix(sandbox.Key(o), "shop") && o.GetGenerateName() == ""
		},
			"namespaces", "deployments", "jobs", "pods", "services", "secrets", "configmaps", "serviceaccounts", "roles", "rolebindings",
			"persistentvolumeclaims", "resourcequotas", ruleWidgets)
		for name, o := range state {
			labels := o.GetLabels()
			delete(labels, "fleetsweep.io/keep")
			unstructured.RemoveNestedField(o.Object, "metadata", "labels")
			o.Object["labels"] = fmt.Sprint(labels)
			switch name { // what is assigned to some kinds only
			case "Service shop/balanced", "Job shop/migrate":
				o.Object = map[string]any{"managers": o.Object["managers"]}
			case "PersistentVolumeClaim shop/data":
				o.SetAnnotations(nil)
			case "ServiceAccount shop/default":
				delete(o.Object, "managers")
			}
		}
		return state
	}
	before := state()

	const deleteShop = "\n- {name: shop, delete: [{resource: namespaces, names: [shop]}]}"
	plan := s.plan(deleteShop).exits(0)
	assert.Contains(t, plan.Stdout, "The address of load balancer shop/balanced cannot be restored")
	assert.NoDirExists(t, filepath.Join(s.cli.Home, ".config", "fleetsweep"), "a plan makes no key")

	mistake := s.sweep(deleteShop, "--report", filepath.Join(s.cli.Home, "run.json")).exits(0)
	require.True(t, s.member.Gone("namespaces", "shop"))
	key := filepath.Join(s.cli.Home, ".config", "fleetsweep", "backup.key")
	assert.Contains(t, mistake.Stderr, key)
	assert.Contains(t, mistake.Stdout, "fleetsweep restore ")
	assert.Equal(t, plan.cluster("prod-1").Irreversible, mistake.cluster("prod-1").Irreversible)

	page, mark := s.openPage("docs/restore.md"), s.member.Mark()
	dry := page.run("--dry-run").exits(0)
	for _, want := range []string{"--include jobs", "--include load-balancers", "--keep-for", "shop/balanced cannot be restored"} {
		assert.Contains(t, strings.Join(strings.Fields(dry.Stdout), " "), want)
	}
	assert.Empty(t, s.member.AuditSince(mark).Writes().Strings())

	restored := page.run("--keep-for").exits(0)
	assert.Equal(t, result.Restored, restored.cluster("prod-1").Outcome)
	assert.True(t, s.member.Gone("jobs", "shop/migrate") && s.member.Gone("services", "shop/balanced"))
	assert.Equal(t, result.Kept, s.sweep(deleteShop).exits(0).cluster("prod-1").Outcome, "the next sweep spares it")

	s.member.Delete("secrets", "shop/db-password")
	mark = s.member.Mark()
	narrowed := page.run("--name").exits(0)
	assert.Equal(t, []string{"create secrets shop/", "patch secrets shop/db-password"}, restoreWrites(s.member.AuditSince(mark)))

	rest := page.run("--include").exits(0)
	assert.Equal(t, before, state())

	mark = s.member.Mark()
	again := s.restore(ruleRun{mistake}, "--include", "jobs,load-balancers,volumes,operated").exits(0)
	assert.Equal(t, result.Clean, again.cluster("prod-1").Outcome)
	assert.Empty(t, s.member.AuditSince(mark).Writes().Strings(), "a second restore changes nothing")
	s.hasNoLeak(plan, mistake, dry, restored, narrowed, rest, again)

	s.member.Delete("namespaces", "shop")
	s.member.WaitGone("namespaces", "shop")
	page.run("-o yaml", "create -f -", "create -f - || true") // the default ServiceAccount may be there first
	assert.Equal(t, before["Secret shop/db-password"].Object["data"], s.member.Get("secrets", "shop/db-password").Object["data"])
	assert.Equal(t, before["Widget shop/db"].Object["spec"], s.member.Get(ruleWidgets, "shop/db").Object["spec"])
	assert.True(t, s.member.Alive("deployments", "shop/web") && s.member.Gone("jobs", "shop/migrate"))
}

// restoreWrites names no object of a create, as the audit log may not.
func restoreWrites(requests sandbox.Requests) (writes []string) {
	for _, r := range requests.Writes() {
		if r.Verb == "create" {
			r.Name = ""
		}
		writes = append(writes, fmt.Sprintf("%s %s %s/%s", r.Verb, r.Resource, r.Namespace, r.Name))
	}
	return writes
}

// Each seed makes objects of four kinds with random owners, cycles among them, and deletes a random part.
func TestRestoreOfRandomGraphs(t *testing.T) {
	t.Parallel()
	const orders = "orders.example.com"
	s := newRuleScene(t, sandbox.CRD{Name: orders, Kind: "Order", ClusterScoped: true})
	kinds := map[string]string{"Order": orders, "Widget": ruleWidgets, "Secret": "secrets", "ConfigMap": "configmaps"}

	for seed := range uint64(6) {
		rng, label := rand.New(rand.NewPCG(seed, 0)), fmt.Sprint("seed-", seed)
		var objects []*sandbox.Object
		for i := range 10 + rng.IntN(20) {
			kind, namespace := []string{"Order", "Widget", "Secret", "ConfigMap"}[rng.IntN(4)], fmt.Sprint(label, "-", rng.IntN(2))
			if kind == "Order" {
				namespace = ""
			}
			o := sandbox.NewObject(ruleAPIVersions[kind], kind, namespace, fmt.Sprint(label, "-", i))
			sandbox.With(o, fmt.Sprint(rng.Uint64()), cmp.Or(map[string]string{"Secret": "stringData", "ConfigMap": "data"}[kind], "spec"), "value")
			o.SetLabels(map[string]string{"graph": label, "target": fmt.Sprint(i == 0 || rng.IntN(4) == 0)})
			objects = append(objects, o)
		}
		objects = s.member.Create(objects...)
		for _, o := range objects {
			var owners []metav1.OwnerReference
			for _, i := range rng.Perm(len(objects))[:rng.IntN(4)] {
				if owner := objects[i]; owner != o && (owner.GetNamespace() == "" || owner.GetNamespace() == o.GetNamespace()) {
					owners = append(owners, metav1.OwnerReference{APIVersion: owner.GetAPIVersion(), Kind: owner.GetKind(), Name: owner.GetName(), UID: owner.GetUID()})
				}
			}
			o.SetOwnerReferences(owners)
			_, err := s.member.Resource(kinds[o.GetKind()]).Namespace(o.GetNamespace()).Update(t.Context(), o, metav1.UpdateOptions{})
			require.NoError(t, err)
		}
		state := func() clusterState {
			return stateOf(s.member, func(o *sandbox.Object) bool { return o.GetLabels()["graph"] == label }, orders, ruleWidgets, "secrets", "configmaps")
		}
		before := state()

		var targets []string
		for _, resource := range kinds {
			targets = append(targets, fmt.Sprintf("{resource: %s, selector: 'graph=%s,target=true'}", resource, label))
		}
		slices.Sort(targets)
		steps := fmt.Sprintf("\n- {name: some, settle: 0s, delete: [%s]}", strings.Join(targets, ", "))
		if seed == 0 {
			steps = "\n- {name: namespaces, delete: [{resource: namespaces, names: [seed-0-0, seed-0-1]}]}" + steps
		}
		run := s.sweep(steps).ends(result.Deleted)
		survivors := state()
		require.Less(t, len(survivors), len(before))

		s.restore(run).ends(result.Restored)
		after := state()
		for name := range survivors { // an owner that is given back to one of them is a field of the restore's
			after[name].Object["managers"] = before[name].Object["managers"]
		}
		require.Equal(t, before, after, label)
	}
}
