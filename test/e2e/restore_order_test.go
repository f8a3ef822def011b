package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// The webhook's backend never starts, since there is no kubelet.
const restoreOperator = `
{apiVersion: v1, kind: Service, metadata: {namespace: ops, name: hook}, spec: {selector: {app: operator}, ports: [{port: 443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - name: operator.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: ops, name: hook}}
    objectSelector: {matchLabels: {checked: "true"}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
`

const restoreDatabase = `
{apiVersion: v1, kind: PersistentVolume, metadata: {name: retained}, spec: {persistentVolumeReclaimPolicy: Retain,
  accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /nowhere}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data-db-0},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: shop, name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: none}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
`

const restoreCompanions = `
{apiVersion: v1, kind: Service, metadata: {namespace: default, name: external}, spec: {ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {namespace: default, name: external}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: robot}}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {namespace: default, name: robot-token, annotations: {kubernetes.io/service-account.name: robot}}
`

func TestRestoreCreatesNothingBeforeWhatItNeeds(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	s.member.StartControllers("endpoint", "serviceaccount-token", "statefulset")
	remove := func(flags, words string) ruleRun {
		return ruleRun{s.deleteWords("--all --yes " + flags + " -- " + words)}
	}

	// Kubernetes deletes these with a Service and a ServiceAccount, though they have no owner.
	s.member.Apply(restoreCompanions)
	hasToken := func() bool { return s.member.Get("secrets", "default/robot-token").Object["data"] != nil }
	sandbox.Eventually(t, "the Secret has a token", hasToken)
	const words = "svc/external sa/robot -n default"
	s.member.Patch("endpoints", "default/external", `{"metadata":{"annotations":{"fleetsweep.io/keep":"true"}}}`)
	remove("--dry-run", words).ends(result.Blocked).because(result.CauseCascade, "Endpoints default/external")
	s.member.Patch("endpoints", "default/external", `{"metadata":{"annotations":null}}`)
	subsets := s.member.Get("endpoints", "default/external").Object["subsets"]
	run := remove("", words).ends(result.Deleted)
	assert.Contains(t, run.Stdout, "The token in Secret default/robot-token cannot be restored")
	require.True(t, s.member.Gone("endpoints", "default/external") && s.member.Gone("secrets", "default/robot-token"))
	assert.Equal(t, result.ObjectCascade, run.fates()["Endpoints default/external"])
	s.restore(run).ends(result.Restored)
	assert.Equal(t, subsets, s.member.Get("endpoints", "default/external").Object["subsets"])
	sandbox.Eventually(t, "the Secret has a new token", hasToken)

	// A StatefulSet would make an empty claim in the place of one that is not back.
	s.member.Apply(restoreDatabase)
	isBound := func() bool {
		phase, _, _ := unstructured.NestedString(s.member.Get("persistentvolumeclaims", "shop/data-db-0").Object, "status", "phase")
		return phase == "Bound"
	}
	sandbox.Eventually(t, "the claim is bound", isBound)

	// As with kubectl, a Pod is deleted once, and the one that takes its place stays.
	sandbox.Eventually(t, "the StatefulSet has its Pod", func() bool { return s.member.Exists("pods", "shop/db-0") })
	run = remove("", "pods --all -n shop").ends(result.Deleted)
	assert.Len(t, s.member.Audit().Of("delete", "pods"), 1)
	assert.Contains(t, s.restore(run).ends(result.Clean).Stdout, "creates such objects again")

	run = remove("", "sts/db pvc/data-db-0 -n shop").ends(result.Deleted)
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("create", "persistentvolumeclaims") {
			x.Fail(403)
		}
	})
	s.restore(run).ends(result.Blocked)
	assert.True(t, s.member.Gone("statefulsets", "shop/db"))
	s.hub.Register(s.member.Name, s.member.Access)
	for range 2 { // the second time, the volume remembers the claim of the first restore
		s.restore(run, "--resource", "sts").ends(result.Restored)
		sandbox.Eventually(t, "the claim has its volume again", isBound)
		remove("", "sts/db pvc/data-db-0 -n shop").ends(result.Deleted)
	}

	// A webhook comes back after its backend, and after the last write that it could refuse.
	s.add("ConfigMap", "ops/checked", "labels: {checked: 'true'}")
	s.add("Widget", "ops/slow", ruleHeld)
	s.member.Apply(restoreOperator)
	key := "--backup-key=" + s.cli.Home + "/keys/other.key"
	run = remove("--wait 0s "+key, "validatingwebhookconfigurations/operator ns/ops").ends(result.Stuck)
	assert.Contains(t, run.Stdout, "--backup-key "+s.cli.Home+"/keys/other.key")
	assert.Contains(t, s.restore(run).exits(2).Stderr, "used "+s.cli.Home+"/keys/other.key")
	s.restore(run, key, "--wait", "0s").ends(result.Stuck).because(result.CauseTerminating)
	require.True(t, s.member.Gone("validatingwebhookconfigurations", "operator"))

	s.member.Patch(ruleWidgets, "ops/slow", `{"metadata":{"finalizers":null}}`)
	mark := s.member.Mark()
	s.restore(run, key).ends(result.Restored)
	writes := restoreWrites(s.member.AuditSince(mark))
	assert.Equal(t, []string{"create validatingwebhookconfigurations /", "patch validatingwebhookconfigurations /operator"}, writes[len(writes)-2:])
}
