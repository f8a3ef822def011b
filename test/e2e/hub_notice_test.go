package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestANewMemberIsOnlyPlannedAndAnnouncedUntilItsNoticeEnds(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 2, "sweep=yes")
	known, stray := f.members[0], f.members[1]
	f.hub.Register(stray.Name, stray.Access)
	type notification struct {
		Text        string
		NewClusters []string
	}
	posted := make(chan notification, 16)
	f.serveHubWebhook(func(_ http.ResponseWriter, r *http.Request) {
		var n notification
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&n))
		posted <- n
	})
	next := func() notification {
		sandbox.Eventually(t, "a notification", func() bool { return len(posted) > 0 })
		return <-posted
	}
	f.applyChart("extraArgs={--leader-elect=false}")
	hub := f.startChartHub()
	operator := f.personWithRole("operator")
	const once = hubPolicy + ", selector: sweep=yes, mode: run, maxClusters: 9, notify: {secretRef: {name: hook}"

	// Without a schedule, it runs again when the notice has ended.
	litter := hubLitter(known, "a")
	f.applySweep(once + "}, notice: 3s")
	assert.Equal(t, []string{known.Name}, next().NewClusters)
	assert.Equal(t, v1.TriggerNotice, f.awaitRun(2).LastRun.Trigger)
	assert.Empty(t, next().NewClusters)
	assert.Regexp(t, `member-1 +planned .*under notice`, operator.run("report", "sweep/tidy", "--run", "1").exits(0).Stdout)
	require.True(t, known.Gone("configmaps", litter))

	// A stray label, after a restart.
	hub.Kill()
	hub = f.startChartHub()
	litter, precious := hubLitter(known, "b"), hubLitter(stray, "precious")
	f.hub.Register(stray.Name, stray.Unreachable(), "sweep=yes")
	f.applySweep(once + `, format: slack, onlyProblems: true}, notice: 24h, schedule: "@yearly"`)
	status := f.runSweep(3)
	assert.Equal(t, hubSummary{result.Deleted: 1, result.Unreachable: 1}, status.Summary)
	assert.True(t, known.Gone("configmaps", litter))
	assert.Contains(t, next().Text, "New since the last run: member-2")

	f.hub.Register(stray.Name, stray.Access, "sweep=yes")
	planned := operator.run("retry", "sweep/tidy", "--yes").exits(0).cluster(stray.Name)
	assert.EqualValues(t, "notice", planned.Reason, "a retry keeps to the notice")
	require.Len(t, planned.Objects, 1)
	assert.Equal(t, result.ObjectPlanned, planned.Objects[0].Outcome)
	assert.Contains(t, next().Text, "until their notice ends: member-2", "although the run had no problem")
	assert.Contains(t, operator.run("retry", "sweep/tidy", "--yes", "--cluster", stray.Name, "--force", "--reason", "why").exits(2).Stderr, "under notice")
	status = f.runSweep(5)
	assert.Equal(t, hubSummary{result.Clean: 1, result.Planned: 1}, status.Summary)
	assert.EqualValues(t, 1, status.UnderNotice)
	assert.Zero(t, status.New)

	// Without the volume, every notice starts again.
	hub.Kill()
	require.NoError(t, os.RemoveAll(f.hubStateDir()))
	f.startChartHub()
	assert.EqualValues(t, 2, f.runSweep(6).UnderNotice)
	assert.True(t, stray.Alive("configmaps", precious))
	assert.Empty(t, stray.Audit().Writes())
	assert.Empty(t, f.hubRefusals())
}
