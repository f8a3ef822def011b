package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// ruleDeleteOwner lists all Widgets in its first round of requests, and so would have a list that a scan can reuse.
const ruleDeleteOwner = `
- name: owner
  delete: [{resource: widgets.example.com, version: v1, kind: Widget, where: object.metadata.name == "owner"}]`

// addCrowd adds so many ConfigMaps, in a namespace that is listed first, that a scan of a few others leaves it out.
func (s ruleScene) addCrowd() {
	s.t.Helper()
	crowd := make([]*sandbox.Object, 250)
	for i := range crowd {
		crowd[i] = sandbox.NewObject("v1", "ConfigMap", "a-crowd", fmt.Sprint("c", i))
	}
	s.member.Create(crowd...)
}

func TestScanOfACrowdedKindCoversEachTargetsNamespaceAndNoMore(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addCrowd()
	s.add("ConfigMap", "shop/follows", ruleOwnedBy(s.add("Widget", "shop/w", "")))
	s.add("ConfigMap", "team/precious", ruleKept+", "+ruleOwnedBy(s.add("Secret", "team/between", ruleOwnedBy(s.add("Widget", "team/w", "")))))
	var whole atomic.Bool
	s.intercept(func(x *sandbox.Exchange) {
		if query := x.Request.URL.Query(); x.Is("list", "configmaps") && x.Namespace == "" && (query.Has("continue") || query.Get("limit") != "200") {
			whole.Store(true)
		}
	})

	s.plan(ruleDeleteWidgets).ends(result.Blocked).because(result.CauseCascade, "ConfigMap team/precious")
	assert.False(t, whole.Load(), "the crowd was read")

	run := s.sweep(ruleDeleteWidgets).ends(result.Blocked).because(result.CauseCascade, "ConfigMap team/precious")
	assert.Equal(t, result.ObjectCascade, run.fates()["ConfigMap shop/follows"])
	assert.Equal(t, []string{"team/w"}, s.member.Keys(ruleWidgets))
}

func TestScanCoversALaterStepsNamespaceAndATargetThatCameLate(t *testing.T) {
	t.Parallel()
	const steps = `
- name: first
  delete: [{resource: secrets, namespaces: [shop]}]
- name: widgets
  delete: [{resource: widgets.example.com, all: true}]`
	s := newRuleScene(t)
	s.addCrowd()
	s.add("Secret", "shop/first", "")
	s.add("ConfigMap", "team/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "team/w", "")))

	s.plan(steps).ends(result.Blocked).because(result.CauseCascade, "ConfigMap team/precious")

	arrive := sync.OnceFunc(func() {
		s.add("ConfigMap", "late/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "late/w", "")))
	})
	s.beforeFirstWrite(func(string) { arrive() })
	s.sweep(steps).ends(result.Blocked)

	assert.True(t, s.member.Gone("secrets", "shop/first"))
	assert.Equal(t, []string{"late/w", "team/w"}, s.member.Keys(ruleWidgets))
}

func TestScanOfAPlanJudgesEachStepAsTheRunDoes(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ClusterRole", "first", "")
	s.add("ClusterRole", "last", "")
	s.add("ConfigMap", "shop/shared", ruleOwnedBy(s.add("Widget", "shop/w", ""), s.add("ClusterRole", "stays", "")))

	plan := s.plan(`
- name: first
  delete: [{resource: clusterroles, names: [first]}]` + ruleDeleteWidgets + `
- name: last
  delete: [{resource: clusterroles, names: [last]}]`).ends(result.Planned)
	ruleRun{s.run("apply", plan.reportPath, "--yes")}.ends(result.Deleted)

	assert.Empty(t, s.member.Keys(ruleWidgets))
	assert.True(t, s.member.Alive("configmaps", "shop/shared"))
}

func TestScanDoesNotWaitForAClusterScopedObjectThatNamesANamespacedOwner(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ClusterRole", "target", "")
	s.add("ClusterRole", "never-collected", ruleOwnedBy(s.add("Widget", "shop/w", "")))

	s.sweep(`
- name: both
  delete: [{resource: clusterroles, names: [target]}, {resource: widgets.example.com, all: true}]`, "--wait", "0s").ends(result.Deleted)

	assert.True(t, s.member.Alive("clusterroles", "never-collected"))
}

func TestScanThatIsCutShortGivesNoPlan(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ConfigMap", "default/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "default/w", "")))
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", "configmaps") {
			x.Hang()
		}
	})

	s.plan(ruleDeleteWidgets+"  owns: []", "--timeout", "2s").ends(result.Pending).because(result.CauseTimeout)
}

