package chaos

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const faultedRuns = 3

// user gives the commands of one schedule, and has each judged.
type user struct {
	*judge
	cli     *sandbox.CLI
	network *network
	rng     *rand.Rand
	// words stand before the flags of the next sweep, and lastWords after them.
	words, lastWords []string
	commands         int
	// report is the newest of a run, and state what it says of the member.
	report string
	state  result.Cluster
}

// work sweeps under faults. It then finishes the job without any, or regrets it halfway, and has everything restored.
func (u *user) work() {
	if u.rng.IntN(3) == 0 {
		u.planAndWait()
	}
	for i := 1 + u.rng.IntN(faultedRuns); i > 0 && !u.state.Outcome.Finished(); i-- {
		for range u.rng.IntN(3) {
			u.change(draw(u.rng, sweepChanges), "")
		}
		u.sweep(newSchedule(u.rng, sweepChanges), u.rng.IntN(3) > 0, "--wait", oneOf(u.rng, "0s", "150ms"), "--connect-timeout", "400ms")
	}
	if u.calm(); !u.state.Outcome.Finished() && u.rng.IntN(5) > 0 {
		u.finish()
	}
	u.restore()
}

// planAndWait makes a plan for a member that may be away, and may come back as itself or as another cluster.
func (u *user) planAndWait() {
	words := slices.Concat(u.workload.planWords, u.words[1:])
	switch u.rng.IntN(8) {
	case 0, 1:
		u.tally.add("member-comes-back")
		u.network.hub.Register(u.member.Name, u.member.Unreachable())
		u.plan(words)
	case 2:
		u.tally.add("member-replaced")
		u.plan(words)
		u.network.hub.Register(u.member.Name, u.member.Endpoints(1, 0)[0].Access)
		u.sweep(schedule{}, true)
		require.Equal(u.t, result.CauseWrongCluster, u.state.Reason)
	case 3:
		u.change(keepMember, "")
		u.plan(words)
		u.markNamespace(metav1.NamespaceSystem, "null")
	default:
		u.plan(words)
	}
	u.network.register()
}

func (u *user) plan(words []string) result.Cluster {
	path := u.newReport()
	_, requests := u.run(&command{}, slices.Concat(words, []string{"--report", path}, u.lastWords), schedule{})
	require.Empty(u.t, requests.Writes().Strings(), "a plan writes nothing")
	plan, err := report.Load(path)
	require.NoError(u.t, err)
	u.approved = []*sandbox.Object{}
	if outcome := plan.Clusters[0].Outcome; outcome.Finished() && outcome != result.Skipped {
		u.approved = slices.DeleteFunc(u.objects(), func(o *sandbox.Object) bool { return isMarked(o) || !u.isSelected(o) && !isPart(o) })
	}
	u.words, u.lastWords = []string{"apply", path}, nil
	return plan.Clusters[0]
}

// sweep starts the job, or takes it up again.
func (u *user) sweep(s schedule, force bool, flags ...string) {
	path := u.newReport()
	flags = append(flags, "--yes", "--report", path, fmt.Sprint("--force=", force))
	c := &command{force: force}
	ended, requests := u.run(c, slices.Concat(u.words, flags, u.lastWords), s)
	r, err := report.Load(path)
	if err != nil {
		require.Contains(u.t, []int{2, -1, 130}, ended.Code, "a run that started leaves a report or a journal: %v", err)
		require.Empty(u.t, requests.Writes().Strings(), "no journal, no write")
		return
	}
	u.report, u.state, u.words, u.lastWords = path, r.Clusters[0], []string{"retry", path}, nil
	u.alone(func() { u.judgeReport(c, u.state, ended.Code) })
	u.stopIfFailed()
}

// finish takes the job up without faults, and does what the report asks for, until that is to start a new job.
func (u *user) finish() {
	var obstacles []result.Cause
	for {
		if u.sweep(schedule{}, true, "--wait", "0s"); u.state.Outcome.Finished() {
			return
		}
		u.judgeObstacle(u.state)
		require.NotContains(u.t, obstacles, u.state.Reason, "the report's advice has not helped: %+v", u.state)
		obstacles = append(obstacles, u.state.Reason)
		if u.state.Reason == result.CauseUnplanned || u.state.Reason == result.CauseGuard {
			return
		}
		u.removeObstacles()
		if u.calm(); u.state.Reason != result.CauseNotApproved {
			continue
		}
		if plan := u.plan(append(u.words, "--dry-run")); plan.Reason == result.CauseGuard {
			u.judgeObstacle(plan)
			return
		}
	}
}

// restore brings everything back: under faults, and then without any, which must finish the job.
func (u *user) restore() {
	u.removeWebhook()
	u.calm()
	if u.rng.IntN(4) > 0 {
		u.finishDeletions()
	}
	if len(u.lost)+len(u.edits) > 0 && !u.restoreOnce(newSchedule(u.rng, restoreChanges), "--wait", "0s", "--connect-timeout", "400ms") {
		u.finishDeletions()
		require.True(u.t, u.restoreOnce(schedule{}), "a restore without faults finishes the job")
	}
	u.finishDeletions()
}

func (u *user) restoreOnce(s schedule, flags ...string) (finished bool) {
	u.tally.add("restore")
	args := append([]string{"restore", u.report, "--include", "operated", "--yes", "--report", u.newReport()}, flags...)
	ended, _ := u.run(&command{restores: true}, args, s)
	if ended.Code == 0 {
		u.alone(u.judgeRestored)
	}
	u.stopIfFailed()
	return ended.Code == 0
}

// run runs one command, and returns what the member's audit log has of it.
func (u *user) run(c *command, args []string, s schedule) (sandbox.Result, sandbox.Requests) {
	u.t.Logf("starting %s with %v and %v", args[0], s.faults, s.changes)
	mark := u.member.Mark()
	u.alone(func() { c.started, c.conflicts, u.command = time.Now(), map[string][]time.Time{}, c })
	ended := u.network.run(u.cli, args, s)
	u.alone(func() { u.command = nil })
	u.t.Log(ended)
	assert.NotContains(u.t, ended.Stdout+ended.Stderr, "panic:")
	requests := u.member.AuditSince(mark)
	u.judgeAudit(c, requests)
	u.stopIfFailed()
	return ended, requests
}

func (u *user) newReport() string {
	u.commands++
	return filepath.Join(u.cli.Home, fmt.Sprintf("report-%d.json", u.commands))
}

// stopIfFailed ends the schedule for what the judge has found, which it may have on another goroutine.
func (u *user) stopIfFailed() {
	if u.t.Failed() {
		u.t.FailNow()
	}
}
