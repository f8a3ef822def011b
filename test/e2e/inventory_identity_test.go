package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestMemberWhoseIDCannotBeReadIsNotWrittenTo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	f.hub.Register("member-1", f.member.Link(func(x *sandbox.Exchange) {
		if x.Is("get", "namespaces") && x.Name == "kube-system" {
			x.Fail(http.StatusForbidden)
		}
	}).Access)

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes").exits(1)

	assert.Equal(t, map[string]string{"member-1": "failed: cluster-id-unreadable"}, run.verdicts())
	assert.Empty(t, f.writtenTo())
}

func TestRetryStopsAtAMemberThatHasBecomeAnotherCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(heldLeftover("a"))
	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s").exits(1)
	other := f.member.Endpoints(1, 0)[0]
	f.hub.Register("member-1", other.Access)

	// The first retry must not take the new ID for the recorded one.
	for range 2 {
		run = f.run("retry", run.reportPath, "--yes", "--force", "--wait", "0s").exits(1)
		assert.Equal(t, result.CauseWrongCluster, run.cluster("member-1").Reason)
	}
	assert.Zero(t, other.Stats().Writes)
}

func TestApplyAndRetryStopAtAnotherHub(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(heldLeftover("a"))
	plan := f.run("plan", f.leftoverPolicy(), "--all").exits(0)
	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s").exits(1)
	f.useHub(f.hub.Endpoints(1, 0)[0].Access)
	mark := f.member.Mark()

	assert.Contains(t, f.run("apply", plan.reportPath, "--yes").exits(2).Stderr, f.hub.ID())
	assert.Contains(t, f.run("retry", run.reportPath, "--yes").exits(2).Stderr, f.hub.ID())
	assert.Empty(t, f.member.AuditSince(mark))
}

func TestMemberThatIsTheHubIsSkippedUnlessIncluded(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 0)
	f.hub.Create(leftover("a"))
	f.hub.Register("by-another-address", f.hub.Link(nil).Access)

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--allow-empty").exits(0)
	assert.Equal(t, map[string]string{"by-another-address": "skipped: hub"}, run.verdicts())
	assert.Empty(t, f.hub.Audit().Writes())

	f.run("run", f.leftoverPolicy(), "--all", "--yes", "--include-hub").exits(0)
	assert.Empty(t, leftoversOn(f.hub))
}

func TestMembersThatAreOneClusterTakeTurns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(heldLeftover("a"))
	twin, first := f.member.Link(nil), f.member.Link(nil)
	f.hub.Register("member-1", first.Access)
	f.hub.Register("twin", twin.Access)

	run := f.start("run", f.leftoverPolicy(), "--all", "--yes")
	f.member.WaitTerminating("configmaps", "default/a")
	sandbox.Eventually(t, "both have started", func() bool { return first.Stats().Requests > 0 && twin.Stats().Requests > 0 })
	f.member.Operate(leftoverOperator)

	// Side by side, both would have seen the object.
	summary := run.wait().exits(0).report().Summary
	assert.EqualValues(t, map[result.Outcome]int{result.Deleted: 1, result.Clean: 1}, summary)
	assert.Len(t, f.member.Audit().Writes(), 1)
}

func TestLabelsAndCredentialsAreReadWhenAMembersTurnStarts(t *testing.T) {
	t.Parallel()
	const dev, trial = "env=dev", kymaPlan + "=trial"
	f := newFixture(t, 1, dev, trial)
	untouched := f.member.Endpoints(1, 0)[0]
	for _, name := range []string{"relabelled", "upgraded", "protected", "unlisted", "removed"} {
		f.hub.Register(name, untouched.Access, dev, trial)
	}
	f.hub.Register("member-1", f.member.Unreachable(), dev, trial)
	f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") {
			x.ForwardThen(func(int) {
				f.hub.Register("member-1", f.member.Access, dev, trial)
				f.hub.Register("relabelled", untouched.Access, "env=prod", trial)
				f.hub.Register("upgraded", untouched.Access, dev, kymaPlan+"=aws")
				f.hub.Patch("secrets", "protected", `{"metadata": {"annotations": {"fleetsweep.io/keep": "true"}}}`)
				f.hub.Patch("secrets", "unlisted", `{"metadata": {"labels": {"fleetsweep.io/member": null}}}`)
				f.hub.Delete("secrets", "removed")
			})
		}
	}).Access)

	run := f.run("run", "btp-cleanup", "--set", "active=true", "-l", dev, "--yes").exits(1)

	assert.Equal(t, map[string]string{
		"member-1": "clean", "relabelled": "skipped: not-selected", "upgraded": "skipped: not-eligible",
		"protected": "skipped: protected", "unlisted": "unreachable: credentials-missing", "removed": "unreachable: credentials-missing",
	}, run.verdicts())
	assert.Zero(t, untouched.Stats().Requests)
}

func TestKeepMarkOnKubeSystemProtectsAMember(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	f.member.Patch("namespaces", "kube-system", `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`)

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--allow-empty").exits(0)

	assert.Equal(t, map[string]string{"member-1": "skipped: protected"}, run.verdicts())
	assert.Empty(t, f.writtenTo())
}

// refuseTokenAtTheFirstDelete registers the member with a token that stops working then, just after rotate has run.
func (f *fixture) refuseTokenAtTheFirstDelete(rotate func(*sandbox.Link)) {
	var (
		once    sync.Once
		revoked atomic.Bool
	)
	old := f.member.NewUser(sandbox.Allow("*", "*", "*"))
	link := f.member.Link(nil)
	link.SetHook(func(x *sandbox.Exchange) {
		if x.Is("delete", "configmaps") {
			once.Do(func() { rotate(link); revoked.Store(true) })
		}
		if revoked.Load() && x.Token() == old.Token {
			x.Fail(http.StatusUnauthorized)
		}
	})
	f.hub.Register("member-1", old.Via(link))
}

func TestRefusedCredentialsAreReadAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	f.refuseTokenAtTheFirstDelete(func(link *sandbox.Link) { f.hub.Register("member-1", link.Access) })

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes").exits(0)

	assert.Equal(t, map[string]string{"member-1": "deleted"}, run.verdicts())
	assert.Empty(t, leftoversOn(f.member))
}

func TestMemberThatIsProtectedWhenItsCredentialsAreReadAgainIsLeft(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	f.refuseTokenAtTheFirstDelete(func(link *sandbox.Link) { f.hub.Register("member-1", link.Access, "fleetsweep.io/keep=true") })

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes")

	assert.Equal(t, result.CauseProtected, run.cluster("member-1").Reason)
	assert.Empty(t, f.writtenTo())
}

func TestNewCredentialsForAnotherClusterAreNotUsed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	other := f.member.Endpoints(1, 0)[0]
	f.refuseTokenAtTheFirstDelete(func(*sandbox.Link) { f.hub.Register("member-1", other.Access) })

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes").exits(1)

	assert.Equal(t, result.CauseWrongCluster, run.cluster("member-1").Reason)
	assert.Empty(t, f.writtenTo())
}
