package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

type hubSummary = map[result.Outcome]int32

func TestHubReportsAStuckMemberAndForcesItOnRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	f.hub.Register("dead", f.member.Unreachable())
	hub := f.startHub()
	spec := hubRun + `, schedule: "@yearly", wait: 200ms, history: 2`
	f.applySweep(spec)
	f.annotateSweep(v1.RunAnnotation, "1")

	status := f.awaitRun(1)
	assert.Equal(t, v1.StateWarning, status.State)
	assert.True(t, meta.IsStatusConditionFalse(status.Conditions, v1.ConditionReady))
	assert.Equal(t, hubSummary{result.Stuck: 1, result.Unreachable: 1}, status.Summary)
	require.Len(t, status.UnfinishedClusters, 2)
	assert.Equal(t, "member-1", status.UnfinishedClusters[0].Name)
	assert.Equal(t, result.CauseFinalizer, status.UnfinishedClusters[0].Reason)
	assert.Nil(t, status.LastSuccess)
	assert.Contains(t, f.awaitEvent("Started"), "run-request")
	assert.Contains(t, f.awaitEvent("Unfinished"), "1 stuck")
	assert.Regexp(t, `POLICY +MODE +SCHEDULE +STATE +LAST RUN +FINISHED +UNFINISHED +FORCED +REMAINING +ORPHANS +AGE\n`+
		`tidy +inline +run +@yearly +Warning +\w+ +0 +2 +0 `, f.hubKubectl("", "get", "sweeps").Stdout)

	f.applySweep(spec + ", force: true")
	f.annotateSweep(v1.RetryClustersAnnotation, "member-1")
	f.annotateSweep(v1.RetryAnnotation, "1")
	status = f.awaitRun(2)
	assert.True(t, f.member.Gone("configmaps", held))
	assert.Equal(t, hubSummary{result.Forced: 1, result.Unreachable: 1}, status.Summary)
	assert.EqualValues(t, 1, status.Forced)
	assert.Contains(t, f.awaitEvent("Forced"), "member-1")

	// A name that the report lacks starts nothing, and the report stays the one to retry.
	f.annotateSweep(v1.RetryClustersAnnotation, "nobody")
	f.annotateSweep(v1.RetryAnnotation, "2")
	assert.Contains(t, f.awaitRun(3).LastRun.Error, "nobody")
	f.hub.Register("dead", f.member.Endpoints(1, 0)[0].Access)
	f.annotateSweep(v1.RetryClustersAnnotation, "dead")
	f.annotateSweep(v1.RetryAnnotation, "3")
	status = f.awaitRun(4)
	assert.Equal(t, hubSummary{result.Forced: 1, result.Clean: 1}, status.Summary)
	assert.Equal(t, v1.StateWarning, status.State)
	assert.True(t, meta.IsStatusConditionTrue(status.Conditions, v1.ConditionReady))

	hub.awaitMetric(`fleetsweep_last_success_timestamp_seconds{sweep="tidy"}`, float64(status.LastSuccess.Unix()))
	metrics := hub.metrics()
	for series, want := range map[string]int{
		`fleetsweep_forced_objects_total{sweep="tidy"}`:                        1,
		`fleetsweep_member_outcomes_total{outcome="forced",sweep="tidy"}`:      1,
		`fleetsweep_member_outcomes_total{outcome="unreachable",sweep="tidy"}`: 1,
		`fleetsweep_runs_total{mode="run",state="Warning",sweep="tidy"}`:       3,
		`fleetsweep_run_duration_seconds_count{sweep="tidy"}`:                  3,
	} {
		assert.Equal(t, want, int(metrics[series]), series)
	}
	reports, err := filepath.Glob(f.hubReportPath("2*"))
	require.NoError(t, err)
	assert.Len(t, reports, 2)
}

func TestHubRetriesUnfinishedMembersByItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	f.startHub()
	f.applySweep(hubRun + ", wait: 100ms, retries: 20, retryInterval: 1s")
	require.EqualValues(t, 1, f.awaitRun(1).Unfinished)

	hubRelease(f.member, held)
	status := f.awaitStatus("success", func(s *v1.SweepStatus) bool { return s.State == v1.StateReady })
	assert.Equal(t, v1.TriggerRetries, status.LastRun.Trigger)
	assert.Equal(t, "retry", f.hubReport("latest.json").LastRun().Command)
	assert.Nil(t, status.NextRetry)
}

