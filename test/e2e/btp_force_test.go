package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const btpValidatingWebhook = "sap-btp-operator-validating-webhook-configuration"

// interceptBTP has the first member reached through a link with this hook.
func (f *fixture) interceptBTP(hook sandbox.Hook) *sandbox.Link {
	link := f.member.Link(hook)
	f.hub.Register(f.member.Name, link.Access, btpTrial)
	return link
}

func TestBTPRefusedWriteIsNeverSuccess(t *testing.T) {
	t.Parallel()
	for refused, allowed := range map[string]string{"delete": "get,list,watch,patch", "patch": "get,list,watch,delete"} {
		t.Run(refused, func(t *testing.T) {
			t.Parallel()
			f := newBTPFixture(t, 1)
			f.member.Create(sandbox.BTPInstance("shop", "db"))
			f.hub.Register(f.member.Name, f.member.NewUser(sandbox.Allow(allowed, "*", "*")), btpTrial)

			member := f.sweepBTP("--force", "--wait", "0s").exits(1).cluster(f.member.Name)
			assert.False(t, member.Outcome.Finished(), member.Outcome)
			assert.Equal(t, result.CauseForbidden, member.Reason)
			assert.False(t, btpDecisions(member, result.ActionForced)["db"].Confirmed)
			assert.Equal(t, []string{sandbox.BTPFinalizer}, f.member.Get(sandbox.BTPInstances, "shop/db").GetFinalizers())
		})
	}
}

func TestBTPForceTakesOnlyItsOwnFinalizerAndLeavesInstancesBehindAStuckBinding(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	addBTPPair(m)
	m.Patch(sandbox.BTPBindings, "shop/db-binding", fmt.Sprintf(`{"metadata":{"finalizers":[%q,%q]}}`, btpOtherFinalizer, sandbox.BTPFinalizer))

	member := f.sweepBTP("--force", "--wait", "0s").exits(1).cluster(m.Name)
	assert.Equal(t, result.Stuck, member.Outcome, "the patch succeeded, but the binding is still there")
	assert.Contains(t, member.Message, btpOtherFinalizer)
	assert.Equal(t, []string{btpOtherFinalizer}, m.Get(sandbox.BTPBindings, "shop/db-binding").GetFinalizers())
	assert.Empty(t, m.Audit().Writes().Of("", sandbox.BTPInstances).Strings(), "an instance that got no delete keeps its finalizer")
	assert.Empty(t, m.Audit().Of("update", "").Strings())
}

func TestBTPForceJudgesAgainAfterAConflict(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	f.member.Create(sandbox.BTPInstance("shop", "db"))
	var once sync.Once
	f.interceptBTP(func(x *sandbox.Exchange) {
		if x.Is("patch", sandbox.BTPInstances) {
			once.Do(func() {
				f.member.Patch(sandbox.BTPInstances, "shop/db", `{"status":{"instanceID":"changed"}}`, "status")
			})
		}
	})

	member := f.sweepBTP("--force", "--wait", "0s").exits(0).cluster(f.member.Name)
	assert.Equal(t, result.Forced, member.Outcome)
	assert.Equal(t, "changed", btpDecisions(member, result.ActionForced)["db"].LeftBehind["instanceID"])
	assert.Empty(t, btpObjects(f.member))
}

func TestBTPPreventDeletionHoldsUnderForceWithNoWebhook(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	for name, value := range map[string]string{"lower": "true", "mixed": "True", "unprotected": "false"} {
		f.member.Create(sandbox.With(sandbox.BTPInstance("shop", name), value, "metadata", "annotations", btpPreventDeletion))
	}

	member := f.sweepBTP("--force", "--wait", "0s").exits(0).cluster(f.member.Name)
	assert.ElementsMatch(t, []string{"lower", "mixed"}, btpObjectNames(member, result.ObjectKept))
	assert.Equal(t, []string{"shop/lower", "shop/mixed"}, btpObjects(f.member))
	assert.Empty(t, f.member.Audit().Writes().Where(func(r sandbox.Request) bool { return r.Name != "unprotected" }).Strings())
}

func TestBTPPassingErrorIsRetriedAndDoesNotCutTheWaitShort(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.member.OperateBTP(0)
	var seen sync.Map
	f.interceptBTP(func(x *sandbox.Exchange) {
		if _, again := seen.LoadOrStore(x.String(), true); !again && x.Group == "services.cloud.sap.com" {
			x.Fail(http.StatusInternalServerError)
		}
	})

	assert.Equal(t, result.Deleted, f.sweepBTP("--force").exits(0).cluster(f.member.Name).Outcome)
	assert.Empty(t, f.member.Audit().Of("patch", "").Strings())
	assert.Empty(t, btpObjects(f.member))
}

func TestBTPDenialThatSaysNotFoundIsNotGone(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	f.member.Create(sandbox.BTPInstance("shop", "db"))
	f.member.AddWebhook(sandbox.Webhook{
		Name: btpValidatingWebhook, Resource: sandbox.BTPInstances, Operations: "DELETE",
		Deny: func(*admissionv1.AdmissionRequest) string { return "cluster not found" },
	})

	member := f.sweepBTP("--force", "--wait", "0s").exits(1).cluster(f.member.Name)
	assert.Equal(t, result.CauseWebhookDenied, member.Reason)
	assert.Contains(t, member.Message, "cluster not found")
	assert.True(t, f.member.Alive(sandbox.BTPInstances, "shop/db"))
	assert.Empty(t, f.member.Audit().Of("patch", "").Strings())
}

func TestBTPDeadWebhookIsNamedThenBypassedAndPutBack(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	addBTPPair(m)
	m.Operate(sandbox.Operator{Resource: sandbox.BTPBindings, Finalizer: sandbox.BTPFinalizer})
	m.AddWebhook(sandbox.Webhook{Name: btpValidatingWebhook, Resource: sandbox.BTPInstances, Operations: "UPDATE,DELETE"})
	webhooks := func() any { return m.Get("validatingwebhookconfigurations", btpValidatingWebhook).Object["webhooks"] }
	before := webhooks()

	run := f.sweepBTP("--wait", "3s").exits(1)
	assert.Equal(t, result.CauseWebhookDead, run.cluster(m.Name).Reason)

	member := f.run("retry", run.reportPath, "--force", "--wait", "0s", "--yes").exits(0).cluster(m.Name)
	assert.Equal(t, result.Forced, member.Outcome)
	assert.Contains(t, btpDecisions(member, result.ActionBypassed), btpValidatingWebhook)
	assert.Empty(t, btpObjects(m))
	assert.Equal(t, before, webhooks())
}

func TestBTPRequestsDoNotGrowWithNamespaces(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	const namespaces = 20
	for i := range namespaces {
		f.member.Create(sandbox.BTPInstance(fmt.Sprint("team-", i), "db"))
	}
	f.member.OperateBTP(0)

	f.sweepBTP().exits(0)
	require.Empty(t, btpObjects(f.member))
	audit := f.member.Audit()
	assert.Empty(t, audit.Of("list", "").Where(func(r sandbox.Request) bool { return r.Namespace != "" }).Strings())
	assert.Less(t, len(audit.Of("list", sandbox.BTPInstances)), namespaces/2)
	assert.Len(t, audit.Writes(), namespaces)
	assert.Empty(t, audit.Of("deletecollection", "").Strings())
}
