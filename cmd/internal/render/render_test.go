package render_test

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

func TestJSONIsTheReportItself(t *testing.T) {
	var want bytes.Buffer
	require.NoError(t, smallRun().Encode(&want))
	assert.Equal(t, want.String(), write(t, smallRun(), render.Options{Format: render.FormatJSON}))
}

func TestFiltersIntersectInEveryFormat(t *testing.T) {
	r := smallRun()
	o := render.Options{Outcomes: []result.Outcome{result.Stuck, result.Forced}, Clusters: []string{"trial-1", "trial-3"}}
	for _, name := range render.Formats() {
		o.Format = render.Format(name)
		out := write(t, r, o)
		assert.Contains(t, out, "trial-3", name)
		assert.NotRegexp(t, "trial-[1245]", out, name)
	}
	o.Format = render.FormatJSON
	var filtered report.Report
	require.NoError(t, json.Unmarshal([]byte(write(t, r, o)), &filtered))
	assert.Equal(t, report.Summary{result.Stuck: 1}, filtered.Summary)
	assert.Equal(t, smallRun(), r, "the report is not changed")
}

func TestAFilterThatLeavesNoMemberStillRenders(t *testing.T) {
	for _, name := range render.Formats() {
		assert.NotContains(t, write(t, smallRun(), render.Options{Format: render.Format(name), Outcomes: []result.Outcome{result.Failed}}), "trial-", name)
	}
	assert.Contains(t, write(t, smallRun(), render.Options{Outcomes: []result.Outcome{result.Failed}}), "Showing 0 of 5 members.")
}

func TestBadOptionsAreRefusedBeforeAnyOutput(t *testing.T) {
	for want, o := range map[string]render.Options{
		`no member "trial-9"`:   {Clusters: []string{"trial-1", "trial-9"}},
		"use one of table, wid": {Format: "xml"},
		"--objects cannot be":   {Format: render.FormatHTML, Objects: true},
		"such as csv":           {Format: render.FormatJUnit, LeftBehind: true},
	} {
		var out bytes.Buffer
		assert.ErrorContains(t, render.Write(&out, smallRun(), o), want)
		assert.Empty(t, out.String())
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	reader, broken := io.Pipe()
	require.NoError(t, reader.Close())
	for _, name := range render.Formats() {
		assert.ErrorIs(t, render.Write(broken, smallRun(), render.Options{Format: render.Format(name)}), io.ErrClosedPipe, name)
	}
	assert.ErrorIs(t, render.Summary(broken, smallRun(), render.Options{}), io.ErrClosedPipe)
}

func TestTable(t *testing.T) {
	for format, want := range map[render.Format]string{
		render.FormatTable:    "NAME  AGE  LABELS\n名前  -    a|b\n=1    2d\n",
		render.FormatCSV:      "NAME,AGE,LABELS\n名前,,a|b\n'=1,2d,\n",
		render.FormatMarkdown: "| NAME | AGE | LABELS |\n|---|---|---|\n| 名前 |  | a\\|b |\n| =1 | 2d |  |\n",
	} {
		var out strings.Builder
		rows := [][]string{{"名前", "", "a|b"}, {"=1", "2d", ""}}
		require.NoError(t, render.Table(&out, []string{"NAME", "AGE", "LABELS"}, rows, render.Options{Format: format}))
		assert.Equal(t, want, out.String())
	}
	assert.ErrorContains(t, render.Table(io.Discard, nil, nil, render.Options{Format: render.FormatHTML}), "use table, wide, csv or markdown")
}

func TestTablePutsColumnsThatDoNotFitBelowTheirRow(t *testing.T) {
	header := []string{"NAME", "STATUS", "ID", "EXPIRES IN", "NOTES"}
	rows := [][]string{{"a", "ok", "0123456789-0123456789", "3d", ""}, {"b", "failed", "", "", "it is down"}}
	for width, want := range map[int]string{
		30: "NAME  STATUS\na     ok\n    id: 0123456789-0123456789\n    expires in: 3d\nb     failed\n    it is down\n",
		47: "NAME  STATUS  ID                     EXPIRES IN\na     ok      0123456789-0123456789  3d\n" +
			"b     failed  -                      -\n    it is down\n",
	} {
		var out strings.Builder
		require.NoError(t, render.Table(&out, header, rows, render.Options{Width: width}))
		assert.Equal(t, want, out.String())
	}
}
