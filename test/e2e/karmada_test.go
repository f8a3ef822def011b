package e2e

import (
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	karmadaSpace = "karmada-es-member-1"
	karmadaRole  = "karmada-controller-manager:karmada-member-1"
)

// newKarmadaHub returns a control plane whose member-1 is dead.
func newKarmadaHub(t *testing.T, objects ...*sandbox.Object) *fixture {
	t.Helper()
	f := newFixtureWithOwnHub(t, 0)
	f.hub.Register("member-1", f.hub.Unreachable())
	f.hub.InstallKarmada()
	f.hub.Create(objects...)
	return f
}

// joinKarmada puts on the member what joining in either mode does.
func joinKarmada(m *sandbox.Cluster) {
	m.ApplyObjects(slices.Concat(sandbox.ClusterRole(karmadaRole), sandbox.ClusterRole("karmada-agent"), []*sandbox.Object{
		sandbox.NewObject("v1", "ServiceAccount", "karmada-cluster", "karmada-member-1"),
		sandbox.NewObject("v1", "ServiceAccount", "karmada-cluster", "karmada-impersonator"),
		sandbox.NewObject("v1", "ServiceAccount", "karmada-system", "karmada-agent-sa"),
		sandbox.NewObject("v1", "Secret", "karmada-system", "karmada-kubeconfig"),
		sandbox.Deployment("karmada-system", "karmada-agent"),
	})...)
}

func leftoverNames(c result.Cluster) (names []string) {
	for _, l := range c.Leftovers {
		names = append(names, result.Ref{Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}.String())
	}
	return slices.Sorted(slices.Values(names))
}

// A plan looks at the hub, and a Cluster that is gone is success.
func TestKarmadaUnjoinWorksWithTheMemberDead(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"Push", "Pull"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			f := newKarmadaHub(t, sandbox.KarmadaCluster("member-1", mode, "Unknown"), sandbox.KarmadaWork("member-1", "web"),
				sandbox.KarmadaCluster("other", mode, "True"), sandbox.KarmadaWork("other", "web"))
			f.hub.StartControllers()
			f.hub.OperateKarmada()

			got := f.teardown("karmada-unjoin", "--set", "workloads=delete").goesAsPlanned(result.Deleted)

			assert.Equal(t, []string{"other"}, f.hub.Keys(sandbox.KarmadaClusters))
			assert.Equal(t, []string{"karmada-es-other/web"}, f.hub.Keys(sandbox.KarmadaWorks))
			assert.Empty(t, f.hub.Audit().Writes().Of("", sandbox.KarmadaWorks), "no agent would release them")
			left := leftoverNames(got)
			assert.Subset(t, left, []string{"Deployment shop/web", "Namespace karmada-cluster", "ClusterRole " + karmadaRole})
			assert.Equal(t, mode == "Pull", slices.Contains(left, "Deployment karmada-system/karmada-agent"))
		})
	}
}

func TestKarmadaUnjoinRemovesWorksFirstForALiveAgentAndThenCleansTheMember(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	hub, m := f.hub, f.member
	hub.InstallKarmada()
	hub.Create(append(sandbox.ClusterRole("system:karmada:member-1:agent"), sandbox.KarmadaWork("member-1", "web"),
		sandbox.With(sandbox.KarmadaCluster("member-1", "Pull", "True"), m.ID(), "spec", "id"))...)
	joinKarmada(m)
	hub.StartControllers()
	hub.OperateKarmada()
	m.StartControllers()
	sandbox.Eventually(t, "the agent has its Pod", func() bool { return len(m.Keys("pods")) == 1 })

	got := f.teardown("karmada-unjoin", "--set", "workloads=delete").goesAsPlanned(result.Deleted)

	assertWritesInOrder(t, hub.Audit(), "delete works "+karmadaSpace+"/web", "delete clusters member-1",
		"delete clusterroles system:karmada:member-1:agent")
	assert.Empty(t, got.Leftovers)
	assert.Empty(t, m.Keys("deployments"))
	for _, gone := range [][2]string{
		{"namespaces", "karmada-cluster"}, {"clusterroles", karmadaRole}, {"clusterrolebindings", karmadaRole}, {"clusterroles", "karmada-agent"},
		{"serviceaccounts", "karmada-system/karmada-agent-sa"}, {"secrets", "karmada-system/karmada-kubeconfig"},
	} {
		assert.True(t, m.Gone(gone[0], gone[1]), gone)
	}
}

