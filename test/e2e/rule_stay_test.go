package e2e

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestStayMarkOnANamespaceCoversItsContentsInEveryPolicy(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Namespace", "shop", ruleKept)
	s.addBoundClaim("data", "Retain", "")
	s.add("Widget", "shop/a", ruleHeld)
	s.add("Secret", "shop/owned", ruleOwnedBy(s.add("ClusterRole", "owner", "")))
	for i := range 12 { // more than are read one by one
		s.add("Widget", fmt.Sprintf("team-%d/a", i), "")
	}
	s.add("Namespace", "team-11", "annotations: {fleetsweep.io/keep: '2999-01-01'}")

	s.sweep(`
- {name: claims, delete: [{resource: pvc, all: true}], keep: []}
- {name: mark, mark: [{resource: widgets.example.com, namespaces: [shop]}], labels: {seen: "yes"}}
- {name: release, release: [{resource: widgets.example.com, all: true}], finalizers: [example.com/cleanup]}`).
		ends(result.Kept).because(result.CauseKeepMark, "its namespace is marked")
	s.sweep("\n- {name: role, delete: [{resource: clusterroles, names: [owner]}]}").ends(result.Blocked).because(result.CauseCascade, "Secret shop/owned")
	require.Empty(t, s.writes())

	s.sweep(ruleDeleteWidgets).ends(result.Kept)
	assert.Equal(t, []string{"shop/a", "team-11/a"}, s.member.Keys(ruleWidgets))

	s.add("Widget", "team-0/a", "")
	s.hub.Register(s.member.Name, s.member.NewUser(sandbox.Allow("*", "example.com", "*"), onlyNamed(sandbox.Allow("get", "", "namespaces"), "kube-system")))
	s.sweep(ruleDeleteWidgets+"  owns: []").ends(result.Blocked).because(result.CauseForbidden, "namespace")
	assert.Len(t, s.member.Keys(ruleWidgets), 3, "a mark that cannot be read still protects")
}

func TestStayOutranksGoInAnyOrderAndSpelling(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	for name, mark := range map[string]string{
		"listed": "", "argo-prune": "annotations: {argocd.argoproj.io/sync-options: Prune=confirm}",
		"argo-delete":  "annotations: {argocd.argoproj.io/sync-options: 'Validate=false,Delete=confirm'}",
		"flux-paused":  "annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}",
		"flux-ignored": "labels: {kustomize.toolkit.fluxcd.io/ssa: Ignore}",
		"capital":      "labels: {fleetsweep.io/Keep: 'true'}", "shouted": "annotations: {FLEETSWEEP.IO/KEEP: 'true'}",
	} {
		s.add("ConfigMap", "shop/"+name, mark)
	}
	const all, listed = "{resource: configmaps, namespaces: [shop]}", "{resource: cm, objects: [{namespace: shop, name: listed, keep: it is the licence}]}"
	for _, steps := range []string{
		"\n- {name: a, delete: [" + all + ", " + listed + "]}",
		"\n- {name: a, delete: [" + listed + ", " + all + "]}",
		"\n- {name: a, delete: [" + all + "]}\n- {name: b, delete: [" + listed + "]}",
	} {
		assert.Equal(t, result.ObjectKept, s.sweep(steps).ends(result.Kept).fates()["ConfigMap shop/listed"])
	}

	// What a target makes an exception for does not go with another of its objects either.
	s.add("Widget", "shop/own", ruleOwnedBy(s.add("Widget", "shop/owner", "")))
	s.sweep("\n- {name: a, delete: [{resource: widgets.example.com, all: true, exceptNames: [Own]}]}").
		ends(result.Blocked).because(result.CauseCascade, "Widget shop/own")

	for _, exception := range []string{"exceptNamespaces: [Shop]", "exceptNames: [shop/listed]", "exceptNames: [Listed]"} {
		assert.Contains(t, s.sweep("\n- {name: a, delete: [{resource: configmaps, all: true, "+exception+"}]}").exits(2).Stderr, "can have this name")
	}
	assert.Empty(t, s.writes())
}

