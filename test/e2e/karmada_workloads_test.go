package e2e

import (
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const karmadaPreserve = `{"spec":{"preserveResourcesOnDeletion":true}}`

func karmadaReadiness(status string) string {
	return `{"status":{"conditions":[{"type":"Ready","status":"` + status + `"}]}}`
}

// newKarmadaFleet has a ready member, to which Works have brought the namespace shop and two Deployments in it.
func newKarmadaFleet(t *testing.T, mode string) *fixture {
	t.Helper()
	f := newFixtureWithOwnHub(t, 1)
	f.hub.InstallKarmada()
	f.hub.Create(sandbox.KarmadaCluster("member-1", mode, "True"))
	for _, o := range []*sandbox.Object{sandbox.NewObject("v1", "Namespace", "", "shop"), sandbox.Deployment("shop", "db"), sandbox.Deployment("shop", "web")} {
		f.hub.Create(sandbox.KarmadaWorkFor("member-1", o))
		f.member.Create(o)
	}
	f.hub.StartControllers()
	return f
}

func TestKarmadaUnjoinLosesNothingThatIsPreservedOrKeptAndCanKeepAllWorkloads(t *testing.T) {
	t.Parallel()
	f := newKarmadaFleet(t, "Push")
	hub, m := f.hub, f.member
	hub.OperateKarmada(m)
	deleting := f.teardown("karmada-unjoin", "--set", "workloads=delete")

	hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/db", karmadaPreserve)
	assert.Contains(t, deleting.endsUntouched(result.Blocked).Message, "preserve Deployment shop/db")
	hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/db", `{"spec":{"preserveResourcesOnDeletion":false}}`)
	m.Create(withLabel(sandbox.NewObject("v1", "ConfigMap", "shop", "local"), "fleetsweep.io/keep", "true"))
	assert.Contains(t, deleting.endsUntouched(result.Blocked).Message, "ConfigMap shop/local")

	// Karmada takes the change to a Work back when the namespace changes on the hub.
	var reverted atomic.Bool
	f.useHub(hub.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", sandbox.KarmadaWorks) && x.Name == "shop" && reverted.CompareAndSwap(false, true) {
			hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/shop", `{"spec":{"preserveResourcesOnDeletion":null}}`)
		}
	}).Access)
	m.Delete("deployments", "shop/web")
	got := f.teardown("karmada-unjoin", "--set", "workloads=keep").goesAsPlanned(result.Deleted)

	assert.True(t, reverted.Load())
	assert.Empty(t, hub.Keys(sandbox.KarmadaClusters))
	assert.True(t, m.Alive("namespaces", "shop"))
	assert.Equal(t, []string{"Deployment shop/db", "Namespace shop"}, leftoverNames(got), "what is listed was seen")
}

func TestKarmadaUnjoinIsBlockedByAPlanMadeWhileTheMemberWasDead(t *testing.T) {
	t.Parallel()
	f := newKarmadaFleet(t, "Push")
	hub, m := f.hub, f.member
	hub.OperateKarmada(m)
	hub.Patch(sandbox.KarmadaClusters, m.Name, karmadaReadiness("False"), "status")
	hub.Register(m.Name, m.Unreachable())
	plan := f.start("plan", "karmada-unjoin", "--cluster", m.Name, "--set", "workloads=delete")
	plan.endsAs(result.Planned)
	assert.Regexp(t, "unknown,.*Deployment,shop,web", f.leftBehind(plan))

	hub.Patch(sandbox.KarmadaClusters, m.Name, karmadaReadiness("True"), "status")
	assert.Contains(t, f.start("apply", plan.reportPath, "--yes").endsAs(result.Blocked).Message, "make a new plan")
	hub.Patch(sandbox.KarmadaClusters, m.Name, karmadaReadiness("False"), "status")
	hub.Register(m.Name, m.Access)
	assert.Equal(t, result.CauseUnplanned, f.start("apply", plan.reportPath, "--yes").endsAs(result.Blocked).Reason)
	assert.Empty(t, hub.Audit().Writes().Strings())

	hub.Patch(sandbox.KarmadaClusters, m.Name, karmadaReadiness("True"), "status")
	m.StartControllers()
	got := f.teardown("karmada-unjoin", "--set", "workloads=delete").goesAsPlanned(result.Deleted)
	assert.Empty(t, got.Leftovers)
	assert.True(t, m.Gone("namespaces", "shop"))
}

