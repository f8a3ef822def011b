package e2e

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// leftBehind returns the rows of report --left-behind.
func (f *fixture) leftBehind(run *invocation) string {
	f.t.Helper()
	return f.run("report", run.reportPath, "--left-behind", "-o", "csv").exits(0).Stdout
}

func TestBTPSecretThatABindingNamesGoesAlongAndWhatBTPKeepsIsListed(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	unasked := sandbox.BTPInstance("shop", "unasked")
	unasked.SetFinalizers(nil)
	addBTPPair(m)
	m.Create(unasked, sandbox.BTPFailing(sandbox.BTPInstance("shop", "elsewhere"), "Ready", "NotFound", "instance not found for this cluster"),
		withLabel(sandbox.NewObject("v1", "Secret", "shop", "db-binding-credentials"), "fleetsweep.io/keep", "true"))
	m.OperateBTP(0)
	cleanup := f.teardown("btp-cleanup")

	blocked := cleanup.endsUntouched(result.Blocked)
	assert.Contains(t, blocked.Message, "Secret shop/db-binding-credentials would go with it")
	assert.Empty(t, blocked.Leftovers)

	m.Patch("secrets", "shop/db-binding-credentials", `{"metadata":{"labels":null}}`)
	plan := f.start("plan", "btp-cleanup", "--cluster", m.Name)
	assert.Equal(t, []string{"Secret shop/db-binding-credentials"}, namesWith(plan.endsAs(result.Planned), result.ObjectCascade))
	assert.Regexp(t, "would-remain,.*instance-elsewhere", f.leftBehind(plan))

	run := f.start("apply", plan.reportPath, "--yes")
	assert.Equal(t, []string{"ServiceInstance shop/elsewhere", "ServiceInstance shop/unasked"}, leftoverNames(run.endsAs(result.Deleted)))
	assert.Regexp(t, "remains,.*instance-elsewhere.*subaccount-1", f.leftBehind(run))
	assert.Regexp(t, "remains,.*instance-unasked", f.leftBehind(run))
	assert.True(t, m.Gone("secrets", "shop/db-binding-credentials"))
}

func TestBTPAdviceFitsTheConditionAndARetryWakesTheOperator(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	advice := map[string]string{"DeleteFailed": "broker is repaired", "DeleteInProgress": "operationURL", "Failed": "credentials Secret"}
	for reason := range advice {
		m.Create(sandbox.BTPFailing(sandbox.BTPInstance("shop", strings.ToLower(reason)), "Succeeded", reason, "no"))
	}
	var repaired atomic.Bool
	var tries atomic.Int32
	m.Operate(sandbox.Operator{Resource: sandbox.BTPInstances, Finalizer: sandbox.BTPFinalizer, BackOff: true, When: func(*sandbox.Object) bool {
		defer tries.Add(1)
		return repaired.Load()
	}})

	stuck := f.teardown("btp-cleanup").begin("--wait", "0s")
	account := accountOf(stuck.endsAs(result.Stuck))
	for reason, says := range advice {
		assert.Regexp(t, "shop/"+strings.ToLower(reason)+" stuck .*"+says, account)
	}

	sandbox.Eventually(t, "the operator has failed", func() bool { return int(tries.Load()) >= len(advice) })
	repaired.Store(true)
	got := f.start("retry", stuck.reportPath, "--yes", "--force", "--wait", "1m").endsAs(result.Deleted)
	assert.Len(t, btpDecisions(got, result.ActionMarked), len(advice))
	assert.Empty(t, btpObjects(m))
}

func TestBTPObjectsThatFluxAppliesBlockBeforeAnythingGoes(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	m := f.member
	m.ApplyObjects(sandbox.FluxStandIn(t, "flux-system")...)
	m.Create(sandbox.FluxKustomization(t, "flux-system", "apps"), sandbox.BTPBinding("shop", "login", "db"),
		withLabel(sandbox.BTPInstance("shop", "db"), "kustomize.toolkit.fluxcd.io/name", "apps"))
	m.OperateBTP(0)
	cleanup := f.teardown("btp-cleanup")

	blocked := cleanup.begin()
	assert.Contains(t, blocked.endsAs(result.Blocked).Message, "ServiceInstance shop/db (Kustomization flux-system/apps)")
	f.start("retry", blocked.reportPath, "--yes").endsAs(result.Blocked)
	f.start("plan", "btp-cleanup", "--cluster", m.Name).endsAs(result.Blocked)
	assert.Empty(t, m.Audit().Writes().Strings())

	f.start("plan", "btp-cleanup", "--cluster", m.Name, "--set", "gitops=ignore").endsAs(result.Planned)
	m.Patch(sandbox.FluxKustomizations, "flux-system/apps", `{"spec":{"suspend":true}}`)
	cleanup.ends(result.Deleted)
}

func TestBTPMemberIsDueByTheEarlierClock(t *testing.T) {
	t.Parallel()
	s := ruleScene{newBTPFixture(t, 1)}
	addBTPPair(s.member)
	s.setClockBack()
	s.hub.Patch("secrets", s.member.Name, `{"metadata":{"annotations":{"fleetsweep.io/expires":"`+time.Now().Add(-time.Minute).Format(time.RFC3339)+`"}}}`)

	got := s.run("run", "btp-cleanup", "--all", "--yes", "--set", "plans=any").cluster(s.member.Name)

	assert.Equal(t, result.CauseNotEligible, got.Reason)
	assert.Empty(t, s.writes())
}
