package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func policyExample(t *testing.T, name string) string {
	return filepath.Join(sandbox.Root(t), "examples", "policies", name+".yaml")
}

const policyJobAtWork = `{active: 1, startTime: "2020-01-01T00:00:00Z"}`

func policyJobComplete(t *testing.T, m *sandbox.Cluster) string {
	server, err := m.Client.Discovery().ServerVersion()
	require.NoError(t, err)
	conditions := `{type: Complete, status: "True"}`
	// Kubernetes 1.30 refuses the condition that later releases require.
	if server.Minor != "30" {
		conditions += `, {type: SuccessCriteriaMet, status: "True"}`
	}
	return `{succeeded: 1, startTime: "2020-01-01T00:00:00Z", completionTime: "2020-01-01T00:01:00Z", conditions: [` + conditions + `]}`
}

// policyJob makes a Job, and returns once it is older than a second.
func policyJob(t *testing.T, m *sandbox.Cluster, namespace, name, status string) {
	job := m.Applyf(`
apiVersion: batch/v1
kind: Job
metadata: {namespace: %s, name: %s}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: example.com/none}]}}}
status: %s`, namespace, name, status)[0]
	policyAwaitAge(t, job)
}

// policyAwaitAge waits until an object is more than a second old, by a clock that counts whole seconds.
func policyAwaitAge(t *testing.T, o *sandbox.Object) {
	sandbox.Eventually(t, "it is old enough", func() bool { return time.Since(o.GetCreationTimestamp().Time) > 2*time.Second })
}

func TestPolicyExampleOldPreviews(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "env=dev")
	m := f.member
	f.hub.Register("production", m.Unreachable(), "env=prod")
	m.CreateNamespace("preview-idle")
	m.CreateNamespace("shop")
	m.StartControllers()
	policyJob(t, m, "preview-busy", "migrate", policyJobAtWork)
	example := policyExample(t, "old-previews")

	assert.Equal(t, map[string]result.Outcome{m.Name: result.Clean, "production": result.Skipped},
		f.run("run", example, "--all", "--yes").exits(0).outcomes(), "none is seven days old")
	assert.Equal(t, result.Kept, f.planThenRunPolicy(example, "--all", "--set", "age=1s").Outcome)
	assert.True(t, m.Gone("namespaces", "preview-idle"))
	assert.True(t, m.Alive("namespaces", "preview-busy"))
	assert.True(t, m.Alive("namespaces", "shop"))
}

func TestPolicyExampleOffboardIncludesABuiltInAndFinishedJobs(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "kyma-project.io/broker-plan-name=trial")
	m := f.member
	f.hub.Register("paying", m.Unreachable(), "kyma-project.io/broker-plan-name=aws")
	m.InstallBTP()
	m.OperateBTP(0)
	m.Create(sandbox.BTPInstance("apps", "db"))
	policyJob(t, m, "apps", "busy", policyJobAtWork)
	policyJob(t, m, "apps", "done", policyJobComplete(t, m))

	f.planThenRunPolicy(policyExample(t, "offboard"), "--cluster", m.Name+",paying", "--set", "inventory="+f.hub.Namespace)

	assert.Empty(t, m.Keys(sandbox.BTPInstances))
	assert.Equal(t, []string{"apps/busy"}, m.Keys("jobs"))
	assert.Equal(t, "true", f.hub.Get("secrets", m.Name).GetLabels()["example.com/offboarded"])
	assert.NotContains(t, f.hub.Get("secrets", "paying").GetLabels(), "example.com/offboarded")
}

func TestPolicyExampleRetireOperator(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	const widgets, finalizer = "widgets.example.com", "example.com/cleanup"
	m.Install(sandbox.CRD{Name: widgets, Kind: "Widget"})
	m.CreateNamespace("widget-system")
	m.Applyf("{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: apps, name: a, finalizers: [%s]}}", finalizer)
	m.StartControllers()
	m.Operate(sandbox.Operator{Resource: widgets, Finalizer: finalizer})
	args := []string{policyExample(t, "retire-operator"), "--all",
		"--set", "resource=" + widgets, "--set", "finalizer=" + finalizer, "--set", "namespace=widget-system"}

	assert.Equal(t, result.Deleted, f.planThenRunPolicy(args...).Outcome)

	assert.Equal(t, []string{"delete widgets apps/a", "delete namespaces widget-system",
		"delete customresourcedefinitions " + widgets}, m.Audit().Writes().Succeeded().Strings())
	assert.True(t, m.Gone(sandbox.CRDs, widgets))
	assert.Equal(t, result.Clean, f.run(append([]string{"run", "--yes"}, args...)...).exits(0).cluster(m.Name).Outcome)
}

func TestPolicyExampleDeadFinalizer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: apps, finalizers: [example.com/gone, example.com/live]}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: apps, name: default}}
---
apiVersion: v1
kind: Pod
metadata: {namespace: apps, name: agent, labels: {app.kubernetes.io/name: gone}}
spec: {containers: [{name: main, image: example.com/none}]}`)
	args := []string{policyExample(t, "dead-finalizer"), "--all", "--set", "finalizer=example.com/gone", "--set", "controller=gone"}

	assert.Equal(t, result.Blocked, f.run(append([]string{"run", "--yes"}, args...)...).exits(1).cluster(m.Name).Outcome)
	m.Delete("pods", "apps/agent")
	f.planThenRunPolicy(args...)

	assert.True(t, m.Alive("namespaces", "apps"))
	assert.Equal(t, []string{"example.com/live"}, m.Get("namespaces", "apps").GetFinalizers())
}
