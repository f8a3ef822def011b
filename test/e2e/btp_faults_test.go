package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// kyma-project/lifecycle-manager#3367
func TestBTPMissingSecretDeadServerAndRefusedTokenAreThreeReasons(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	refused := f.member.Access
	refused.Token = "not-a-token"
	f.hub.Register("refused", refused, btpTrial)
	f.hub.Register("stopped", f.member.Unreachable(), btpTrial)
	f.hub.Register("deleted", f.member.Access, btpTrial)
	var once sync.Once
	f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") {
			x.ForwardThen(func(int) { once.Do(func() { f.hub.Delete("secrets", "deleted") }) })
		}
	}).Access)

	run := f.sweepBTP().exits(1)
	for name, reason := range map[string]result.Cause{
		"deleted": result.CauseNoCredentials, "stopped": result.CauseNoConnection, "refused": result.CauseRefusedCredentials,
	} {
		assert.Equal(t, result.Unreachable, run.cluster(name).Outcome, name)
		assert.Equal(t, reason, run.cluster(name).Reason, name)
	}
	assert.Equal(t, result.Clean, run.cluster(f.member.Name).Outcome)
}

// argoproj/argo-cd#18480
func TestBTPHubWhoseListFailsStartsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") {
			x.Fail(http.StatusInternalServerError)
		}
	}).Access)

	run := f.sweepBTP("--force", "--allow-empty").exits(2)
	assert.Contains(t, run.Stderr, "cannot list secrets")
	assert.NoFileExists(t, run.reportPath)
	assert.Empty(t, f.member.Audit().Strings())
}

// argoproj/argo-cd#18480
func TestBTPListWhoseSecondPageFailsWritesNothing(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	f.member.Create(sandbox.BTPInstance("shop", "db"))
	for i := range 3 {
		f.member.Create(sandbox.BTPBinding("shop", fmt.Sprint("binding-", i), "db"))
	}
	var secondPages atomic.Int32
	f.interceptBTP(func(x *sandbox.Exchange) {
		query := x.Request.URL.Query()
		switch {
		case !x.Is("list", sandbox.BTPBindings):
		case query.Has("continue"):
			secondPages.Add(1)
			x.Fail(http.StatusInternalServerError)
		default: // A server may return fewer items than were asked for.
			query.Set("limit", "2")
			x.Request.URL.RawQuery = query.Encode()
		}
	})

	assert.Equal(t, result.Failed, f.sweepBTP("--force", "--wait", "0s").exits(1).cluster(f.member.Name).Outcome)
	assert.Positive(t, secondPages.Load())
	assert.Empty(t, f.member.Audit().Writes().Strings())
}

// argoproj/argo-cd#956, kubernetes/client-go#374
func TestBTPSilentMembersEndAndHoldNobodyUp(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 2)
	fading, healthy := f.members[0], f.members[1]
	addBTPPair(healthy)
	healthy.OperateBTP(0)
	fading.Create(sandbox.BTPInstance("shop", "db"))
	link := f.interceptBTP(nil)
	mute := healthy.Endpoints(1, 0)[0]
	mute.Silence()
	f.hub.Register("a-mute", mute.Access, btpTrial)

	run := f.start(btpArgs("run", "--yes", "--force", "--wait", "5s", "--connect-timeout", "2s")...)
	fading.WaitTerminating(sandbox.BTPInstances, "shop/db")
	sandbox.Eventually(t, "the member is watched", func() bool { return len(fading.Audit().Of("watch", sandbox.BTPInstances)) > 0 })
	link.Silence()

	run.wait().exits(1)
	for _, name := range []string{"a-mute", fading.Name} {
		assert.Equal(t, result.Unreachable, run.cluster(name).Outcome, name)
	}
	assert.Equal(t, result.CauseNoAnswer, run.cluster("a-mute").Reason)
	assert.Equal(t, result.Deleted, run.cluster(healthy.Name).Outcome)
	assert.True(t, run.cluster(healthy.Name).Started.Before(run.cluster("a-mute").Finished))
	assert.True(t, run.cluster(healthy.Name).Finished.Before(run.cluster(fading.Name).Finished))
	assert.Empty(t, btpDecisions(run.cluster(fading.Name), result.ActionForced))
}

// karmada-io/karmada#6388
func TestBTPRunGoesOnWithARotatedToken(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	link, successor := f.interceptBTP(nil), f.member.NewUser(sandbox.Allow("*", "*", "*"))
	run := f.start(btpArgs("run", "--yes", "--force")...)
	run.process.WaitForOutput("waiting for ServiceBinding")

	f.hub.Register(f.member.Name, successor.Via(link), btpTrial)
	link.SetHook(func(x *sandbox.Exchange) {
		if x.Token() == link.Token {
			x.Fail(http.StatusUnauthorized)
		}
	})
	link.Cut()
	f.member.OperateBTP(0)

	assert.Equal(t, result.Deleted, run.wait().exits(0).cluster(f.member.Name).Outcome)
	assert.Len(t, f.member.Audit().By(successor.User).Of("delete", sandbox.BTPInstances), 1)
	assert.Empty(t, f.member.Audit().Of("patch", "").Strings())
}

func TestBTPTokenThatIsRevokedDuringTheWaitNeverLeadsToForce(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	var revoked atomic.Bool
	link := f.interceptBTP(func(x *sandbox.Exchange) {
		if revoked.Load() {
			x.Fail(http.StatusUnauthorized)
		} else if x.IsWrite() {
			revoked.Store(true)
		}
	})

	member := f.sweepBTP("--force", "--wait", "1s").exits(1).cluster(f.member.Name)
	assert.Equal(t, result.Unreachable, member.Outcome)
	assert.Equal(t, result.CauseRefusedCredentials, member.Reason)
	assert.Empty(t, btpDecisions(member, result.ActionForced))
	assert.Equal(t, 1, link.Stats().Writes, "the delete, and no attempt to force")
	assert.Len(t, btpObjects(f.member), 2)
}