func TestStayOfAMemberIsReadAgainAfterAWait(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.member.InstallBTP()
	s.member.OperateBTP(50 * time.Millisecond)
	const trial = "kyma-project.io/broker-plan-name=trial"
	link := s.member.Link(nil)

	for _, test := range []struct {
		cause  result.Cause
		change func()
	}{
		{result.CauseProtected, func() { s.hub.Register(s.member.Name, link.Access, trial, "fleetsweep.io/keep=true") }},
		{result.CauseNotEligible, func() { s.hub.Register(s.member.Name, link.Access, "kyma-project.io/broker-plan-name=aws") }},
		{result.CauseProtected, func() { s.add("Namespace", "kube-system", ruleKept) }},
	} {
		s.member.ApplyObjects(sandbox.BTPInstance("default", "db"), sandbox.BTPBinding("default", "app", "db"))
		s.hub.Register(s.member.Name, link.Access, trial)
		change := sync.OnceFunc(test.change)
		link.SetHook(func(x *sandbox.Exchange) {
			if x.IsWrite() {
				change()
			}
		})

		run := ruleRun{s.run("run", "btp-cleanup", "--cluster", s.member.Name, "--yes")}.ends(result.Skipped).because(test.cause, "after 1 of its objects")
		assert.Equal(t, result.ObjectDeleted, run.fates()["ServiceBinding default/app"])
		assert.True(t, s.member.Alive(sandbox.BTPInstances, "db"))
	}
	s.add("Namespace", "kube-system", "")
}

func TestStayOfAnEarlierStepHoldsInARetryWithoutTheMembersRecord(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/kept", ruleKept)
	s.hub.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: slow, " + ruleHeld + "}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: record}")
	onHub := func(name, more string) string {
		return "- {name: " + name + ", on: hub, owns: [], delete: [{resource: configmaps, namespaces: [" + s.hub.Namespace + "], names: [" + name + "]}]" + more + "}\n"
	}

	run := s.sweep(ruleDeleteWidgets+onHub("slow", "")+onHub("record", ", ifNothingKept: true"), "--wait", "0s").ends(result.Stuck)
	s.hub.Delete("secrets", s.member.Name)
	s.hub.Patch("configmaps", "slow", noFinalizers)

	assert.Equal(t, result.ObjectKept, s.retry(run).ends(result.Kept).fates()["Widget default/kept"])
	assert.True(t, s.hub.Alive("configmaps", "record"))
}

func TestStayUntilADateGoesByTheEarlierClock(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "annotations: {fleetsweep.io/keep: '"+time.Now().Add(-30*time.Minute).UTC().Format(time.RFC3339)+"'}")
	s.plan(ruleDeleteWidgets).ends(result.Planned)

	s.setClockBack()
	s.sweep(ruleDeleteWidgets).ends(result.Kept)
	s.add("Widget", "default/a", "")
	s.sweep("\n- {name: old, delete: [{resource: widgets.example.com, createdBefore: '" + time.Now().Add(time.Minute).UTC().Format(time.RFC3339) + "'}]}").ends(result.Clean)
	assert.Empty(t, s.writes())
}

func TestStayOfAControllersFinalizerIsNotLiftedByAGuardThatLooksAway(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld)
	s.member.Delete(ruleWidgets, "a")
	s.add("Pod", "default/operator", "labels: {app: operator}", "spec: {containers: [{name: c, image: none}]}")

	run := s.sweep(`
- name: release
  release: [{resource: widgets.example.com, all: true}]
  finalizers: [example.com/cleanup]
  unless: [{exists: {resource: pods, selector: app=operator}, controller: true, exceptTerminating: true}]`, "--wait", "0s").ends(result.Stuck)
	require.Empty(t, s.writes())
	s.retry(run, "--force", "--wait", "0s").ends(result.Forced)
}

