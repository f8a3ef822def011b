package e2e

import (
	"encoding/base64"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const ruleOrders = "orders.example.com"

// newRuleGuardScene has the Widgets "free" and "ordered", and an Order for the latter.
func newRuleGuardScene(t *testing.T) ruleScene {
	t.Helper()
	s := newRuleScene(t, sandbox.CRD{Name: ruleOrders, Kind: "Order"})
	s.add("Widget", "default/free", "")
	s.add("Widget", "default/ordered", "")
	s.add("Order", "default/o-1", "", "spec: {widget: ordered}")
	return s
}

// ruleUnlessOrdered deletes Widgets under a guard on Orders, which has these further fields.
func ruleUnlessOrdered(fields string) string {
	return ruleDeleteWidgets + "  unless: [{exists: {resource: orders.example.com, all: true}, " + fields + "}]\n"
}

const ruleMatchOrder = "match: other.spec.widget == object.metadata.name"

func TestGuardWithoutAMatchHoldsEveryTargetAndIsJudgedAgainOnRetry(t *testing.T) {
	t.Parallel()
	s := newRuleGuardScene(t)

	run := s.sweep(ruleUnlessOrdered("advice: cancel the order"), "--force").
		ends(result.Blocked).because(result.CauseGuard, "Order default/o-1", "cancel the order")
	run = s.retry(run).ends(result.Blocked)
	require.Empty(t, s.writes())

	s.member.Delete(ruleOrders, "o-1")
	s.retry(run).ends(result.Deleted)
	assert.Empty(t, s.member.Keys(ruleWidgets))

	s.add("Order", "default/o-2", "")
	s.sweep(ruleUnlessOrdered("")).ends(result.Clean)
}

func TestGuardWithAMatchBlocksKeepsOrSkipsOnlyWhatItHolds(t *testing.T) {
	t.Parallel()
	s := newRuleGuardScene(t)
	const later = "- {name: later, delete: [{resource: secrets, names: [later]}]}"

	for _, test := range []struct {
		then           string
		member         result.Outcome
		ordered, later result.ObjectOutcome
	}{
		{"block", result.Blocked, result.ObjectBlocked, result.ObjectPending},
		{"keep", result.Kept, result.ObjectKept, result.ObjectDeleted},
		{"skip", result.Deleted, "", result.ObjectDeleted},
	} {
		s.add("Widget", "default/free", "")
		s.add("Secret", "default/later", "")

		fates := s.sweep(ruleUnlessOrdered(ruleMatchOrder+", then: "+test.then) + later).ends(test.member).fates()

		assert.Equal(t, []string{"default/ordered"}, s.member.Keys(ruleWidgets), test.then)
		assert.Equal(t, test.ordered, fates["Widget default/ordered"], test.then)
		assert.Equal(t, test.later, fates["Secret default/later"], test.then)
		assert.Equal(t, test.then == "block", s.member.Exists("secrets", "later"), test.then)
	}
}

func TestGuardWithAWaitGivesOthersTimeToGo(t *testing.T) {
	t.Parallel()
	s := newRuleGuardScene(t)

	s.sweep(ruleUnlessOrdered("wait: 300ms")).ends(result.Blocked).because(result.CauseGuard)
	require.Empty(t, s.writes())

	cancel := sync.OnceFunc(func() { s.member.Delete(ruleOrders, "o-1") })
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("watch", ruleOrders) {
			cancel()
		}
	})
	s.sweep(ruleUnlessOrdered("wait: 10m")).ends(result.Deleted)
}

func TestGuardThatCannotBeJudgedBlocks(t *testing.T) {
	t.Parallel()
	s := newRuleGuardScene(t)

	s.sweep(ruleUnlessOrdered("then: skip, match: other.spec.missing == object.metadata.name")).
		ends(result.Blocked).because(result.CauseGuardError, "missing")
	s.sweep(ruleDeleteWidgets + "  unless: [{then: skip, exists: {resource: orders.example.com, where: object.spec.missing == 1}}]").
		ends(result.Blocked).because(result.CauseGuardError)
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", ruleOrders) {
			x.Fail(http.StatusForbidden)
		}
	})
	s.sweep(ruleUnlessOrdered("then: keep")).ends(result.Blocked).because(result.CauseGuardError, "list "+ruleOrders)

	assert.Empty(t, s.writes())
}

func TestGuardIsJudgedAgainBeforeForce(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t, sandbox.CRD{Name: ruleOrders, Kind: "Order"})
	s.add("Widget", "default/a", ruleHeld)
	s.beforeFirstWrite(func(string) { s.add("Order", "default/late", "") })

	s.sweep(ruleUnlessOrdered("")+"  force: {finalizers: [example.com/cleanup]}", "--force", "--wait", "0s").
		ends(result.Blocked).because(result.CauseGuard, "Order default/late")

	assert.Equal(t, []string{"delete widgets default/a"}, s.writes())
}

