package e2e

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestPlanOfARetryShowsAllThatForceWouldOrphan(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.member.InstallBTP()
	s.member.Create(sandbox.BTPInstance("default", "db"), sandbox.BTPBinding("default", "app", "db"))
	stuck := ruleRun{s.run("run", "btp-cleanup", "--cluster", s.member.Name, "--set", "plans=any", "--yes", "--wait", "0s")}.ends(result.Stuck)
	leftBehind := func(run ruleRun) string { return s.run("report", run.reportPath, "--left-behind", "-o", "csv").Stdout }

	preview := s.retry(stuck, "--dry-run").ends(result.Planned)
	assert.Regexp(t, "if-forced.*ServiceBinding.*app", leftBehind(preview))
	assert.Regexp(t, "if-forced.*ServiceInstance.*instance-db", leftBehind(preview))
	assert.Contains(t, preview.member().Objects[0].Message, "sap-btp-finalizer", "it says why the binding has not gone")

	// A colleague forces the member, and the older report is retried.
	s.retry(stuck, "--force", "--wait", "0s").ends(result.Forced)
	late := s.retry(stuck).ends(result.Deleted)
	assert.Contains(t, late.Stdout, "unseen")
	assert.Regexp(t, "unknown.*ServiceBinding.*app.*binding-app", leftBehind(late))
	assert.Regexp(t, "unknown.*ServiceInstance.*db", leftBehind(late))
}

func TestPlanShowsEveryActionAndNeedsOnlyReadAccess(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "finalizers: [example.com/cleanup, example.com/audit]")
	s.member.AddWebhook(sandbox.Webhook{Name: "widget-operator", Resource: ruleWidgets, Operations: "DELETE"})
	const steps = `
- {name: mark, mark: [{resource: widgets.example.com, all: true}], labels: {state: retired}}
- {name: release, release: [{resource: widgets.example.com, selector: state=retired}], finalizers: [example.com/audit]}
- {name: delete, delete: [{resource: widgets.example.com, selector: state=retired}], force: {finalizers: [example.com/cleanup], webhooks: [widget-*]}}`
	actions := func(run ruleRun) (all []result.Action) {
		for _, d := range run.member().Decisions {
			all = append(all, d.Action)
		}
		return all
	}

	s.actAs()
	plan := s.plan(steps).ends(result.Planned)
	assert.Equal(t, []result.Action{result.ActionMarked, result.ActionReleased, result.ActionWithheld, result.ActionWithheld}, actions(plan))
	assert.Contains(t, plan.Stdout, "example.com/audit")
	assert.Contains(t, plan.Stdout, "apply will need the permission to patch "+ruleWidgets)
	assert.Contains(t, s.run("report", plan.reportPath, "--left-behind", "-o", "csv").Stdout, "example.com/audit")

	plan = s.plan(steps, "--force").ends(result.Planned)
	whole := []result.Action{result.ActionMarked, result.ActionReleased, result.ActionBypassed, result.ActionForced}
	assert.Equal(t, whole, actions(plan))
	require.Empty(t, s.writes())

	s.hub.Register(s.member.Name, s.member.Access)
	run := ruleRun{s.run("apply", plan.reportPath, "--yes", "--force", "--wait", "0s")}.ends(result.Forced)
	assert.Equal(t, whole, actions(run))
	assert.Regexp(t, "released.*example.com/audit", s.run("report", run.reportPath, "--left-behind", "-o", "csv").Stdout)
}

// panickingJournal has a defect that strikes in a write worker, when an object is about to be forced.
type panickingJournal struct{}

func (panickingJournal) Append(result.Event) error { return nil }

func (panickingJournal) Commit(e result.Event) error {
	if len(e.Decisions) > 0 && e.Decisions[0].Action == result.ActionForced {
		panic("a defect")
	}
	return nil
}

func TestWebhookIsPutBackAfterAPanic(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetBehindADeadWebhook("DELETE")
	before := s.webhooks()
	member, err := kube.Connect(s.member.RESTConfig(), kube.Options{})
	require.NoError(t, err)
	defer member.Close()
	job := executor.Job{Member: member, Journal: panickingJournal{}, Force: true, Wait: step.NewDuration(0)}
	job.Record = result.Cluster{Name: "member", Run: "run", Steps: []step.Step{{
		Name: "widgets", Delete: []step.Target{{Resource: ruleWidgets, All: true}},
		Force: &step.Force{Finalizers: []string{"example.com/cleanup"}, Webhooks: []string{"widget-*"}},
	}}}
	// A read that is started ahead of need has a goroutine of its own too.
	inARead := job
	inARead.Recheck = func(context.Context, bool) error {
		if s.webhooks() != before {
			panic("a defect")
		}
		return nil
	}

	for _, job := range []executor.Job{inARead, job} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		record := executor.Run(ctx, job)
		cancel()
		assert.Equal(t, result.Failed, record.Outcome)
		assert.Contains(t, record.Message, "a defect")
		require.NotEmpty(t, record.Decisions)
		assert.True(t, record.Decisions[0].Bypass.Restored)
		assert.Equal(t, before, s.webhooks())
	}
}
