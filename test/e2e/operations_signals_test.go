package e2e

import (
	"os"
	ossignal "os/signal"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// startUntilBypass starts a forced run, and returns once it has bypassed the first member's dead webhook and hangs in
// the write that the bypass was for. From then on, later sees the member's requests.
func (f *fixture) startUntilBypass(later sandbox.Hook) *invocation {
	f.t.Helper()
	f.member.AddWebhook(sandbox.Webhook{Name: "leftover-operator", Resource: "configmaps", Operations: "UPDATE"})
	link, bypassed := f.member.Link(nil), make(chan struct{})
	hang := sync.OnceFunc(func() { close(bypassed) })
	link.SetHook(func(x *sandbox.Exchange) {
		switch {
		case x.Is("patch", "configmaps") && f.leftoverWebhookIsBypassed():
			hang()
			x.Hang()
		case isClosed(bypassed):
			later(x)
		}
	})
	f.hub.Register("member-1", link.Access)
	run := f.start("run", f.leftoverPolicy(), "--all", "--yes", "--force", "--wait", "0s", "--max-open", "1")
	sandbox.Eventually(f.t, "the webhook is bypassed", func() bool { return isClosed(bypassed) || !run.process.Running() })
	require.True(f.t, isClosed(bypassed), run.process.Stdout()+run.process.Stderr())
	return run
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (f *fixture) leftoverWebhookIsBypassed() bool {
	config, err := f.member.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(f.t.Context(), "leftover-operator", metav1.GetOptions{})
	return assert.NoError(f.t, err) && len(config.Webhooks[0].MatchConditions) > 0
}

func TestFirstSignalStartsNothingNewUndoesBypassesAndWritesTheReport(t *testing.T) {
	t.Parallel()
	// Under nohup, a child would inherit that SIGHUP is ignored. It does not inherit a handler.
	hangups := make(chan os.Signal, 1)
	ossignal.Notify(hangups, syscall.SIGHUP)
	t.Cleanup(func() { ossignal.Stop(hangups) })
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			f := newHeldFixture(t, 2)
			run := f.startUntilBypass(func(*sandbox.Exchange) {})

			run.process.Signal(signal)
			if signal == syscall.SIGHUP { // The shell and the kernel each send one.
				run.process.WaitForOutput("Stopping")
				run.process.Signal(signal)
			}

			assert.Equal(t, result.CauseInterrupted, run.wait().exits(130).report().LastRun().Stopped)
			assert.Equal(t, map[string]string{"member-1": "pending: interrupted", "member-2": "pending: interrupted"}, run.verdicts())
			assert.False(t, f.leftoverWebhookIsBypassed())
			assert.Empty(t, f.members[1].Audit())
			assert.NoFileExists(t, run.reportPath+".journal")
		})
	}
}

func TestSecondSignalExitsAtOnceAndRetryUndoesTheBypass(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 1)
	undoing := make(chan struct{})
	undo := sync.OnceFunc(func() { close(undoing) })
	run := f.startUntilBypass(func(x *sandbox.Exchange) {
		if x.Is("patch", "validatingwebhookconfigurations") {
			undo()
			x.Hang()
		}
	})
	run.process.Signal(syscall.SIGINT)
	sandbox.Eventually(t, "the undo hangs", func() bool { return isClosed(undoing) })

	run.process.Signal(syscall.SIGINT)

	run.wait().exits(130)
	assert.NoFileExists(t, run.reportPath, "it did not wait for the report")
	require.True(t, f.leftoverWebhookIsBypassed())

	f.hub.Register("member-1", f.member.Access)
	retried := f.run("retry", run.reportPath, "--yes", "--wait", "0s").exits(1)
	assert.False(t, f.leftoverWebhookIsBypassed())
	assert.Equal(t, result.Stuck, retried.cluster("member-1").Outcome, "force is not inherited")
}
