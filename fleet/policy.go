package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// resolve asks the policy for the member's steps.
//
// To save a round trip, the policy's first reads go out while the member is being admitted. Its answer stands only if
// that went without a refusal, a wait or a wrong clock. Otherwise the policy is asked again.
func (t *turn) resolve(ctx context.Context) (policies.Resolution, error) {
	var (
		admission sync.WaitGroup
		admitErr  error
	)
	early, discard := context.WithCancel(ctx)
	defer discard()
	admit := sync.OnceValues(func() (*kube.Reader, error) {
		cluster, err := t.dial()
		if err != nil {
			return nil, err
		}
		admission.Go(func() {
			defer time.AfterFunc(slowAnswer, discard).Stop()
			var waited bool
			if _, waited, admitErr = t.admit(ctx); waited || admitErr != nil || cluster.Reader.Skew() != 0 {
				discard()
			}
		})
		return cluster.Reader, nil
	})
	resolution, err := t.Policy.Resolve(early, t.env(admit))
	if admission.Wait(); early.Err() != nil {
		resolution, err = t.Policy.Resolve(ctx, t.env(func() (*kube.Reader, error) {
			if admitErr != nil {
				return nil, admitErr
			}
			return t.memberReader(ctx)
		}))
	}
	// A policy may do without a member that it cannot reach, but not with the wrong or a protected one.
	if refusal := t.connection.refusal; refusal != nil {
		return resolution, refusal
	}
	return resolution, blockedIfRefused(err)
}

func (t *turn) check(ctx context.Context, targets []*kube.Object) error {
	if checker, ok := t.Policy.(policies.Checker); ok {
		return blockedIfRefused(checker.Check(ctx, t.env(func() (*kube.Reader, error) { return t.memberReader(ctx) }), targets))
	}
	return nil
}

func (t *turn) env(member func() (*kube.Reader, error)) policies.Env {
	return policies.Env{Member: t.policyMember(t.entry.Member), Now: t.now, Connect: func(_ context.Context, side step.Side) (*kube.Reader, error) {
		switch {
		case side != step.Hub:
			return member()
		case t.Inventory.Hub == nil:
			return nil, errors.New("the policy needs a hub, and this inventory has none: use another --from")
		default:
			return t.Inventory.Hub.Reader, nil
		}
	}}
}

// memberReader returns the member's reader, once it has been admitted.
func (t *turn) memberReader(ctx context.Context) (*kube.Reader, error) {
	cluster, err := t.dial()
	if err != nil {
		return nil, err
	}
	if _, _, err := t.admit(ctx); err != nil {
		return nil, err
	}
	return cluster.Reader, nil
}

func blockedIfRefused(err error) error {
	if refusal, ok := errors.AsType[*policies.Refusal](err); ok {
		return &result.Stop{Outcome: result.Blocked, Cause: result.Cause(refusal.Reason), Message: refusal.Message}
	}
	return err
}
