package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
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

const (
	// hubRecording removes what hubLitter makes, and records the key "id" of what it forces.
	hubRecording = `policy: {steps: [{name: litter, delete: [{resource: configmaps, selector: litter}], owns: [], record: {id: .data.id},
  force: {finalizers: [example.com/held]}}]}, all: true, mode: run, maxClusters: 9, schedule: "@yearly"`
	orphansMetric = `fleetsweep_orphans{sweep="tidy"}`
)

// heldLitter makes litter that only force removes, and that stands for something with this ID.
func heldLitter(member *sandbox.Cluster, id string) string {
	key := hubLitter(member, id, "example.com/held")
	member.Patch("configmaps", key, fmt.Sprintf(`{"data": {"id": %q}}`, id))
	return key
}

// orphanIDs returns what report --left-behind lists as forced.
func (p *person) orphanIDs(flags ...string) (ids []string) {
	p.t.Helper()
	var list struct {
		Items []struct {
			Status     string
			LeftBehind map[string]string
		}
	}
	listed := p.run(append([]string{"report", "sweep/tidy", "--left-behind", "-o", "json"}, flags...)...).exits(0)
	require.NoError(p.t, json.Unmarshal([]byte(listed.Stdout), &list))
	for _, item := range list.Items {
		if item.Status == "forced" {
			ids = append(ids, item.LeftBehind["id"])
		}
	}
	return ids
}