func TestKarmadaUnjoinLeavesOnTheMemberWhatItMustNotRemove(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	hub, m := f.hub, f.member
	hub.InstallKarmada()
	hub.OperateKarmada()
	joinKarmada(m)
	unjoin := f.teardown("karmada-unjoin")

	hub.Create(sandbox.With(sandbox.KarmadaCluster("member-1", "Push", "True"), "another-id", "spec", "id"))
	assert.EqualValues(t, "wrong-cluster", unjoin.endsUntouched(result.Blocked).Reason)

	hub.Patch(sandbox.KarmadaClusters, "member-1", `{"spec":{"id":null}}`)
	m.Patch("clusterroles", karmadaRole, `{"rules":[{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}]}`)
	m.Patch("clusterrolebindings", karmadaRole, `{"subjects":[{"kind":"ServiceAccount","namespace":"karmada-cluster","name":"karmada-member-1"}]}`)
	hub.Register(m.Name, m.ServiceAccount("karmada-cluster", "karmada-member-1"))
	got := unjoin.ends(result.Deleted)
	assert.Contains(t, accountOf(got), "Karmada's own")
	assert.Contains(t, leftoverNames(got), "ServiceAccount karmada-cluster/karmada-member-1")
	assert.Empty(t, m.Audit().Writes())

	// With other credentials the rest goes, but for what a second control plane uses.
	hub.Register(m.Name, m.Access)
	m.Create(sandbox.NewObject("v1", "ServiceAccount", "karmada-cluster", "karmada-other-name"))
	m.Patch("deployments", "karmada-system/karmada-agent",
		`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"example.com/none","command":["agent","--cluster-name=other-name"]}]}}}}`)
	unjoin.ends(result.Deleted)
	assert.ElementsMatch(t, []string{
		"delete clusterroles " + karmadaRole, "delete clusterrolebindings " + karmadaRole,
		"delete serviceaccounts karmada-cluster/karmada-member-1",
	}, m.Audit().Writes().Strings())
}

func TestKarmadaUnjoinIsHeldByWorkloadsAndByProtection(t *testing.T) {
	t.Parallel()
	const protect = `{"metadata":{"labels":{"resourcetemplate.karmada.io/deletion-protected":"Always"}}}`
	f := newKarmadaHub(t, sandbox.KarmadaWork("member-1", "web"),
		sandbox.With(sandbox.KarmadaWork("member-1", "preserved"), true, "spec", "preserveResourcesOnDeletion"))
	cluster := f.hub.Create(sandbox.KarmadaCluster("member-1", "Pull", "True"))[0]
	own := sandbox.KarmadaWork("member-1", "impersonator")
	own.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(cluster, cluster.GroupVersionKind())})
	f.hub.Create(own)
	unjoin := f.teardown("karmada-unjoin", "--force", "--wait", "1s")

	message := unjoin.endsUntouched(result.Blocked).Message
	assert.Contains(t, message, karmadaSpace+"/web")
	assert.Contains(t, message, "workloads=delete")

	f.hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/web", `{"spec":{"preserveResourcesOnDeletion":true}}`)
	f.run("plan", "karmada-unjoin", "--all").exits(0)

	f.hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/web", protect)
	assert.Contains(t, accountOf(unjoin.endsUntouched(result.Blocked, "--set", "workloads=delete")), "keep mark")

	f.hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/web", `{"metadata":{"labels":null,"annotations":{"helm.sh/resource-policy":"keep"}}}`)
	unjoin.endsUntouched(result.Blocked, "--set", "workloads=delete")

	f.hub.Patch(sandbox.KarmadaWorks, karmadaSpace+"/web", `{"metadata":{"annotations":null,"labels":{"fleetsweep.io/keep":"2020-01-01"}}}`)
	f.run("plan", "karmada-unjoin", "--all").exits(0)

	f.hub.Patch(sandbox.KarmadaClusters, "member-1", protect)
	unjoin.endsUntouched(result.Kept, "--set", "workloads=delete")
}

// The namespace is freed through its spec, and a conflict on one Work abandons none (karmada-io/karmada#3740).
func TestKarmadaUnjoinForcesWorksNamespaceAndClusterInThatOrder(t *testing.T) {
	t.Parallel()
	f := newKarmadaHub(t, sandbox.KarmadaCluster("member-1", "Push", "True"), sandbox.KarmadaWork("member-1", "db"), sandbox.KarmadaWork("member-1", "web"))
	var conflicted atomic.Bool
	f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("patch", sandbox.KarmadaWorks) && conflicted.CompareAndSwap(false, true) {
			x.Fail(http.StatusConflict)
		}
	}).Access)
	unjoin := f.teardown("karmada-unjoin", "--set", "workloads=delete", "--wait", "1s")

	unjoin.ends(result.Stuck)
	assert.Equal(t, []string{"delete clusters member-1"}, f.hub.Audit().Writes().Strings())

	got := unjoin.ends(result.Forced, "--force")
	var kinds, left []string
	for _, d := range got.Decisions {
		if d.Action == result.ActionForced && d.Confirmed {
			kinds, left = append(kinds, d.Kind), append(left, d.LeftBehind["name"])
		}
	}
	assert.Equal(t, []string{"Work", "Work", "Namespace", "Cluster"}, kinds)
	assert.Subset(t, left, []string{"db", "web"})
	assert.Subset(t, leftoverNames(got), []string{"Deployment shop/db", "Deployment shop/web"})
	assert.Empty(t, slices.Concat(f.hub.Keys(sandbox.KarmadaClusters), f.hub.Keys(sandbox.KarmadaWorks)))
	assert.True(t, f.hub.Gone("namespaces", karmadaSpace))
}