func TestScanWidensWhereAClaimLeadsToAVolumeThatOwnsSomething(t *testing.T) {
	t.Parallel()
	for name, dependent := range map[string][2]string{"in another namespace": {"ConfigMap", "far/precious"}, "in none": {"ClusterRole", "precious"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.addCrowd()
			s.addBoundClaim("data", "Delete", "")
			s.add(dependent[0], dependent[1], ruleKept+", "+ruleOwnedBy(s.member.Get("persistentvolumes", "data")))
			owner := s.add("Widget", "shop/w", "")
			s.member.Patch("persistentvolumeclaims", "shop/data",
				fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Widget", "name": "w", "uid": %q}]}}`, owner.GetUID()))

			s.sweep(ruleDeleteWidgets).ends(result.Blocked).because(result.CauseCascade, dependent[1])
			s.sweep(`
- name: claims
  delete: [{resource: persistentvolumeclaims, namespaces: [shop]}]`).ends(result.Blocked).because(result.CauseCascade, dependent[1])

			assert.Empty(t, s.writes())
		})
	}
}

// An aggregated API may speak neither protobuf nor metadata.
func TestScanWorksThroughAServerThatSendsOnlyWholeObjectsInJSON(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Secret", "default/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "default/owner", "")))
	s.add("Widget", "default/free", "")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Verb == "list" {
			x.Request.Header.Set("Accept", "application/json")
		}
	})

	s.sweep(ruleDeleteWidgets).ends(result.Blocked).because(result.CauseCascade, "Secret default/precious")

	assert.Equal(t, []string{"default/owner"}, s.member.Keys(ruleWidgets))
}

func TestScanIsReadAfreshByAMemberThatGaveUpItsSlotOverASlowAnswer(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	owner := s.add("Widget", "default/owner", "")
	links := s.member.Endpoints(2, 0)
	s.hub.Register(s.member.Name, links[0].Access)
	s.hub.Register("member-2", links[1].Access)
	listed, changed := make(chan struct{}), make(chan struct{})
	markListed := sync.OnceFunc(func() { close(listed) })
	links[0].SetHook(func(x *sandbox.Exchange) {
		if x.Is("get", "namespaces") {
			<-changed
		} else if x.Is("list", ruleWidgets) {
			x.ForwardThen(func(int) { markListed() })
		}
	})
	// The second member is asked only once the first has given up the one slot.
	change := sync.OnceFunc(func() {
		<-listed
		s.add("Widget", "default/precious", ruleKept+", "+ruleOwnedBy(owner))
		close(changed)
	})
	links[1].SetHook(func(x *sandbox.Exchange) {
		change()
		x.Fail(http.StatusForbidden)
	})

	s.sweep(ruleDeleteOwner, "--concurrency", "1").ends(result.Blocked).because(result.CauseCascade, "Widget default/precious")

	assert.Empty(t, s.writes())
}

func TestScanIsReadAfreshByAMemberThatHadToWaitForMemory(t *testing.T) {
	t.Parallel()
	const early = 8 // as many as are admitted before any size is known
	s := newRuleScene(t)
	owner := s.add("Widget", "default/owner", "")
	var scanning, lateLists atomic.Int64
	lateIsIn := make(chan struct{})
	links := s.member.Endpoints(early+1, 0)
	for i, link := range links[:early] {
		s.hub.Register(fmt.Sprint("early-", i), link.Access)
		link.SetHook(func(x *sandbox.Exchange) {
			if x.Is("list", "pods") {
				scanning.Add(1)
				x.Hang()
			}
		})
	}
	late := links[early]
	s.hub.Register(s.member.Name, late.Access)
	late.SetHook(func(x *sandbox.Exchange) {
		if x.Is("list", ruleWidgets) && lateLists.Add(1) == 1 {
			x.ForwardThen(func(int) { <-lateIsIn })
		}
	})

	run := s.begin(ruleDeleteOwner)
	sandbox.Eventually(t, "the budget is spent", func() bool {
		return scanning.Load() == early && len(s.member.Audit().Of("list", ruleWidgets)) > early
	})
	s.add("Widget", "default/precious", ruleKept+", "+ruleOwnedBy(owner))
	close(lateIsIn)
	sandbox.Eventually(t, "the late member has settled", func() bool { return run.member().Outcome != result.Pending })

	assert.Equal(t, result.Blocked, run.member().Outcome)
	run.because(result.CauseCascade, "Widget default/precious")
	assert.Empty(t, s.writes())
}
