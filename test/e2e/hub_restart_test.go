package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/controller"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestHubFinishesARunThatItWasKilledIn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	forced, notReached := hubLitter(f.members[0], "held", "example.com/held"), hubLitter(f.members[1], "a")
	first := f.startHub()
	// The hub dies when its force has worked, and before it has heard so.
	link := f.member.Link(func(x *sandbox.Exchange) {
		if x.Is("patch", "configmaps") {
			x.ForwardThen(func(int) { first.Kill() })
		}
	})
	f.hub.Register(f.member.Name, link.Access)
	f.applySweep(hubRun + `, force: true, wait: 100ms, waves: "1,100%"`)
	first.Wait()
	require.True(t, f.members[0].Gone("configmaps", forced))
	require.True(t, f.members[1].Alive("configmaps", notReached))
	require.Equal(t, v1.StateProcessing, f.sweepStatus().State)

	f.startHub()
	status := f.awaitRun(1)
	assert.EqualValues(t, 1, status.LastRun.Number)
	assert.EqualValues(t, 1, status.LastRun.Restarts)
	assert.Equal(t, hubSummary{result.Forced: 1, result.Deleted: 1}, status.Summary)
	assert.True(t, f.members[1].Gone("configmaps", notReached))
	assert.True(t, slices.ContainsFunc(f.hubReport("latest.json").Clusters[0].Decisions, func(d result.Decision) bool {
		return d.Action == result.ActionForced && d.Name == "held"
	}), "the decision from before the kill is in the report")
	assert.Contains(t, f.awaitEvent("Forced"), "member-1")
}

func TestHubFinishesARunAfterAShutdownEvenWithoutItsVolume(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	hub := f.startHub("--leader-elect")
	f.applySweep(hubRun)
	f.member.WaitTerminating("configmaps", held)

	hub.Signal(syscall.SIGTERM)
	require.Zero(t, hub.Wait().Code)
	assert.Equal(t, result.CauseInterrupted, f.hubReport(f.sweepStatus().CurrentRun.Report).LastRun().Stopped)
	assert.Empty(t, f.hubLeaseHolder(), "the next hub need not wait for the lease")

	hub = f.startHub("--leader-elect")
	f.awaitEvent("Resumed")
	hub.Kill()
	require.NoError(t, os.RemoveAll(f.hubStateDir()))
	f.startHub()
	hubRelease(f.member, held)
	status := f.awaitRun(1)
	assert.Equal(t, v1.StateReady, status.State)
	assert.EqualValues(t, 1, status.Finished)
}

func TestHubDoesNotResumeARunThatWasTakenBackMeanwhile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	hub := f.startHub()
	f.applySweep(hubRun)
	f.member.WaitTerminating("configmaps", held)
	hub.Kill()

	hubLitter(f.member, "new")
	f.applySweep(hubPolicy + ", all: true")
	mark := f.member.Mark()
	f.startHub()
	assert.Equal(t, hubSummary{result.Planned: 1}, f.awaitRun(2).Summary)
	assert.Empty(t, f.member.AuditSince(mark).Writes())
}

func TestHubMakesUpForMissedTicksOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	hub := f.startHub()
	f.applySweep(hubRun + `, schedule: "@yearly"`)
	next := f.sweepStatus().NextRun
	hub.Kill()
	f.hub.Patch(hubSweeps, hubSweep, `{"status":{"nextRun":"2020-01-01T00:00:00Z"}}`, "status")

	f.startHub()
	status := f.awaitRun(1)
	assert.Equal(t, v1.TriggerSchedule, status.LastRun.Trigger)
	assert.EqualValues(t, 1, status.LastRun.Number)
	assert.Nil(t, status.CurrentRun)
	assert.Equal(t, next, status.NextRun)
}

func (f *fixture) hubLeaseHolder() string {
	f.t.Helper()
	spec, _ := f.hub.Get("leases.coordination.k8s.io", controller.LeaseName).Object["spec"].(map[string]any)
	holder, _ := spec["holderIdentity"].(string)
	return holder
}

func TestOfTwoHubsOneActsAndLosingTheLeaseStopsIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	var cutOff atomic.Bool
	link := f.hub.Link(func(x *sandbox.Exchange) {
		if cutOff.Load() && x.Is("", "leases") {
			x.Hang()
		}
	})
	elected := []string{"--leader-elect", "--lease-duration=6s"}
	first := f.startHub(append(elected, "--kubeconfig", link.KubeconfigFile(t))...)
	f.applySweep(hubRun)
	f.member.WaitTerminating("configmaps", held)
	holder := f.hubLeaseHolder()

	standby := f.startHub(elected...)
	standby.WaitForOutput("ttempting to acquire leader lease")
	code, _ := standby.get("/readyz")
	assert.Equal(t, http.StatusOK, code)
	assert.Zero(t, standby.metrics()[`controller_runtime_reconcile_time_seconds_count{controller="sweep"}`])

	cutOff.Store(true)
	sandbox.Eventually(t, "the standby has the lease", func() bool { return f.hubLeaseHolder() != holder })
	assert.Contains(t, first.Stderr(), "the lease was lost", "the first hub stops before the second starts")
	assert.Equal(t, 1, first.Wait().Code)

	f.awaitEvent("Resumed")
	hubRelease(f.member, held)
	status := f.awaitRun(1)
	assert.Equal(t, hubSummary{result.Deleted: 1}, status.Summary)
	assert.Len(t, f.member.Audit().Writes(), 1)
}

func TestHubLeavesEvenItsUndoToWhoeverTookTheLease(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	held := hubLitter(f.member, "held", "example.com/held")
	f.member.AddWebhook(sandbox.Webhook{Name: "gone", Resource: "configmaps", Operations: "UPDATE"})
	var bypassed atomic.Bool
	var stalled atomic.Int32
	link := f.member.Link(func(x *sandbox.Exchange) {
		if x.Is("patch", "validatingwebhookconfigurations") {
			bypassed.Store(true)
		} else if x.Is("patch", "configmaps") && bypassed.Load() && stalled.Add(1) == 1 {
			x.Hang()
		}
	})
	f.hub.Register(f.member.Name, link.Access)
	hub := f.startHub("--leader-elect")
	f.applySweep(strings.Replace(hubRun, "force: {", "force: {webhooks: [gone], ", 1) + ", force: true, wait: 100ms")
	sandbox.Eventually(t, "a write under the bypass", func() bool { return stalled.Load() > 0 })

	mark := f.member.Mark()
	f.hub.Patch("leases.coordination.k8s.io", controller.LeaseName, `{"spec":{"holderIdentity":"another"}}`)
	assert.Equal(t, 1, hub.Wait().Code)
	assert.Empty(t, f.member.AuditSince(mark).Writes().Strings())
	require.True(t, f.hubReport(f.sweepStatus().CurrentRun.Report).Clusters[0].NeedsUndo())

	f.startHub()
	status := f.awaitRun(1)
	assert.Equal(t, hubSummary{result.Forced: 1}, status.Summary)
	assert.Zero(t, status.NeedUndo)
	assert.True(t, f.member.Gone("configmaps", held))
	assert.NotContains(t, fmt.Sprint(f.member.Get("validatingwebhookconfigurations", "gone").Object["webhooks"]), "fleetsweep")
}
