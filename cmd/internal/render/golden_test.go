package render_test

import (
	"regexp"
	"testing"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// A digest changes with every field that a report gains.
var digest = regexp.MustCompile(`sha256:[0-9a-f]{64}`)

func TestOutputMatchesGoldenFiles(t *testing.T) {
	for name, o := range map[string]render.Options{
		"table":             {Width: 100},
		"table-narrow":      {Width: 50},
		"table-color":       {Color: true},
		"member":            {Width: 120, Clusters: []string{"trial-2"}},
		"wide":              {Format: render.FormatWide, Width: 100},
		"yaml":              {Format: render.FormatYAML, Clusters: []string{"trial-2"}},
		"csv":               {Format: render.FormatCSV},
		"markdown":          {Format: render.FormatMarkdown},
		"junit":             {Format: render.FormatJUnit},
		"objects":           {Objects: true, Width: 120},
		"objects-csv":       {Objects: true, Format: render.FormatCSV},
		"left-behind-table": {LeftBehind: true, Width: 100},
		"left-behind-csv":   {LeftBehind: true, Format: render.FormatCSV},
		"left-behind-json":  {LeftBehind: true, Format: render.FormatJSON},
	} {
		t.Run(name, func(t *testing.T) {
			o.ReportPath = "run.json"
			requireGolden(t, name, write(t, smallRun(), o))
		})
	}
	for _, format := range []render.Format{render.FormatTable, render.FormatMarkdown} {
		t.Run("plan-"+string(format), func(t *testing.T) {
			got := write(t, trialPlan(6), render.Options{Format: format, ReportPath: "plan.json"})
			requireGolden(t, "plan-"+string(format), digest.ReplaceAllString(got, "DIGEST"))
		})
	}
	t.Run("left-behind-plan", func(t *testing.T) {
		requireGolden(t, "left-behind-plan", write(t, smallPlan(), render.Options{LeftBehind: true}))
	})
}

func TestSummaryMatchesGoldenFiles(t *testing.T) {
	forcedPlan := smallPlan()
	forcedPlan.LastRun().Force = true
	for name, c := range map[string]struct {
		report        *report.Report
		width, height int
	}{
		"run":         {smallRun(), 80, 24},
		"run-narrow":  {smallRun(), 40, 24},
		"run-large":   {largeFleet(report.ModeRun, 5000, 8), 80, 24},
		"plan":        {smallPlan(), 80, 24},
		"plan-forced": {forcedPlan, 100, 40},
		"plan-large":  {largeFleet(report.ModePlan, 5000, 8), 80, 24},
	} {
		t.Run(name, func(t *testing.T) {
			got := summary(t, c.report, render.Options{Width: c.width, Height: c.height, ReportPath: "r.json"})
			requireGolden(t, "summary-"+name, digest.ReplaceAllString(got, "DIGEST"))
		})
	}
}