func TestBoundsCountAndPinWhatGoesAlong(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/first", "")
	for i := range 10 {
		s.add("ConfigMap", fmt.Sprint("shop/c", i), "")
	}
	s.sweep(ruleDeleteWidgets+ruleDeleteShop, "--max-objects", "5").ends(result.Blocked).because(result.CauseMaxObjects)
	require.Empty(t, s.writes())

	controlledBy := func(owner *sandbox.Object) string {
		return strings.Replace(ruleOwnedBy(owner), "blockOwnerDeletion", "controller", 1)
	}
	const pod = "spec: {containers: [{name: c, image: none}]}"
	owner := s.add("Widget", "shop/database", "")
	plan := s.plan(ruleDeleteShop).ends(result.Planned)
	apply := func() ruleRun { return ruleRun{s.run("apply", plan.reportPath, "--yes", "--force")} }

	s.add("Widget", "shop/rotated", controlledBy(owner))
	apply().ends(result.Blocked).because(result.CauseUnplanned, "Widget shop/rotated")
	s.member.Delete(ruleWidgets, "shop/rotated")
	s.add("PersistentVolumeClaim", "shop/data", controlledBy(owner), "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	apply().ends(result.Blocked).because(result.CauseUnplanned, "PersistentVolumeClaim shop/data")
	require.Empty(t, s.writes())
	s.member.Delete("persistentvolumeclaims", "shop/data")
	s.member.WaitGone("persistentvolumeclaims", "shop/data")

	s.add("Widget", "shop/endpoint", ruleOwnedBy(s.add("Pod", "shop/replaced", controlledBy(owner), pod)))
	apply().ends(result.Deleted)
}

func TestInputThatNeverEndsFailsOneMemberOrStopsAtOnce(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t, sandbox.CRD{Name: ruleOrders, Kind: "Order"})
	s.add("Widget", "default/a", "")

	const square = `object.metadata.uid.replace("", object.metadata.uid)`
	cube := square + `.replace("", ` + square + `)`
	s.sweep("\n- name: a\n  delete:\n    - resource: widgets.example.com\n      where: "+cube+`.replace("", `+cube+`) == ""`).
		ends(result.Failed).because(result.CauseError, "costs more")

	links := s.member.Endpoints(2, 0)
	s.hub.Register(s.member.Name, links[0].Access)
	s.hub.Register("member-2", links[1].Access)
	page := strings.Repeat(`{"metadata": {"name": "w"}},`, 20_000)
	links[0].SetHook(func(x *sandbox.Exchange) {
		if x.Is("list", ruleWidgets) {
			x.Answer(fmt.Sprintf(`{"kind": "WidgetList", "metadata": {"continue": "%d"}, "items": [%s]}`, time.Now().UnixNano(), strings.TrimSuffix(page, ",")))
		}
	})
	run := s.plan(ruleDeleteWidgets).ends(result.Failed).because(result.CauseError, "512 MiB")
	assert.Equal(t, result.Planned, run.outcomes()["member-2"])
	s.hub.Delete("secrets", "member-2")

	// Each of these Widgets is tried against each Order, which takes minutes.
	for _, kind := range []string{"Widget", "Order"} {
		s.member.Replicate(s.add(kind, "default/model", ""), 4000, func(i int, o *sandbox.Object) { o.SetName(fmt.Sprint("o", i)) })
	}
	s.hub.Register(s.member.Name, s.member.Access)
	slow := ruleUnlessOrdered(`match: 'other.metadata.name.matches(object.metadata.name + "x")'`)
	s.sweep(slow, "--timeout", "4s").ends(result.Pending).because(result.CauseTimeout)
	interrupted := s.sweepHooked(func(x *sandbox.Exchange, run ruleRun) {
		if x.Is("list", "podtemplates") {
			x.ForwardThen(func(int) { run.process.Signal(os.Interrupt) })
		}
	}, slow)
	interrupted.exits(130)
	assert.Empty(t, s.writes())
}

func onlyNamed(rule rbacv1.PolicyRule, names ...string) rbacv1.PolicyRule {
	rule.ResourceNames = names
	return rule
}