func retryManifest(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: fleetsweep.io/v1, kind: SweepRetry, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// askWithKubectl creates a SweepRetry, and returns its status once it has ended.
func (f *fixture) askWithKubectl(who *person, name, spec string) (status v1.SweepRetryStatus) {
	f.t.Helper()
	created := who.kubectl(retryManifest(name, spec), "create", "-f-")
	require.Zero(f.t, created.Code, "%s", created)
	sandbox.Eventually(f.t, "the request has ended", func() bool {
		status = hubDecode[v1.SweepRetry](f, f.hub.Get(hubRetries, name)).Status
		return status.Finished != nil
	})
	return status
}

func readyMessage(status *v1.SweepStatus) string {
	return meta.FindStatusCondition(status.Conditions, v1.ConditionReady).Message
}

func TestOnCallForcesOneMemberOnceAndItsOrphansAreKept(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 2)
	first, second := heldLitter(f.members[0], "disk-1"), heldLitter(f.members[1], "disk-2")
	f.applyChart()
	hub := f.startChartHub()
	viewer, operator := f.personWithRole("viewer"), f.personWithRole("operator")
	f.applySweep(hubRecording + ", wait: 100ms, history: 2")

	assert.Contains(t, viewer.run("report", "sweep/tidy").exits(2).Stderr, "no run of the Sweep has ended")
	assert.Contains(t, operator.run("retry", "sweep/tidy", "--yes").exits(2).Stderr, "no report to retry")
	status := f.runSweep(1)
	require.Equal(t, hubSummary{result.Stuck: 2}, status.Summary)
	assert.Contains(t, status.UnfinishedClusters[0].Message, "SweepRetry")
	assert.NotContains(t, status.UnfinishedClusters[0].Message, "--force")

	force := []string{"retry", "sweep/tidy", "--cluster", "member-1", "--force", "--wait", "0s", "--reason", "INC-42"}
	assert.Contains(t, viewer.run(append(force, "--yes")...).exits(2).Stderr, "fleetsweep-operator")
	assert.Contains(t, operator.run(force...).exits(2).Stderr, "--yes")
	assert.Contains(t, operator.run("retry", "sweep/tidy", "--force", "--yes").exits(2).Stderr, "needs --cluster")
	assert.Contains(t, operator.run(append(force, "--yes", "--max-objects", "1")...).exits(2).Stderr, "brakes from the Sweep")
	assert.Contains(t, operator.run(append(force, "--yes", "--backup")...).exits(2).Stderr, "--backup is not for sweep/NAME")
	asked := &invocation{t: t, process: operator.cli.StartOnTerminal(force...)}
	asked.process.WaitForOutput("[y/N]")
	assert.Contains(t, asked.answer("n\n").exits(2).Stdout, "Nothing is saved", "the controller has no public key")
	assert.Contains(t, operator.run(append(force, "--yes", "--cluster", "membre-2")...).exits(2).Stderr, `no member "membre-2"`)
	assert.Contains(t, operator.kubectl(retryManifest("all", "sweep: tidy, force: true"), "create", "-f-").Stderr, "force needs clusters")
	assert.Contains(t, f.askWithKubectl(operator, "typo", "sweep: tydi").Message, "there is no Sweep")
	require.EqualValues(t, 1, f.sweepStatus().LastRun.Number, "no mistake has started a run")

	forced := operator.run(append(force, "--yes")...).exits(0)
	assert.True(t, f.members[0].Gone("configmaps", first))
	assert.Contains(t, forced.report().LastRun().Reason, "asked to force member-1: INC-42")
	assert.Contains(t, readyMessage(f.awaitRun(2)), "asked to force member-1: INC-42")
	assert.EqualValues(t, 1, f.hub.Get(hubSweeps, hubSweep).GetGeneration(), "the spec stays as it is")

	assert.Equal(t, result.Stuck, operator.run("retry", "sweep/tidy", "--yes").exits(1).cluster("member-2").Outcome, "force acts once")
	assert.True(t, f.members[1].Terminating("configmaps", second))
	answer := f.askWithKubectl(operator, "inc-43", "sweep: tidy, clusters: [member-2], force: true, wait: 0s, reason: INC-43")
	assert.Equal(t, v1.SweepRetryStatus{State: v1.RetryFinished, Run: 4, Message: "Run 4 (run mode): 2 forced", Finished: answer.Finished}, answer)
	hub.awaitMetric(orphansMetric, 2)

	// The last report still has the decision on member-1, and a retry carries it on.
	dismissed := operator.kubectl("", "delete", hubOrphans, "-l", "fleetsweep.io/cluster=member-1")
	require.Zero(t, dismissed.Code, "%s", dismissed)
	operator.run("retry", "sweep/tidy", "--yes").exits(0)
	assert.Equal(t, []string{"disk-2"}, viewer.orphanIDs())
	assert.Equal(t, []string{"disk-1", "disk-2"}, viewer.orphanIDs("--run", "4"))

	f.hub.Delete("secrets", "member-2")
	f.runSweep(6)
	require.Equal(t, hubSummary{result.Clean: 1}, f.runSweep(7).Summary)
	assert.Contains(t, viewer.run("report", "sweep/tidy", "--run", "5").exits(2).Stderr, "runs 6 to 7")
	assert.Equal(t, []string{"disk-2"}, viewer.orphanIDs(), "they outlive the history and the member")
	f.awaitStatus("one orphan", func(s *v1.SweepStatus) bool { return s.Orphans == 1 })

	f.hub.Delete(hubSweeps, hubSweep)
	f.hub.WaitGone(hubSweeps, hubSweep)
	hub.awaitMetric(`fleetsweep_sweep_state{state="Deleting",sweep="tidy"}`, 0)
	hub.awaitMetric(orphansMetric, 1)
	assert.Equal(t, []string{"disk-2"}, viewer.orphanIDs(), "they outlive the Sweep")
	assert.Empty(t, f.hubRefusals())
}