func TestHubRetryLeavesTheMembersThatTheSpecNoLongerSelects(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	litter := hubLitter(f.member, "a")
	register := func(access sandbox.Access) {
		f.hub.Register(f.member.Name, access, "env=dev")
		f.hub.Register("production", access, "env=prod")
	}
	register(f.member.Unreachable())
	f.startHub()
	spec := hubRun + `, schedule: "@yearly"`
	f.applySweep(spec)
	f.annotateSweep(v1.RunAnnotation, "1")
	require.Equal(t, hubSummary{result.Unreachable: 2}, f.awaitRun(1).Summary)
	register(f.member.Access)

	f.applySweep(spec + ", exclude: [membre-1]")
	f.annotateSweep(v1.RetryAnnotation, "1")
	assert.Contains(t, f.awaitRun(2).LastRun.Error, "membre-1")

	f.applySweep(spec + ", exclude: [member-1], selector: env=dev")
	f.annotateSweep(v1.RetryAnnotation, "2")
	assert.Equal(t, hubSummary{result.Skipped: 2}, f.awaitRun(3).Summary)
	assert.True(t, f.member.Alive("configmaps", litter))
}

func TestHubRetryLeavesAMemberThatIsNoLongerSelectedThoughItsEntryIsGone(t *testing.T) {
	t.Parallel()
	for _, narrower := range []string{"exclude: [retired]", "selector: env=dev"} {
		t.Run(narrower, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, 0)
			f.hub.Register("retired", f.hub.Unreachable(), "env=prod")
			f.hub.Create(withFinalizers(sandbox.NewObject("v1", "ConfigMap", f.hub.Namespace, "held"), "example.com/held"),
				sandbox.NewObject("v1", "ConfigMap", f.hub.Namespace, "last"))
			f.startHub()
			spec := fmt.Sprintf(`all: true, olderThan: 1ms, mode: run, maxClusters: 1, wait: 0s, schedule: "@yearly", policy: {steps: [
  {name: held, "on": hub, delete: [{resource: configmaps, namespaces: [%[1]s], names: [held]}], owns: []},
  {name: last, "on": hub, delete: [{resource: configmaps, namespaces: [%[1]s], names: [last]}], owns: []}]}`, f.hub.Namespace)
			f.applySweep(spec)
			f.annotateSweep(v1.RunAnnotation, "1")
			require.Equal(t, hubSummary{result.Stuck: 1}, f.awaitRun(1).Summary)
			f.hub.Delete("secrets", "retired")
			hubRelease(f.hub, "held")

			f.applySweep(spec + ", " + narrower)
			f.annotateSweep(v1.RetryAnnotation, "1")

			status := f.awaitRun(2)
			assert.Equal(t, hubSummary{result.Skipped: 1}, status.Summary, status.LastRun.Error)
			assert.True(t, f.hub.Alive("configmaps", "last"))
		})
	}
}

