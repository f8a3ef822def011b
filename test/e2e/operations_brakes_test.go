package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// newHeldFixture gives each member an object "a" that no operator releases yet.
func newHeldFixture(t *testing.T, members int) *fixture {
	t.Helper()
	f := newFixture(t, members)
	for _, m := range f.members {
		m.Create(heldLeftover("a"))
	}
	return f
}

func TestCanaryThatFailsLeavesTheOtherMembersPending(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 3)
	// The first in line has nothing to remove, so it proves nothing.
	f.hub.Register("already-clean", f.hub.Endpoints(1, 0)[0].Access)

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "1s", "--waves", "1,100%", "--max-failures", "1").exits(1)

	assert.Equal(t, map[string]string{
		"already-clean": "clean", "member-1": "stuck: finalizer", "member-2": "pending: max-failures", "member-3": "pending: max-failures",
	}, run.verdicts())
	assert.Equal(t, []string{"member-1"}, f.writtenTo())
	assert.Equal(t, result.CauseMaxFailures, run.report().LastRun().Stopped)

	for _, m := range f.members {
		m.Operate(leftoverOperator)
	}
	assert.Zero(t, f.run("retry", run.reportPath, "--yes").exits(0).report().Summary.Unfinished())
	for _, m := range f.members {
		assert.Empty(t, leftoversOn(m))
	}
}

func TestEachWaveSettlesBeforeTheNextStarts(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 3)
	run := f.start("run", f.leftoverPolicy(), "--all", "--yes", "--waves", "1,100%")
	f.member.WaitTerminating("configmaps", "default/a")
	released := time.Now()
	f.member.Operate(leftoverOperator)

	// Both members of the second wave are open at once.
	for _, m := range f.members[1:] {
		m.WaitTerminating("configmaps", "default/a")
	}
	for _, m := range f.members[1:] {
		m.Operate(leftoverOperator)
	}
	run.wait().exits(0)
	for _, m := range f.members[1:] {
		assert.True(t, m.Audit()[0].Received.After(released), m.Name)
		assert.False(t, run.cluster(m.Name).Started.Before(run.cluster("member-1").Finished), m.Name)
	}
}

func TestMaxFailuresKeepsFewEnoughMembersOpenToBite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	clusters := f.registerFailingMembers(10)
	for limit, failed := range map[string]int{"2": 2, "30%": 3} {
		run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s", "--max-failures", limit).exits(1)
		assert.Equal(t, 10-failed, run.report().Summary[result.Pending], limit)
		assert.Equal(t, 10, run.report().Summary.Unfinished(), limit)
	}
	for _, cluster := range clusters[3:] {
		assert.Zero(t, cluster.Stats().Requests)
	}
}

// registerFailingMembers puts trial-0, trial-1, … in the place of the one member. Each accepts the delete of an object
// that then stays, so every run changes each member, and finishes none.
func (f *fixture) registerFailingMembers(n int) []*sandbox.Link {
	f.member.Create(leftover("a"))
	f.hub.Delete("secrets", f.member.Name)
	clusters := f.member.Endpoints(n, 0)
	for i, cluster := range clusters {
		cluster.SetHook(func(x *sandbox.Exchange) {
			if x.IsWrite() {
				x.Answer(`{"kind": "Status", "apiVersion": "v1", "status": "Success"}`)
			}
		})
		f.hub.Register(fmt.Sprint("trial-", i), cluster.Access)
	}
	return clusters
}

func TestFailedCanaryStopsTheRunAndThePrintedCommandsKeepTheBrakes(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 3)
	const brakes = "--max-clusters 9 --max-objects 8 --waves 1,10%,100% --max-failures 50 --timeout 6h"
	run := f.run(append([]string{"run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s"}, strings.Fields(brakes)...)...).exits(1)
	assert.Equal(t, map[string]string{"member-1": "stuck: finalizer", "member-2": "pending: wave-failed", "member-3": "pending: wave-failed"}, run.verdicts())
	assert.Equal(t, result.CauseWaveFailed, run.report().LastRun().Stopped)

	shown := f.run("report", run.reportPath).exits(0).Stdout
	for _, output := range []string{run.Stdout, shown} {
		assert.Contains(t, output, brakes+" --cluster member-1 --force\n")
	}
	forced := f.run(append(suggestedArguments(t, shown, "To force"), "--yes")...).exits(0)
	assert.Empty(t, leftoversOn(f.member))
	assert.Equal(t, []string{"member-1"}, f.writtenTo())

	next := f.run(append(suggestedArguments(t, forced.Stdout, "Next"), "--yes", "--wait", "0s")...).exits(1)
	assert.Equal(t, map[string]string{"member-1": "forced", "member-2": "stuck: finalizer", "member-3": "pending: wave-failed"}, next.verdicts())
	assert.Empty(t, f.members[2].Audit())
}

func TestMembersThatTheRunDoesNotChangeStarveNobody(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.member.Create(heldLeftover("a"))
	f.member.Delete("configmaps", "default/a")
	f.members[1].Create(leftover("a"))
	for i := range 4 {
		f.hub.Register(fmt.Sprint("dead-", i), f.hub.Unreachable())
	}

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s", "--waves", "1,10%,100%", "--max-failures", "10%").exits(1)
	assert.EqualValues(t, map[result.Outcome]int{result.Unreachable: 4, result.Stuck: 1, result.Deleted: 1}, run.report().Summary)
	assert.Empty(t, leftoversOn(f.members[1]))
}

