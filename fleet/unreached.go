package fleet

import (
	"context"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// spareUnreached leaves out the last steps if the member cannot be reached, no earlier step needs the member, and each
// of them says what is then left behind. It never leaves out all steps, since the run would then have checked nothing.
func (t *turn) spareUnreached(ctx context.Context) {
	steps := t.record.Steps
	first := slices.IndexFunc(steps, func(s step.Step) bool { return s.Needs(step.Member) })
	if first < 1 || slices.ContainsFunc(steps[first:], func(s step.Step) bool { return len(s.LeavesIfUnreachable) == 0 }) {
		return
	}
	_, err := t.reader(ctx, step.Member)
	if err == nil || ctx.Err() != nil || executor.Explain(err).Outcome != result.Unreachable {
		return
	}
	t.record.Steps = steps[:first]
	t.record.Remarks = slices.Concat(t.record.Remarks, []string{"The steps on the member are left out: " + executor.Explain(err).Message})
	t.record.Notes = t.record.Remarks
	for _, s := range steps[first:] {
		t.record.Leftovers = slices.Concat(t.record.Leftovers, s.LeavesIfUnreachable)
		t.record.Objects = slices.DeleteFunc(slices.Clone(t.record.Objects), func(o result.Object) bool {
			return o.Step == s.Name && o.Outcome != result.ObjectDeleted && o.Outcome != result.ObjectForced
		})
	}
}