func TestKarmadaUnjoinReportsWhatIsLeftWhenTheAgentOrTheMemberDiesMeanwhile(t *testing.T) {
	t.Parallel()
	for dies, status := range map[string]string{"agent": "remains", "member": "unknown"} {
		t.Run(dies, func(t *testing.T) {
			t.Parallel()
			f := newKarmadaFleet(t, "Pull")
			hub, m := f.hub, f.member
			var dead atomic.Bool
			hub.Register(m.Name, m.Link(func(x *sandbox.Exchange) {
				if dead.Load() {
					x.Reset()
				}
			}).Access)

			// The lease of an agent that has just died has yet to lapse.
			run := f.teardown("karmada-unjoin", "--set", "workloads=delete").begin()
			hub.WaitTerminating(sandbox.KarmadaWorks, karmadaSpace+"/web")
			dead.Store(dies == "member")
			hub.Patch(sandbox.KarmadaClusters, m.Name, karmadaReadiness("Unknown"), "status")
			hub.Delete(sandbox.KarmadaClusters, m.Name)
			hub.OperateKarmada(m)

			assert.Empty(t, namesWith(run.endsAs(result.Deleted), result.ObjectCascade), "nothing went along")
			assert.Regexp(t, status+",.*Deployment,shop,web", f.leftBehind(run))
			assert.Regexp(t, status+",.*Namespace,,shop", f.leftBehind(run))
		})
	}
}

func TestKarmadaUnjoinNamesWhatHoldsTheClusterAndForceFinishes(t *testing.T) {
	t.Parallel()
	binding := sandbox.With(sandbox.NewObject("work.karmada.io/v1alpha2", "ResourceBinding", "shop", "web-deployment"),
		[]any{map[string]any{"name": "member-1"}}, "spec", "clusters")
	f := newKarmadaHub(t, sandbox.KarmadaCluster("member-1", "Push", "False"), sandbox.KarmadaWork("member-1", "web"), binding)
	hub := f.hub
	hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/web", karmadaPreserve)
	hub.StartControllers()
	hub.OperateKarmada()
	stuck := f.teardown("karmada-unjoin").begin("--wait", "0s")
	stuck.endsAs(result.Stuck)
	retry := func(outcome result.Outcome, flags ...string) result.Cluster {
		return f.start(append([]string{"retry", stuck.reportPath, "--yes", "--wait", "0s"}, flags...)...).endsAs(outcome)
	}

	hub.WaitTerminating(sandbox.KarmadaWorks, karmadaSpace+"/web")
	assert.Regexp(t, "waits for Work "+karmadaSpace+"/web.*preserving Work.*--force", retry(result.Stuck).Message)

	hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/web", noFinalizers)
	hub.WaitGone("namespaces", karmadaSpace)
	assert.Regexp(t, "waits for ResourceBinding shop/web-deployment.*karmada-scheduler", retry(result.Stuck).Message)
	assert.Contains(t, leftoverNames(retry(result.Forced, "--force")), "ResourceBinding shop/web-deployment")
}

func TestKarmadaUnjoinBypassesADeadWebhookThatHasAURL(t *testing.T) {
	t.Parallel()
	f := newKarmadaHub(t, sandbox.KarmadaCluster("member-1", "Push", "False"), sandbox.KarmadaWork("member-1", "web"))
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	f.hub.Applyf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validating-config}
webhooks:
- name: work.karmada.io
  clientConfig: {url: "https://%s/validate"}
  rules: [{operations: [UPDATE], apiGroups: [work.karmada.io], apiVersions: ["*"], resources: [works]}]
  sideEffects: None
  admissionReviewVersions: [v1]`, closed.Addr())
	f.hub.AwaitWebhooks()
	before := f.hub.Get(ruleValidating, "validating-config").Object["webhooks"]

	got := f.teardown("karmada-unjoin", "--set", "workloads=delete").ends(result.Forced, "--force", "--wait", "0s")

	assert.Contains(t, btpDecisions(got, result.ActionBypassed), "validating-config")
	assert.Empty(t, f.hub.Keys(sandbox.KarmadaClusters))
	assert.Equal(t, before, f.hub.Get(ruleValidating, "validating-config").Object["webhooks"])
}
