package decide

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// scene is all that one decision is made from, and what it has found on its way.
type scene struct {
	*Teardown
	// ctx is only asked whether to give up, since a guard can take long to evaluate.
	ctx   context.Context //nolint:containedctx // a scene lives for one call
	view  *snapshot.View
	state *State
	now   time.Time
	found *findings
}

// steps returns those that can still be checked.
func (sc *scene) steps() []*Step {
	return slices.DeleteFunc(slices.Clone(sc.Steps), func(s *Step) bool { return sc.state.memberGone && s.Needs(step.Member) })
}

// after returns the steps that follow the one with this index.
func (sc *scene) after(index int) []*Step {
	return slices.DeleteFunc(sc.steps(), func(s *Step) bool { return s.Index <= index })
}

// interrupted reports whether the decision has to be made again, or has failed.
func (sc *scene) interrupted() bool {
	return !sc.view.Complete() || len(sc.found.observations) > 0 || sc.found.err != nil || sc.ctx.Err() != nil
}

// anythingKept includes what an earlier run kept in the steps that can no longer be checked.
func (sc *scene) anythingKept() bool {
	return sc.found.keptAny || sc.From > 0 && slices.ContainsFunc(sc.state.Ledger.Cluster().Objects, func(o result.Object) bool {
		return o.Outcome == result.ObjectKept && !sc.Checks(o.Step)
	})
}

// recheck has the member judged again before a write: its marks, its labels and whether it is eligible.
func (sc *scene) recheck() {
	source := snapshot.Source{Side: step.Member}
	if sc.state.memberGone || sc.WithoutMember {
		source.Side = step.Hub
	}
	sc.found.fail(sc.view.Recheck(source))
}

// unjudged is the reason to block a target for which something could not be read or evaluated. An error that concerns the
// whole member ends it instead.
func (sc *scene) unjudged(cause result.Cause, what string, err error) *reason {
	if _, ok := errors.AsType[match.ConditionError](err); ok {
		return blockedf(cmp.Or(cause, result.CauseError), "%s: %s; correct the expression, with .?field where a field may be missing", what, diagnose.Clip(err.Error()))
	}
	if _, stopped := errors.AsType[*result.Stop](err); stopped || cause == "" && kube.IsConnectionFailure(err) {
		sc.found.fail(err)
	}
	stop := diagnose.Explain(err)
	return blockedf(cmp.Or(cause, stop.Cause), "%s: %s", what, stop.Message)
}

func (sc *scene) checkMaxObjects(count int) *result.Stop {
	if sc.MaxObjects == 0 || count <= sc.MaxObjects {
		return nil
	}
	return result.Stopf(result.Blocked, result.CauseMaxObjects,
		"it has %d targets, with what goes along, and --max-objects is %d; narrow the policy, or raise the limit", count, sc.MaxObjects)
}

func (sc *scene) others(r *match.Relation) *match.Others { return r.Others(sc.ctx, sc.view) }
