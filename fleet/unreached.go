package fleet

import (
	"context"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// canDoWithoutMember reports whether the steps begin on the hub, and each one that needs the member says what is left
// behind without it.
func canDoWithoutMember(steps []step.Step) bool {
	needsMember := func(s step.Step) bool { return s.Needs(step.Member) }
	return slices.ContainsFunc(steps, needsMember) && steps[0].RunsWithoutMember() &&
		!slices.ContainsFunc(steps, func(s step.Step) bool { return needsMember(s) && len(s.LeavesIfUnreachable) == 0 })
}

// executeAsFarAsReached is execute for steps that can do without the member, be it lost before them or meanwhile.
func (t *turn) executeAsFarAsReached(ctx context.Context) error {
	member, err := t.memberReader(ctx)
	if err == nil {
		if err := t.execute(ctx, t.job()); err != nil || t.record.Outcome != result.Unreachable {
			return err
		}
		if _, err = member.Identify(ctx); err == nil {
			return nil // it is the hub that does not answer
		}
	}
	if t.connection.refusal != nil || ctx.Err() != nil {
		return err
	}

	t.record.Notes = slices.Concat(t.record.Remarks, []string{"Nothing is read or removed on the member: " + executor.Explain(err).Message})
	onHub := map[string]bool{}
	for _, s := range t.record.Steps {
		onHub[s.Name] = s.Side() == step.Hub
	}
	t.record.Objects = slices.DeleteFunc(slices.Clone(t.record.Objects), func(o result.Object) bool {
		gone := o.Outcome == result.ObjectDeleted || o.Outcome == result.ObjectForced || o.Outcome == result.ObjectCascade && !onHub[o.Step]
		return o.On != step.Hub && !gone
	})
	job := t.job()
	job.WithoutMember = true
	return t.execute(ctx, job)
}
