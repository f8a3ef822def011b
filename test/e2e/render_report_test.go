package e2e

import (
	"encoding/csv"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// suggestedArguments returns the arguments of the command that a summary gives after a label.
func suggestedArguments(t *testing.T, summary, label string) []string {
	t.Helper()
	_, rest, found := strings.Cut(summary, "\n"+label+":")
	require.True(t, found, "no %s in:\n%s", label, summary)
	command, _, _ := strings.Cut(rest, "\n")
	return strings.Fields(command)[1:]
}

func TestTheSuggestedCommandsLeadFromAPlanToTheOrphans(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "kyma-project.io/broker-plan-name=trial", "kyma-project.io/global-account-id=acme")
	f.member.InstallBTP()
	f.member.Create(sandbox.BTPDeleteFailed(sandbox.BTPInstance("shop", "db"), "<b>refused</b> \x1b[2J\u202e"))
	f.hub.Register("offline", f.member.Unreachable(), "kyma-project.io/broker-plan-name=trial")

	plan := f.run("plan", "btp-cleanup", "--all", "--set", "active=true").exits(1)
	assert.Contains(t, plan.Stdout, "1 ServiceInstance on member-1: shop/db")
	stuck := f.run(append(suggestedArguments(t, plan.Stdout, "Next"), "--wait", "0s", "--yes")...).exits(1)
	assert.Contains(t, stuck.Stdout, `<b>refused</b> \x1b[2J\u202e`)
	assert.True(t, f.member.Terminating(sandbox.BTPInstances, "shop/db"))

	for _, format := range outputFormats {
		shown := f.run("report", stuck.reportPath, "-o", format).exits(0).Stdout
		assert.Contains(t, shown, "refused", format)
		assert.False(t, strings.ContainsAny(shown+stuck.Stderr, "\x1b\u202e"), format)
	}
	saved, err := os.ReadFile(stuck.reportPath)
	require.NoError(t, err)
	assert.Equal(t, string(saved), f.run("report", stuck.reportPath, "-o", "json").exits(0).Stdout)

	forced := f.run(append(suggestedArguments(t, stuck.Stdout, "To force"), "--yes")...).exits(0)
	assert.True(t, f.member.Gone(sandbox.BTPInstances, "shop/db"))
	assert.NotContains(t, forced.Stdout, "To force")

	list := f.run(suggestedArguments(t, forced.Stdout, "Left behind")...).exits(0).Stdout
	rows, err := csv.NewReader(strings.NewReader(list)).ReadAll()
	require.NoError(t, err)
	require.Len(t, rows, 3, list)
	assert.Subset(t, rows[0], []string{"instanceID", "label:kyma-project.io/global-account-id"})
	assert.Subset(t, rows[1], []string{"member-1", "forced", "true", "ServiceInstance", "acme", forced.cluster("member-1").Decisions[1].LeftBehind["instanceID"]})
	assert.Equal(t, []string{"offline", "unknown"}, rows[2][:2])
}

func TestTheSuggestedCommandsLeadPastWhatAPlanDidNotApprove(t *testing.T) {
	t.Parallel()
	const trial = "kyma-project.io/broker-plan-name=trial"
	f := newFixture(t, 1, trial)
	f.member.InstallBTP()
	f.member.OperateBTP(0)
	follow := func(run *invocation) {
		t.Helper()
		for left := 5; strings.Contains(run.Stdout, "\nNext:"); left-- {
			require.Positive(t, left, "the commands go round in a circle: %s", run.Result)
			args := suggestedArguments(t, run.Stdout, "Next")
			if args[0] == "apply" {
				args = append(args, "--yes")
			}
			run = f.run(args...)
		}
		run.exits(0)
		require.Empty(t, f.member.Keys(sandbox.BTPInstances))
	}

	f.member.Create(sandbox.BTPInstance("shop", "planned"))
	plan := f.run("plan", "btp-cleanup", "--cluster", "member-1").exits(0)
	f.member.Create(sandbox.BTPInstance("shop", "unplanned"))
	follow(plan)

	f.member.Create(sandbox.BTPInstance("shop", "unseen"))
	f.hub.Register("member-1", f.member.Unreachable(), trial)
	plan = f.run("plan", "btp-cleanup", "--cluster", "member-1").exits(1)
	f.hub.Register("member-1", f.member.Access, trial)
	follow(plan)
}

func TestATerminalShowsWhatTheRunWaitsFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "kyma-project.io/broker-plan-name=trial")
	f.member.InstallBTP()
	f.member.Create(sandbox.BTPInstance("shop", "db"))
	f.cli.Env = append(f.cli.Env, "TERM=xterm", "NO_COLOR=1")

	process := f.cli.StartOnTerminal("run", "btp-cleanup", "--cluster", "member-1", "--yes")
	process.WaitForOutput("1 waiting, 1 object left")
	process.WaitForOutput("waiting for ServiceInstance shop/db")
	f.member.OperateBTP(0)
	ended := process.Wait()
	require.Zero(t, ended.Code, "%s", ended)
	_, afterLastFrame, _ := strings.Cut(ended.Stdout[strings.LastIndex(ended.Stdout, "\x1b[J"):], "J")
	assert.Contains(t, afterLastFrame, "btp-cleanup: 1 member finished")
	assert.NotRegexp(t, "\x1b\\[[0-9;]*m", ended.Stdout)
}

func TestAnApproverSeesWhyEachMemberWasChosen(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial, "kyma-project.io/global-account-id=acme", "fleetsweep.io/expires=2020-01-31")
	f.member.InstallBTP()
	f.member.Create(sandbox.BTPInstance("shop", "db"))
	plan := f.run("plan", "btp-cleanup", "-l", btpTrial, "--reason", "CHG-7").exits(0)
	shown := func(args ...string) string {
		return f.run(append([]string{"report", plan.reportPath}, args...)...).exits(0).Stdout
	}

	ticket := shown("-o", "markdown")
	for _, asked := range []string{"plans=trial", "-l " + btpTrial, "reason: CHG-7", "**Digest:** `" + plan.report().Digest() + "`"} {
		assert.Contains(t, ticket, asked)
	}
	assert.Regexp(t, `\| member-1 \| planned \| 1 \| 1 \| \d+[ms]\S* \| \S+ ago \| acme \|`, ticket)
	assert.Equal(t, "member-1\n", shown("-o", "name"))
	assert.Contains(t, shown("--objects", "-o", "csv"), "member-1,planned,delete,services.cloud.sap.com,ServiceInstance,shop,db,")
	f.run("report", plan.reportPath, "--objects", "--left-behind").exits(2)
}
