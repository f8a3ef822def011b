package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// The large report stands on the volume as an earlier release left it: unpublished, and with no orphan recorded.
func TestAViewerReadsAReportOf5000MembersWhileTheControllerIsDown(t *testing.T) {
	t.Parallel()
	const members, forcedObjects = 5000, 1500
	f := newFixtureWithOwnHub(t, 1)
	hubLitter(f.member, "a")
	f.applyChart("extraArgs={--leader-elect=false}")
	hub := f.startChartHub()
	viewer := f.personWithRole("viewer")
	f.applySweep(hubRecording)
	f.runSweep(1)
	large := f.hubReport(f.runSweep(2).LastRun.Report)
	hub.Kill()

	for _, format := range []string{"table", "wide", "json", "yaml", "csv", "markdown", "junit", "html"} {
		assert.Contains(t, viewer.run("report", "sweep/tidy", "-o", format).exits(0).Stdout, "member-1", format)
	}
	assert.Contains(t, viewer.run("report", "sweep.fleetsweep.io/tidy", "--run", "1", "-o", "csv").exits(0).Stdout, ",deleted,")
	assert.Contains(t, viewer.run("report", "sweep/tidy", "-n", "other").exits(2).Stderr, "fleetsweep-viewer")
	assert.Contains(t, viewer.run("report", "sweep/tydi").exits(2).Stderr, "no Sweep tydi")
	require.NoError(t, os.Mkdir(viewer.cli.Home+"/sweep", 0o700))
	viewer.run("report", "sweep/tidy", "--report", "sweep/saved.json").exits(0)
	assert.Contains(t, viewer.run("report", "sweep/saved.json").exits(0).Stdout, "member-1", "a file in a folder of that name")

	template := large.Clusters[0]
	large.Clusters = nil
	for i := range members {
		member := template
		member.Name, member.ID, member.Outcome = fmt.Sprintf("member-%04d", i), uuid.NewUUID(), result.Deleted
		for j := range 10 {
			ref := result.Ref{Kind: "ConfigMap", Namespace: "default", Name: fmt.Sprint("litter-", j), UID: uuid.NewUUID()}
			member.Objects = append(member.Objects, result.Object{Ref: ref, Step: "litter", Outcome: result.ObjectDeleted})
		}
		large.Clusters = append(large.Clusters, member)
	}
	for i := range forcedObjects {
		large.Clusters[0].Decisions = append(large.Clusters[0].Decisions, result.Decision{
			Kind: "ConfigMap", Name: fmt.Sprint("held-", i), UID: uuid.NewUUID(), Action: result.ActionForced,
			Reason: strings.Repeat("why ", 300), LeftBehind: map[string]string{"id": fmt.Sprint("disk-", i)},
		})
	}
	large.Summarize()
	name := time.Now().UTC().Format("20060102T150405.000Z") + "-3.json"
	require.NoError(t, large.Save(f.hubReportPath(name)))
	f.hub.Patch(hubSweeps, hubSweep, fmt.Sprintf(`{"status": {"lastRun": {"number": 3, "report": %q}}}`, name), "status")
	assert.Contains(t, viewer.run("report", "sweep/tidy").exits(2).Stderr, "no report of run 3", "an older one does not pass for it")

	hub = f.startChartHub()
	hub.awaitMetric(orphansMetric, forcedObjects)
	hub.Kill()
	assert.Greater(t, len(f.hub.Keys(hubReports)), 3, "the large one has several parts")
	assert.Greater(t, len(f.hub.Keys(hubOrphans)), 1, "one record could not hold them")
	read, err := report.Read(strings.NewReader(viewer.run("report", "sweep/tidy", "-o", "json").exits(0).Stdout))
	require.NoError(t, err)
	assert.Equal(t, large.Digest(), read.Digest())
	assert.Len(t, viewer.orphanIDs(), forcedObjects)
	assert.Empty(t, f.hubRefusals())
}
