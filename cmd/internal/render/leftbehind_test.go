package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

func leftBehind(t *testing.T, r *report.Report) []map[string]string {
	t.Helper()
	return records(t, r, render.Options{LeftBehind: true})
}

// records returns the rows of the CSV, by the names of its columns.
func records(t *testing.T, r *report.Report, o render.Options) (rows []map[string]string) {
	t.Helper()
	o.Format = render.FormatCSV
	records := readCSV(t, write(t, r, o))
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			require.NotContains(t, row, name)
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestAnObjectForcedSeveralTimesIsLeftBehindOnce(t *testing.T) {
	c := member("a", result.Forced, 0, 1)
	first := decision(held("db", result.ObjectForced), result.ActionForced, "")
	second, withheld, doubtful := first, first, decision(held("other", result.ObjectForced), result.ActionForced, "")
	second.Confirmed, second.Finalizers, second.LeftBehind = false, []string{"example.com/b"}, map[string]string{"name": "outside"}
	withheld.Action, doubtful.Confirmed = result.ActionWithheld, false
	c.Decisions = []result.Decision{withheld, first, doubtful, second}

	rows := leftBehind(t, newReport(report.ModeRun, c))
	require.Len(t, rows, 2)
	assert.Subset(t, rows[0], map[string]string{
		"name": "db", "confirmed": "true", "instanceID": "btp-db", "leftBehind.name": "outside",
		"finalizers": "example.com/b " + btpFinalizer, "label:kyma-project.io/global-account-id": "ga-a",
	})
	assert.Subset(t, rows[1], map[string]string{"name": "other", "confirmed": "false"})
	assert.Len(t, first.LeftBehind, 3, "the report is not changed")
}

func TestAReleasedObjectIsLeftBehindOnlyIfItWasDeleted(t *testing.T) {
	c := member("a", result.Deleted, 0, 1, object("Bucket", "gone", result.ObjectDeleted), object("Secret", "stays", result.ObjectReleased))
	for _, o := range c.Objects {
		c.Decisions = append(c.Decisions, result.Decision{Ref: o.Ref, Action: result.ActionReleased, Confirmed: true, Finalizers: []string{"a/b"}})
	}
	rows := leftBehind(t, newReport(report.ModeRun, c))
	require.Len(t, rows, 1)
	assert.Subset(t, rows[0], map[string]string{"name": "gone", "status": "released", "confirmed": "true", "finalizers": "a/b"})
}

func TestMembersThatCouldNotBeCheckedAreUnknown(t *testing.T) {
	var members []result.Cluster
	for _, outcome := range result.Outcomes() {
		members = append(members, member(string(outcome), outcome, 0, 1))
	}
	members = append(members, member("guarded", result.Blocked, 0, 1, held("db", result.ObjectBlocked)))
	var unknown []string
	for _, row := range leftBehind(t, newReport(report.ModeRun, members...)) {
		assert.Equal(t, "unknown", row["status"])
		unknown = append(unknown, row["member"])
	}
	assert.ElementsMatch(t, []string{"failed", "blocked", "unreachable", "pending"}, unknown)
}

func TestAnEmptyLeftBehindListSaysSo(t *testing.T) {
	r := newReport(report.ModeRun, member("a", result.Deleted, 0, 1))
	assert.Empty(t, leftBehind(t, r))
	assert.Equal(t, "Nothing is known to be left behind.\n", write(t, r, render.Options{LeftBehind: true}))
	assert.Contains(t, write(t, r, render.Options{LeftBehind: true, Format: render.FormatYAML}), "items: []\n")
}

func TestAnObjectThatWentUnseenIsUnknownWithItsIDs(t *testing.T) {
	c := member("a", result.Deleted, 0, 1, held("db", result.ObjectDeleted))
	c.Decisions = []result.Decision{decision(c.Objects[0], result.ActionUnseen, "it went between two runs")}
	r := newReport(report.ModeRun, c)
	rows := leftBehind(t, r)
	require.Len(t, rows, 1)
	assert.Subset(t, rows[0], map[string]string{"name": "db", "status": "unknown", "instanceID": "btp-db"})
	requireInOrder(t, summary(t, r, render.Options{ReportPath: "r.json"}), "1 object went unseen", "Left behind: ")
}