func TestARequestWaitsSurvivesARestartAndCanBeWithdrawn(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	held := heldLitter(f.member, "disk-1")
	f.hub.Register("dead", f.member.Unreachable())
	f.applyChart("extraArgs={--leader-elect=false}")
	hub := f.startChartHub()
	operator := f.personWithRole("operator")
	f.applySweep(hubRecording + ", wait: 1h")

	// The run waits for member-1, and shows how far it has got.
	f.annotateSweep(v1.RunAnnotation, "1")
	f.awaitStatus("progress", func(s *v1.SweepStatus) bool { return s.Progress == v1.Progress{Remaining: 1, Unfinished: 1} })
	assert.Regexp(t, `Processing +0 +1 +0 +1 +0 `, operator.kubectl("", "get", "sweeps").Stdout)
	assert.Regexp(t, `"level":"warn".*"sweep":"tidy".*"member":"dead","outcome":"unreachable"`, hub.Stderr())
	assert.Contains(t, operator.run("retry", "sweep/tidy", "--yes", "--timeout", "300ms").exits(1).Stderr, "withdrawn")
	assert.Empty(t, f.hub.Keys(hubRetries))
	f.applySweep(hubRecording + ", wait: 1h, suspend: true")
	f.awaitRun(1)
	assert.Contains(t, operator.run("retry", "sweep/tidy", "--yes").exits(2).Stderr, "suspended")
	f.applySweep(hubRecording + ", wait: 1h")

	force := []string{"retry", "sweep/tidy", "--yes", "--cluster", "member-1", "--force", "--reason", "INC-42"}
	asking := operator.start(force...)
	asking.process.WaitForOutput("Run 2 is under way")
	asking.process.Signal(os.Interrupt)
	asking.wait().exits(130)
	assert.Equal(t, result.CauseInterrupted, f.awaitRun(2).LastRun.Stopped)
	require.True(t, f.member.Terminating("configmaps", held))

	// The controller dies when its force has worked, and before it has heard so.
	link := f.member.Link(func(x *sandbox.Exchange) {
		if x.Is("patch", "configmaps") {
			x.ForwardThen(func(int) { hub.Kill() })
		}
	})
	f.hub.Register(f.member.Name, link.Access)
	asking = operator.start(append(force, "--wait", "0s")...)
	hub.Wait()
	f.startChartHub()
	assert.Equal(t, result.Forced, asking.wait().exits(0).cluster("member-1").Outcome)
	assert.Equal(t, []string{"disk-1"}, operator.orphanIDs())
	assert.Len(t, f.hub.Keys(hubOrphans), 1)
	assert.EqualValues(t, 3, f.sweepStatus().LastRun.Number)
	assert.Empty(t, f.hubRefusals())
}

func TestAReportIsKeptUntilItsOrphansAreRecorded(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	heldLitter(f.member, "disk-1")
	f.applyChart()
	var overQuota atomic.Bool
	f.startChartHub(func(x *sandbox.Exchange) {
		if overQuota.Load() && (x.Is("create", hubOrphans) || x.Is("create", hubReports)) {
			x.Fail(http.StatusForbidden)
		}
	})
	viewer := f.personWithRole("viewer")
	overQuota.Store(true)
	f.applySweep(hubRecording + ", wait: 0s, force: true, history: 1")

	forcing := f.runSweep(1).LastRun.Report
	f.runSweep(2)
	assert.FileExists(t, f.hubReportPath(forcing))
	f.awaitEvent("NotStored")
	assert.Contains(t, viewer.run("report", "sweep/tidy").exits(2).Stderr, "events say why")

	overQuota.Store(false)
	f.runSweep(3)
	assert.NoFileExists(t, f.hubReportPath(forcing))
	assert.Equal(t, []string{"disk-1"}, viewer.orphanIDs())
}

func TestTheAnnotationThatNamesMembersIsUsedOnce(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	names := []string{"a", "b"}
	for _, name := range names {
		f.hub.Register(name, f.member.Unreachable())
	}
	f.applyChart()
	f.startChartHub()
	for _, schedule := range []string{"*/60 * 1 1 *", "0 */24 1 1 *"} {
		f.applySweep(strings.Replace(hubRecording, "@yearly", schedule, 1))
		require.NotNil(t, f.sweepStatus().NextRun, "a CronJob takes %q", schedule)
	}
	require.Equal(t, hubSummary{result.Unreachable: 2, result.Clean: 1}, f.runSweep(1).Summary)

	f.annotateSweep(v1.RetryClustersAnnotation, "a")
	f.annotateSweep(v1.RetryAnnotation, "1")
	assert.Contains(t, readyMessage(f.awaitRun(2)), "asked to retry a")

	for i, link := range f.member.Endpoints(2, 0) {
		f.hub.Register(names[i], link.Access)
	}
	f.annotateSweep(v1.RetryAnnotation, "2")
	assert.Equal(t, hubSummary{result.Clean: 3}, f.awaitRun(3).Summary)
	assert.Empty(t, f.hubRefusals())
}
