package e2e

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// startAsking starts a command on a terminal, and returns once it has asked its question.
func (f *fixture) startAsking(args ...string) *invocation {
	f.t.Helper()
	run := &invocation{t: f.t, reportPath: filepath.Join(f.t.TempDir(), "report.json")}
	run.process = f.cli.StartOnTerminal(append(args, "--report", run.reportPath)...)
	run.process.WaitForOutput("[y/N]")
	return run
}

func (i *invocation) answer(keys string) *invocation {
	i.t.Helper()
	i.process.Type(keys)
	return i.wait()
}

func TestWithoutYesOrATerminalNoRequestIsSent(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	plan, stuck := f.run(btpArgs("plan")...).exits(0), f.sweepBTP("--wait", "0s").exits(1)
	f.cli.Stdin = "yes\n"

	onMember, onHub := f.member.Mark(), f.hub.Mark()
	for _, args := range [][]string{btpArgs("run"), {"apply", plan.reportPath}, {"retry", stuck.reportPath, "--force"}} {
		run := f.run(args...).exits(2)
		assert.Contains(t, run.Stderr, "pass --yes")
		assert.NoFileExists(t, run.reportPath)
	}
	assert.Empty(t, f.member.AuditSince(onMember).Strings())
	assert.Empty(t, f.hub.AuditSince(onHub).Strings())

	f.run("retry", plan.reportPath).exits(0)
	assert.Empty(t, f.member.AuditSince(onMember).Writes().Strings(), "a retry of a plan only plans")
}

func TestRunOnATerminalChangesNothingWithoutAYes(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	const endOfInput, interrupt = "\x04", "\x03"
	for keys, code := range map[string]int{"n\n": 2, "\n": 2, "yes please\n": 2, endOfInput: 2, interrupt: 130} {
		assert.NoFileExists(t, f.startAsking(btpArgs("run")...).answer(keys).exits(code).reportPath)
	}
	assert.Empty(t, f.member.Audit().Writes().Strings())
}

func TestRunOnATerminalRemovesOnlyWhatItShowed(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.member.OperateBTP(0)

	run := f.startAsking(btpArgs("run")...)
	assert.Contains(t, run.process.Stdout(), "ServiceBinding")
	assert.Contains(t, run.process.Stdout(), "btp-cleanup on 1 member?")
	f.member.Create(sandbox.BTPInstance("shop", "latecomer"))
	assert.Equal(t, result.CauseUnplanned, run.answer("y\n").exits(1).cluster(f.member.Name).Reason)
	assert.True(t, f.member.Alive(sandbox.BTPInstances, "shop/latecomer"))

	assert.Equal(t, result.Deleted, f.startAsking(btpArgs("run")...).answer("YES\n").exits(0).cluster(f.member.Name).Outcome)
	assert.Empty(t, btpObjects(f.member))

	idle := f.cli.StartOnTerminal(btpArgs("run")...).Wait()
	assert.Zero(t, idle.Code, idle)
	assert.NotContains(t, idle.Stdout, "[y/N]", "there is nothing to ask about a clean fleet")
}

func TestApplyAndRetryAskOnATerminal(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	plan := f.run(btpArgs("plan")...).exits(0)
	f.startAsking("apply", plan.reportPath).answer("n\n").exits(2)
	assert.Empty(t, f.member.Audit().Writes().Strings())
	stuck := f.startAsking("apply", plan.reportPath, "--wait", "0s").answer("y\n").exits(1)

	force := []string{"retry", stuck.reportPath, "--force", "--wait", "0s"}
	assert.Contains(t, f.startAsking(force...).answer("n\n").exits(2).Stdout, "With --force")
	assert.Empty(t, f.member.Audit().Of("patch", "").Strings())
	f.startAsking(force...).answer("y\n").exits(0)
	assert.Empty(t, btpObjects(f.member))
}

func TestRetryOfNamedMembersShowsOnlyThoseBeforeItAsks(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.hub.Register("down", f.member.Unreachable(), btpTrial)
	stuck := f.run("run", "btp-cleanup", "--all", "--set", "active=true", "--yes", "--wait", "0s").exits(1)

	shown := f.startAsking("retry", stuck.reportPath, "--cluster", "down", "--force").answer("n\n").exits(2).Stdout
	assert.Contains(t, shown, "Showing 1 of 2 members")
	assert.NotContains(t, shown, f.member.Name)

	misspelt := f.cli.StartOnTerminal("retry", stuck.reportPath, "--cluster", "dwon").Wait()
	assert.Contains(t, misspelt.Stdout, `no member "dwon"`)
	assert.NotContains(t, misspelt.Stdout, "[y/N]")
}

func TestRetryWaitsForTheRunWhichASignalEndsWithItsReport(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	run := f.start(btpArgs("run", "--yes")...)
	f.member.WaitTerminating(sandbox.BTPBindings, "shop/db-binding")

	assert.Contains(t, f.run("retry", run.reportPath, "--yes").exits(2).Stderr, "still in progress")
	live := f.run("report", run.reportPath).exits(0)
	assert.Contains(t, live.Stderr, "still in progress")
	assert.NotRegexp(t, "retry|interrupted", live.Stdout)

	run.process.Signal(syscall.SIGTERM)
	require.Equal(t, result.Pending, run.wait().exits(130).cluster(f.member.Name).Outcome)
	f.member.OperateBTP(0)
	done := f.run("retry", run.reportPath, "--yes").exits(0)
	assert.Empty(t, btpObjects(f.member))
	assert.Contains(t, f.run("retry", done.reportPath, "--yes").exits(0).Stderr, "finished already")
}

func TestSecondSignalExitsAtOnceAndRetryPutsTheWebhookBack(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	const configurations = "validatingwebhookconfigurations"
	f.member.Create(sandbox.BTPInstance("shop", "db"))
	f.member.AddWebhook(sandbox.Webhook{Name: btpValidatingWebhook, Resource: sandbox.BTPInstances, Operations: "UPDATE,DELETE"})
	version := func() string { return f.member.Get(configurations, btpValidatingWebhook).GetResourceVersion() }
	before, original := version(), f.member.Get(configurations, btpValidatingWebhook).Object["webhooks"]
	// Once the bypass is in place no write is answered, so the undo that the first signal starts cannot end.
	link := f.interceptBTP(func(x *sandbox.Exchange) {
		if x.IsWrite() && version() != before {
			x.Hang()
		}
	})
	run := f.start(btpArgs("run", "--yes", "--force", "--wait", "0s")...)
	sandbox.Eventually(t, "the webhook is bypassed", func() bool { return version() != before })

	run.process.Signal(syscall.SIGINT)
	run.process.WaitForOutput("A second signal")
	run.process.Signal(syscall.SIGINT)
	assert.NoFileExists(t, run.wait().exits(130).reportPath)

	link.SetHook(nil)
	f.run("retry", run.reportPath, "--yes", "--wait", "0s").exits(1)
	assert.Equal(t, original, f.member.Get(configurations, btpValidatingWebhook).Object["webhooks"])
}
