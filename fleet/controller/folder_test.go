package controller

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

func reportOf(members ...result.Cluster) *report.Report {
	return &report.Report{APIVersion: report.APIVersion, Kind: report.Kind, Mode: report.ModeRun, Runs: []report.Run{{ID: "run"}}, Clusters: members}
}

func TestHistoryKeepsTheNewestTheNeededAndTheUnrecorded(t *testing.T) {
	reports := folder(t.TempDir())
	name := func(i int64) string { return reportName(time.Unix(i, 0), i) }
	for _, file := range []string{report.JournalPath(name(1)), report.JournalPath(name(2)), name(3), name(4), name(5), name(9), name(10), name(11), "notes.json"} {
		require.NoError(t, reports.write(file, nil))
	}
	for _, i := range []int64{1, 2, 3, 4, 9, 10, 11} {
		require.NoError(t, reports.setRecordedOrphans(name(i), nil))
	}

	require.NoError(t, reports.prune(name(11), 2, sets.New(name(1), name(3))))

	left, err := reports.list()
	require.NoError(t, err)
	assert.Equal(t, []string{name(1), name(3), name(5), name(10), name(11)}, left)
	assert.FileExists(t, reports.path("notes.json"))
	assert.NoFileExists(t, reports.path(orphansFile(name(4))))
	assert.EqualValues(t, 11, runNumber(name(11)))
}

func TestANameFromAStatusStaysInTheFolder(t *testing.T) {
	assert.Equal(t, filepath.Join("reports", "b.json"), folder("reports").path("../other/b.json"))
}
