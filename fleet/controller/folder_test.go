package controller

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

func reportOf(members ...result.Cluster) *report.Report {
	return &report.Report{APIVersion: report.APIVersion, Kind: report.Kind, Mode: report.ModeRun, Runs: []report.Run{{ID: "run"}}, Clusters: members}
}

func TestHistoryKeepsTheNewestAndAnyUnfinishedUndo(t *testing.T) {
	reports := folder(t.TempDir())
	bypassed := func(restored bool) *report.Report {
		return reportOf(result.Cluster{Name: "a", Outcome: result.Stuck, Decisions: []result.Decision{{Bypass: &result.Bypass{Restored: restored}}}})
	}
	name := func(i int64) string { return reportName(time.Unix(i, 0), i) }
	killed := func(i int64, r *report.Report) {
		journal, err := report.Begin(reports.path(name(i)), r)
		require.NoError(t, err)
		text, err := os.ReadFile(report.JournalPath(reports.path(name(i))))
		require.NoError(t, err)
		require.NoError(t, journal.Finish(r))
		require.NoError(t, os.Remove(reports.path(name(i))))
		require.NoError(t, os.WriteFile(report.JournalPath(reports.path(name(i))), text, 0o600))
	}
	killed(1, bypassed(false))
	killed(2, bypassed(true))
	for i, r := range map[int64]*report.Report{3: bypassed(false), 4: bypassed(true), 9: reportOf(), 10: reportOf(), 11: reportOf()} {
		require.NoError(t, r.Save(reports.path(name(i))))
	}
	for _, file := range []string{name(5), "notes.json"} {
		require.NoError(t, os.WriteFile(reports.path(file), []byte("{"), 0o600))
	}

	assert.ErrorContains(t, reports.settle(name(11), 2), "cannot be read")

	entries, err := os.ReadDir(string(reports))
	require.NoError(t, err)
	var left []string
	for _, entry := range entries {
		left = append(left, entry.Name())
	}
	assert.Equal(t, []string{name(1) + ".journal", name(3), name(5), name(10), name(11), latestLink, "notes.json"}, left)
	target, err := os.Readlink(reports.path(latestLink))
	require.NoError(t, err)
	assert.Equal(t, name(11), target)
}

func TestANameFromAStatusStaysInTheFolder(t *testing.T) {
	assert.Equal(t, filepath.Join("reports", "b.json"), folder("reports").path("../other/b.json"))
}
