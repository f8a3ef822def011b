package render_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func lastCommand(text string) string {
	lines := linesOf(text)
	_, command, _ := strings.Cut(lines[len(lines)-1], ":")
	return strings.TrimSpace(command)
}

func TestSummaryFitsOneScreen(t *testing.T) {
	distinct := largeFleet(report.ModePlan, 300, 1)
	for i := range distinct.Clusters {
		c := &distinct.Clusters[i]
		c.Reason, c.Notes, c.Objects[0].Kind = result.Cause(c.Name), []string{strings.Repeat("名 ", i)}, fmt.Sprint("Kind", i)
	}
	reports := []*report.Report{smallRun(), smallPlan(), strippingPlan(), trialPlan(30), distinct, largeFleet(report.ModeRun, 500, 8), largeFleet(report.ModePlan, 500, 8)}
	checkSeeded(t, func(t *rapid.T) {
		r := reports[rapid.IntRange(0, len(reports)-1).Draw(t, "report")]
		o := render.Options{Width: rapid.IntRange(60, 200).Draw(t, "width"), Height: rapid.IntRange(24, 60).Draw(t, "height"), ReportPath: "r.json"}
		plain := summary(t, r, o)
		require.Less(t, len(linesOf(ansi.Hardwrap(plain, o.Width, true))), o.Height, plain)
		o.Color = true
		require.Equal(t, plain, ansi.Strip(summary(t, r, o)), "color changes nothing else")
	})
}

func TestSummaryWrapsAllButCommandsOnANarrowTerminal(t *testing.T) {
	for width := 20; width < 70; width++ {
		for _, line := range linesOf(summary(t, smallPlan(), render.Options{Width: width})) {
			require.LessOrEqual(t, ansi.StringWidth(digest.ReplaceAllString(line, "")), width, line)
		}
	}
}

func TestSummaryEndsWithTheNextCommand(t *testing.T) {
	o := render.Options{ReportPath: "r.json"}

	t.Run("a plan is applied by its digest", func(t *testing.T) {
		plan := smallPlan()
		assert.Equal(t, "fleetsweep apply r.json --digest "+plan.Digest(), lastCommand(summary(t, plan, o)))
		filtered := write(t, plan, render.Options{ReportPath: "r.json", Outcomes: []result.Outcome{result.Clean}})
		assert.Contains(t, lastCommand(filtered), plan.Digest(), "a filter does not change what apply checks")
	})
	t.Run("a plan with nothing to do is not applied", func(t *testing.T) {
		assert.NotContains(t, summary(t, newReport(report.ModePlan, member("a", result.Clean, 0, 1)), o), "Next")
		assert.Equal(t, "fleetsweep retry r.json", lastCommand(summary(t, newReport(report.ModePlan, member("a", result.Failed, 0, 1)), o)))
	})
	t.Run("a plan that lacks members can be completed first", func(t *testing.T) {
		planned := member("a", result.Planned, 0, 1)
		assert.NotContains(t, summary(t, newReport(report.ModePlan, planned), o), "retry")
		assert.Contains(t, summary(t, newReport(report.ModePlan, planned, member("b", result.Failed, 0, 1)), o), "Plan rest: fleetsweep retry r.json\n")
	})
	t.Run("force is offered, but is not the default", func(t *testing.T) {
		out := summary(t, smallRun(), o)
		assert.Contains(t, out, "fleetsweep retry r.json --cluster trial-3 --force\n")
		assert.Equal(t, "fleetsweep retry r.json", lastCommand(out))
	})
	t.Run("each brake is kept as it was last given", func(t *testing.T) {
		r := smallRun()
		r.LastRun().Brakes = report.Brakes{MaxFailures: "5%"}
		r.Runs = append([]report.Run{{Brakes: report.Brakes{MaxObjects: 7, MaxFailures: "1"}}}, r.Runs...)
		assert.Equal(t, "fleetsweep retry r.json --max-objects 7 --max-failures 5%", lastCommand(summary(t, r, o)))
	})
	t.Run("force names no member that --cluster would take for others", func(t *testing.T) {
		r := smallRun()
		r.Clusters[2].Name = "a,b"
		assert.NotContains(t, summary(t, r, o), "To force")
	})
	t.Run("force is not offered where it would not help", func(t *testing.T) {
		forbidden, earlier := smallRun(), smallRun()
		forbidden.Clusters[2].Decisions[0].Forceable = false
		earlier.Clusters[2].Decisions[0].Run = "run-0"
		assert.NotContains(t, summary(t, forbidden, o), "To force")
		assert.NotContains(t, summary(t, earlier, o), "To force")
	})
	t.Run("a member that was not approved is planned first", func(t *testing.T) {
		r := newReport(report.ModeRun, because(member("a", result.Blocked, 0, 1), result.CauseNotApproved, ""))
		assert.Equal(t, "fleetsweep retry r.json --dry-run", lastCommand(summary(t, r, o)))
	})
	t.Run("a finished run needs no retry", func(t *testing.T) {
		assert.NotContains(t, summary(t, newReport(report.ModeRun, member("a", result.Deleted, 0, 1)), o), "retry")
	})
	t.Run("an unsaved report has no command", func(t *testing.T) {
		assert.NotContains(t, summary(t, smallPlan(), render.Options{}), "fleetsweep apply")
	})
	t.Run("a plugin names itself", func(t *testing.T) {
		assert.Equal(t, "kubectl fleetsweep retry ./-r", lastCommand(summary(t, smallRun(), render.Options{ReportPath: "-r", Program: "kubectl fleetsweep"})))
	})
}

func TestAShellReadsTheNextCommandBackExactly(t *testing.T) {
	bash := sandbox.Need(t, "bash")
	for _, path := range []string{"my reports/a.json", "it's.json", "$HOME `a` *.json", "~/a;b", "a\nb\x1b'\\1\u202e"} {
		command := lastCommand(summary(t, smallRun(), render.Options{ReportPath: path, Program: "printf '%s|'"}))
		out, err := exec.CommandContext(t.Context(), bash, "-c", command).Output()
		require.NoError(t, err)
		assert.Equal(t, "retry|"+path+"|", string(out))
	}
}

func TestSummaryWarnsOfWhatWasNotSeenThrough(t *testing.T) {
	r := smallRun()
	r.LastRun().Finished = time.Time{}
	r.Clusters[2].Decisions = []result.Decision{{Action: result.ActionBypassed, Bypass: &result.Bypass{Webhook: "guard"}}}
	out := summary(t, r, render.Options{})
	assert.Contains(t, out, "killed, or is still under way")
	assert.Contains(t, out, "a webhook may still be bypassed on trial-3")
}

func TestSummarySaysThatNoMemberWasSelected(t *testing.T) {
	assert.Contains(t, summary(t, newReport(report.ModeRun), render.Options{}), "no member was selected")
}