func TestGuardLooksOnTheHub(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.hub.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hold-member-1}")

	run := s.sweep(ruleDeleteWidgets+`  unless: [{on: hub, exists: {resource: configmaps, namespaces: [`+s.hub.Namespace+`], names: ["hold-${member}"]}}]`).
		ends(result.Blocked).because(result.CauseGuard, "hold-member-1")
	require.Empty(t, s.writes())

	s.hub.Delete("configmaps", "hold-member-1")
	s.retry(run).ends(result.Deleted)
}

func TestGuardLooksViaASecretAndOnlyReadsThere(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	other := s.hub.Link(nil)
	s.hub.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: in-use}")
	steps := ruleDeleteWidgets + "  unless: [{via: {namespace: default, name: other}, exists: {resource: configmaps, namespaces: [" + s.hub.Namespace + "]}}]"
	pointAt := func(access sandbox.Access) {
		s.add("Secret", "default/other", "", "data: {kubeconfig: "+base64.StdEncoding.EncodeToString(access.Kubeconfig())+"}")
	}

	s.sweep(steps).ends(result.Blocked).because(result.CauseGuardError, "other")
	pointAt(s.member.Unreachable())
	s.sweep(steps).ends(result.Blocked).because(result.CauseGuardError)
	pointAt(other.Access)
	s.sweep(steps).ends(result.Blocked).because(result.CauseGuard, "in-use")
	require.Empty(t, s.writes())

	s.hub.Delete("configmaps", "in-use")
	s.sweep(steps).ends(result.Deleted)
	assert.Zero(t, other.Stats().Writes)
}

func TestGuardInAPlanDoesNotSeeWhatEarlierStepsRemove(t *testing.T) {
	t.Parallel()
	s := newRuleGuardScene(t)
	s.plan(ruleUnlessOrdered("")).ends(result.Blocked).because(result.CauseGuard)

	plan := s.plan("\n- {name: orders, delete: [{resource: orders.example.com, names: [o-1]}]}" + ruleUnlessOrdered("")).ends(result.Planned)
	assert.Len(t, plan.fates(), 3)
	waiting := s.plan("\n- {name: free, delete: [{resource: widgets.example.com, names: [free]}]}" + ruleUnlessOrdered("wait: 1m")).ends(result.Planned)
	assert.Contains(t, waiting.Stdout, "deferred", "an earlier step may set going what a guard waits for")

	s.add("Order", "default/o-2", "")
	ruleRun{s.run("apply", plan.reportPath, "--yes")}.ends(result.Blocked).because(result.CauseGuard, "Order default/o-2")
	assert.Equal(t, []string{"delete orders default/o-1"}, s.writes())
}

func TestGuardResolvesItsResourceAsKubectlDoesOrBlocks(t *testing.T) {
	t.Parallel()
	s := newRuleGuardScene(t)
	s.member.Install(sandbox.CRD{Name: "orders.shop.example.net", Kind: "Order"})
	s.member.Create(sandbox.Deployment("default", "web"))
	unless := func(resource, more string) string {
		return ruleDeleteWidgets + "  unless: [{exists: {resource: " + resource + ", all: true}" + more + "}]"
	}

	for _, name := range []string{"deployment.apps", "Deploy", "Deployment.v1.apps", "Order.example.com", "order.v1.EXAMPLE.com"} {
		s.sweep(unless(name, "")).ends(result.Blocked).because(result.CauseGuard)
	}
	for name, hint := range map[string]string{
		"deployments.app": "deployments.apps", "ordres.example.com": "orders.example.com", "orders.example.org": "orders.example.com",
		"deploymnts": "whole group", "orders": "orders.example.com, orders.shop.example.net",
	} {
		s.sweep(unless(name, ", then: skip")).ends(result.Blocked).because(result.CauseGuardError, hint)
	}
	s.sweep("\n- {name: orders, delete: [{resource: order, all: true}]}").ends(result.Failed).because(result.CauseError, "orders.shop.example.net")
	require.Empty(t, s.writes())

	assert.Contains(t, s.plan(unless("things.absent.example.org", "")).ends(result.Planned).Stdout, "things.absent.example.org is not served")
	s.plan(unless("invoices.example.com", ", optional: true")).ends(result.Planned)
	s.sweep("\n- {name: widgets, delete: [{resource: Widget, names: [free]}]}").ends(result.Deleted)
	assert.Equal(t, []string{"default/ordered"}, s.member.Keys(ruleWidgets))
}
