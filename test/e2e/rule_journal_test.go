package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestJournalHasADecisionBeforeItsPatchIsSent(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld, "spec: {bucket: b-1}")

	killed := s.sweepHooked(func(x *sandbox.Exchange, run ruleRun) {
		if x.Is("patch", ruleWidgets) {
			journal, _ := os.ReadFile(report.JournalPath(run.reportPath))
			assert.Contains(t, string(journal), `"bucket":"b-1"`)
			x.ForwardThen(func(int) { run.process.Kill() })
		}
	}, ruleForceWidgets, "--force", "--wait", "0s")
	require.True(t, s.member.Gone(ruleWidgets, "a"), "the journal is all that is left of it")

	assert.Contains(t, s.run("report", killed.reportPath, "--left-behind").Stdout, "b-1")
	forced := s.retry(killed).ends(result.Forced).decision(result.ActionForced)
	assert.Equal(t, map[string]string{"bucket": "b-1"}, forced.LeftBehind)
	assert.False(t, forced.Confirmed, "no answer was seen")
}

func TestJournalKeepsADecisionWhoseAnswerWasLost(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld, "spec: {bucket: b-1}")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("patch", ruleWidgets) && s.member.Exists(ruleWidgets, "a") {
			x.LoseResponse()
		}
	})

	run := s.sweep(ruleForceWidgets, "--force", "--wait", "0s").ends(result.Forced)

	assert.Equal(t, map[string]string{"bucket": "b-1"}, run.decision(result.ActionForced).LeftBehind)
}

func TestJournalThatCannotBeOpenedMeansNoWrite(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")

	run := s.sweep(ruleDeleteWidgets, "--report", filepath.Join(s.cli.WriteFile("a-file", ""), "report.json")).exits(2)

	assert.Contains(t, run.Stderr, "a-file")
	assert.Empty(t, s.writes())
}

func TestJournalThatFillsItsDiskMeansNoFurtherWrite(t *testing.T) {
	t.Parallel()
	prlimit := sandbox.Need(t, "prlimit")
	for name, operations := range map[string]string{"force": "CREATE", "bypass": "DELETE"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.add("Widget", "default/a", ruleHeld)
			s.member.AddWebhook(sandbox.Webhook{Name: "widget-operator", Resource: ruleWidgets, Operations: operations})

			full := s.sweepHooked(func(x *sandbox.Exchange, run ruleRun) {
				if info, err := os.Stat(report.JournalPath(run.reportPath)); err == nil && x.Is("delete", ruleWidgets) {
					// That leaves room for a short line, but not for a decision.
					limit := fmt.Sprint("--fsize=", info.Size()+64)
					assert.NoError(t, exec.Command(prlimit, "--pid", strconv.Itoa(run.process.PID()), limit).Run())
				}
			}, ruleForceWidgets, "--force", "--wait", "0s")

			full.exits(1)
			assert.Contains(t, full.Stdout+full.Stderr, "journal")
			assert.Equal(t, []string{"delete widgets default/a"}, s.writes())
			s.retry(full, "--force", "--wait", "0s").ends(result.Forced)
		})
	}
}