func TestHubStopsAtAFailedCanaryAndDoesNotRetryByItself(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.hub.Register("dead", f.hub.Unreachable())
	f.hub.Register("excluded", f.members[1].Endpoints(1, 0)[0].Access)
	hubLitter(f.member, "a", "example.com/held")
	hubLitter(f.members[1], "a")
	f.startHub("--config", f.cli.WriteFile("settings.yaml", "exclude: [excluded]"))

	f.applySweep(hubRun + `, wait: 100ms, waves: "1,10%,100%", maxFailures: 50, retries: 3, retryInterval: 1s`)
	status := f.awaitRun(1)
	assert.Equal(t, result.CauseWaveFailed, status.LastRun.Stopped)
	assert.Equal(t, map[result.Outcome]int32{result.Unreachable: 1, result.Stuck: 1, result.Pending: 1}, status.Summary)
	assert.Nil(t, status.NextRetry)
	assert.Empty(t, f.members[1].Audit())
}

func TestMembersThatWaitCountAgainstMaxOpenButNotConcurrency(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 3)
	run := f.start("run", f.leftoverPolicy(), "--all", "--yes", "--concurrency", "1", "--max-open", "2")
	f.members[0].WaitTerminating("configmaps", "default/a")
	f.members[1].WaitTerminating("configmaps", "default/a")
	sandbox.Eventually(t, "both wait", func() bool {
		return len(f.members[0].Audit().Of("watch", "")) > 0 && len(f.members[1].Audit().Of("watch", "")) > 0
	})
	assert.Empty(t, f.members[2].Audit())

	f.members[1].Operate(leftoverOperator)
	f.members[2].WaitTerminating("configmaps", "default/a")
	f.members[0].Operate(leftoverOperator)
	f.members[2].Operate(leftoverOperator)

	assert.Equal(t, 3, run.wait().exits(0).report().Summary[result.Deleted])
}

func TestMaxClustersAndMaxObjectsRefuseInsteadOfTruncating(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	f.members[0].Create(leftover("a"), leftover("b"), leftover("c"))
	f.members[1].Create(leftover("a"), leftover("b"))
	plan := f.run("plan", f.leftoverPolicy(), "--all").exits(0)

	assert.Contains(t, f.run("run", f.leftoverPolicy(), "--all", "--yes", "--max-clusters", "1").exits(2).Stderr, "--max-clusters")
	f.run("apply", plan.reportPath, "--yes", "--max-clusters", "1").exits(2)
	require.Empty(t, f.writtenTo())

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--max-clusters", "2", "--max-objects", "2").exits(1)
	assert.Equal(t, map[string]string{"member-1": "blocked: max-objects", "member-2": "deleted"}, run.verdicts())
	assert.Equal(t, []string{"member-2"}, f.writtenTo())
}

func TestTimeoutEndsARunWithAReportThatRetryFinishes(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 2)

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--force", "--max-open", "1", "--timeout", "5s").exits(1)

	assert.Equal(t, result.CauseTimeout, run.report().LastRun().Stopped)
	assert.Equal(t, map[string]string{"member-1": "pending: timeout", "member-2": "pending: timeout"}, run.verdicts())
	assert.Empty(t, f.member.Audit().Of("patch", ""), "the end of the run is not the end of the wait")
	assert.Empty(t, f.members[1].Audit())

	for _, m := range f.members {
		m.Operate(leftoverOperator)
	}
	f.run("retry", run.reportPath, "--yes").exits(0)
	assert.Empty(t, append(leftoversOn(f.members[0]), leftoversOn(f.members[1])...))
}

func TestFailOnTurnsAFinishedOutcomeIntoAFailure(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 1)

	f.run("plan", f.leftoverPolicy(), "--all", "--fail-on", "kept,forced").exits(0)
	f.run("plan", f.leftoverPolicy(), "--all", "--fail-on", "planned").exits(1)
	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--force", "--wait", "0s", "--fail-on", "kept,forced").exits(1)

	assert.Equal(t, map[string]string{"member-1": "forced"}, run.verdicts())
}

func TestSweepOfNoMemberIsAnErrorUnlessAllowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	f.hub.Register("paid", f.hub.Unreachable(), "env=prod", kymaPlan+"=aws")

	for says, sweep := range map[string][]string{
		f.hub.Namespace:   {"run", f.leftoverPolicy(), "--yes", "-l", "env=dev"},
		"its plan is aws": {"run", "btp-cleanup", "--yes", "--all"},
	} {
		refused := f.run(sweep...).exits(2)
		assert.Contains(t, refused.Stderr, says)
		assert.NoFileExists(t, refused.reportPath)
		assert.Zero(t, f.run(append(sweep, "--allow-empty")...).exits(0).report().Summary.Unfinished())
	}
	f.run("run", f.leftoverPolicy(), "--yes", "--cluster", "mistyped", "--allow-empty").exits(2)
}