// A read that fails does not lead to force, a force that fails is not success, and a wait can be interrupted.
func TestKarmadaUnjoinNeitherForcesNorSucceedsOnAnError(t *testing.T) {
	t.Parallel()
	f := newKarmadaHub(t, sandbox.KarmadaCluster("member-1", "Push", "False"))
	var deleted atomic.Bool
	link := f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("delete", sandbox.KarmadaClusters) {
			deleted.Store(true)
		} else if x.Is("", sandbox.KarmadaClusters) && deleted.Load() && !x.IsWrite() {
			x.Fail(http.StatusForbidden)
		}
	})
	f.useHub(link.Access)
	unjoin := f.teardown("karmada-unjoin", "--force")

	unjoin.begin("--wait", "1s").wait().exits(1)
	assert.Empty(t, f.hub.Audit().Of("patch", ""))

	link.SetHook(func(x *sandbox.Exchange) {
		if x.Is("patch", "") {
			x.Fail(http.StatusForbidden)
		}
	})
	unjoin.begin("--wait", "1s").wait().exits(1)

	mark := f.hub.Mark()
	run := unjoin.begin()
	sandbox.Eventually(t, "the run waits", func() bool { return len(f.hub.AuditSince(mark).Of("watch", sandbox.KarmadaClusters)) > 0 })
	run.process.Signal(syscall.SIGINT)
	run.wait().exits(130)
	assert.True(t, f.hub.Terminating(sandbox.KarmadaClusters, "member-1"))
}

func TestKarmadaUnjoinTellsADeadAggregatedAPIFromAClusterThatIsGone(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 0)
	f.hub.Register("member-1", f.hub.Unreachable())
	unjoin := f.teardown("karmada-unjoin")
	assert.EqualValues(t, "not-installed", unjoin.endsUntouched(result.Clean).Reason)

	registerDeadAPI(t, f.hub, "v1alpha1", "cluster.karmada.io", "karmada-system")
	assert.Contains(t, unjoin.endsUntouched(result.Failed).Message, "v1alpha1.cluster.karmada.io")
}

func TestKarmadaUnjoinForcesWorksThatOutlivedTheirCluster(t *testing.T) {
	t.Parallel()
	f := newKarmadaHub(t, sandbox.KarmadaWork("member-1", "web"))

	got := f.teardown("karmada-unjoin").ends(result.Forced, "--wait", "1s", "--force")

	require.True(t, f.hub.Gone("namespaces", karmadaSpace))
	assert.Empty(t, f.hub.Keys(sandbox.KarmadaWorks))
	assert.Contains(t, leftoverNames(got), "Deployment shop/web")
}

func TestKarmadaUnjoinTakesItsMembersFromKarmada(t *testing.T) {
	t.Parallel()
	f := newKarmadaHub(t, sandbox.KarmadaCluster("member-1", "Pull", "False"))
	f.hub.OperateKarmada()

	got := f.teardown("karmada-unjoin", "--from", "karmada").ends(result.Deleted)

	assert.Empty(t, f.hub.Keys(sandbox.KarmadaClusters))
	assert.Contains(t, leftoverNames(got), "Deployment karmada-system/karmada-agent")
}

func TestKarmadaUnjoinIsBlockedWhereTheMemberHasAnotherName(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	f.hub.InstallKarmada()
	f.hub.Create(sandbox.With(sandbox.KarmadaCluster("edge", "Pull", "True"), f.member.ID(), "spec", "id"))
	joinKarmada(f.member)

	assert.Contains(t, f.teardown("karmada-unjoin").endsUntouched(result.Blocked).Message, "clusterName=edge")
}

func TestKarmadaUnjoinRetryFinishesOnTheHubOnceTheMemberHasDied(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	hub, m := f.hub, f.member
	hub.InstallKarmada()
	hub.Create(sandbox.KarmadaCluster("member-1", "Push", "True"), sandbox.KarmadaWork("member-1", "web"))
	joinKarmada(m)
	stuck := f.teardown("karmada-unjoin", "--set", "workloads=delete").begin("--wait", "0")
	stuck.endsAs(result.Stuck)

	hub.Register(m.Name, m.Unreachable())
	got := f.start("retry", stuck.reportPath, "--yes", "--force", "--wait", "0").endsAs(result.Forced)

	assert.Empty(t, slices.Concat(hub.Keys(sandbox.KarmadaClusters), hub.Keys(sandbox.KarmadaWorks)))
	assert.Subset(t, leftoverNames(got), []string{"Deployment shop/web", "Namespace karmada-cluster", "ClusterRole " + karmadaRole})
	assert.Empty(t, namesWith(got, result.ObjectPending))
	assert.Empty(t, m.Audit().Writes())
}