func TestHubReportsABypassUntilALaterRunHasPutItBack(t *testing.T) {
	t.Parallel()
	const webhooks = "validatingwebhookconfigurations"
	f := newFixtureWithOwnHub(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	f.member.AddWebhook(sandbox.Webhook{Name: "gone", Resource: "configmaps", Operations: "UPDATE"})
	isBypassed := func() bool {
		return strings.Contains(fmt.Sprint(f.member.Get(webhooks, "gone").Object["webhooks"]), "fleetsweep")
	}
	var patches atomic.Int32
	link := f.member.Link(func(x *sandbox.Exchange) {
		if x.Is("patch", webhooks) && patches.Add(1) > 1 {
			x.Fail(http.StatusForbidden)
		}
	})
	f.hub.Register(f.member.Name, link.Access)
	f.applyChart()
	f.startChartHub()
	spec := strings.Replace(hubRun, "force: {", "force: {webhooks: [gone], ", 1) + `, force: true, wait: 100ms, history: 1, schedule: "@yearly"`
	run := func(number int64, spec string) *v1.SweepStatus {
		f.applySweep(spec)
		return f.runSweep(number)
	}
	pending := []v1.PendingUndo{{Cluster: "member-1", Report: run(1, spec).LastRun.Report}}
	require.True(t, f.member.Gone("configmaps", held))

	status := run(2, spec)
	assert.Equal(t, hubSummary{result.Clean: 1}, status.Summary)
	assert.Equal(t, v1.StateWarning, status.State)
	assert.Equal(t, pending, status.PendingUndo)
	assert.EqualValues(t, 1, status.NeedUndo)
	assert.FileExists(t, f.hubReportPath(pending[0].Report))

	// A new Sweep of the same name takes the bypass over.
	f.hub.Delete(hubSweeps, hubSweep)
	f.hub.WaitGone(hubSweeps, hubSweep)
	assert.Equal(t, pending, run(1, spec).PendingUndo)

	link.SetHook(nil)
	assert.Equal(t, pending, run(2, hubPolicy+`, all: true, schedule: "@yearly"`).PendingUndo)
	require.True(t, isBypassed(), "plan mode writes nothing")

	// The earlier run's steps do not act again.
	litter := hubLitter(f.member, "new")
	status = run(3, spec+", exclude: [member-1]")
	assert.False(t, isBypassed())
	assert.True(t, f.member.Alive("configmaps", litter))
	assert.Equal(t, v1.StateReady, status.State)
	assert.Zero(t, status.NeedUndo)
	assert.NoFileExists(t, f.hubReportPath(pending[0].Report), "it is beyond the history, and no longer needed")
	assert.Empty(t, f.hubRefusals())
}

func TestHubRetriesARunAsAPlanOnceTheModeIsPlan(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	litter := hubLitter(f.member, "a")
	f.hub.Register(f.member.Name, f.member.Unreachable())
	f.startHub()
	f.applySweep(hubRun + `, schedule: "@yearly"`)
	f.annotateSweep(v1.RunAnnotation, "1")
	f.awaitRun(1)

	f.hub.Register(f.member.Name, f.member.Access)
	f.applySweep(hubPolicy + `, all: true, schedule: "@yearly"`)
	f.annotateSweep(v1.RetryAnnotation, "1")
	assert.Equal(t, hubSummary{result.Planned: 1}, f.awaitRun(2).Summary)
	assert.True(t, f.member.Alive("configmaps", litter))
	assert.Empty(t, f.member.Audit().Writes())
}

func TestHubFinishesARunAsItBeganAndThenRunsTheEdit(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	f.member.Create(sandbox.NewObject("v1", "ServiceAccount", "default", "later"))
	f.startHub()
	f.applySweep(hubRun)
	f.member.WaitTerminating("configmaps", held)

	f.applySweep("policy: {steps: [{name: other, delete: [{resource: serviceaccounts, names: [later]}]}]}, all: true, mode: run, maxClusters: 1")
	first := f.sweepStatus().CurrentRun
	assert.EqualValues(t, 1, first.Generation)
	assert.True(t, f.member.Alive("serviceaccounts", "default/later"))

	hubRelease(f.member, held)
	second := f.awaitRun(2).LastRun
	assert.EqualValues(t, 2, second.Generation)
	assert.True(t, f.member.Gone("serviceaccounts", "default/later"))
	before := f.hubReport(first.Report)
	assert.Equal(t, result.Deleted, before.Clusters[0].Outcome)
	assert.True(t, before.LastRun().Finished.Before(f.hubReport(second.Report).LastRun().Started))
}

func TestHubStopsARunWhenItsSweepIsSuspendedOrDeleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	hub := f.startHub()
	f.applySweep(hubRun)
	f.member.WaitTerminating("configmaps", held)

	f.applySweep(hubRun + ", suspend: true")
	status := f.awaitRun(1)
	assert.Equal(t, result.CauseInterrupted, status.LastRun.Stopped)
	assert.Equal(t, hubSummary{result.Pending: 1}, status.Summary)
	assert.Nil(t, status.CurrentRun)

	next := hubLitter(f.member, "next", "example.com/held")
	f.applySweep(hubRun)
	f.member.WaitTerminating("configmaps", next)
	second := f.sweepStatus().CurrentRun
	f.hub.Delete(hubSweeps, hubSweep)
	f.hub.WaitGone(hubSweeps, hubSweep)
	assert.FileExists(t, f.hubReportPath(second.Report))
	assert.Equal(t, result.CauseInterrupted, f.hubReport(second.Report).LastRun().Stopped)
	hub.awaitMetric(`fleetsweep_sweep_state{state="Deleting",sweep="tidy"}`, 0)
}

func TestHubStartsNothingForASweepThatIsWrong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.hub.Register("second", f.member.Access)
	f.startHub()
	for spec, want := range map[string]string{
		"policy: {name: btp-cleanup, set: {plan: trial}}, all: true":                        "plans",
		`policy: {steps: [{name: a, delete: [{resource: pods, where: "1 +"}]}]}, all: true`: "spec.policy.steps[0].delete[0].where",
		hubRun + ", olderThan: 0s":                           "more than zero",
		hubRun + `, schedule: "0 0 30 2 *"`:                  "never comes",
		hubPolicy + ", all: true, mode: run, maxClusters: 1": "spec.maxClusters is 1",
		hubPolicy + ", selector: no-such-label":              "no member",
	} {
		f.applySweep(spec)
		status := f.awaitStatus("an error", func(s *v1.SweepStatus) bool { return s.State == v1.StateError })
		assert.Contains(t, meta.FindStatusCondition(status.Conditions, v1.ConditionReady).Message, want)
	}
	assert.Empty(t, f.member.Audit())
}

func TestHubSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 0)
	assert.Contains(t, f.run("hub", "--listen=127.0.0.1:0").exits(2).Stderr, "deploy/chart/crds")
	assert.Contains(t, f.run("hub", "--lease-duration=1500ms").exits(2).Stderr, "whole seconds")
	assert.Contains(t, f.run("hub", "--state-dir", f.cli.WriteFile("a-file", "")).exits(2).Stderr, "cannot be written")
}
