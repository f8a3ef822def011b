package decide

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// remainder is a set of objects to look for at the end.
type remainder struct {
	*step.Remainder
	objects *match.Relation
}

// withoutMember returns a step on the hub without the parts that look at the member.
func withoutMember(s step.Step) *step.Step {
	s.Removes = slices.DeleteFunc(slices.Clone(s.Removes), func(r step.Removal) bool { return r.On == step.Member })
	s.Remains = slices.DeleteFunc(slices.Clone(s.Remains), func(r step.Remainder) bool { return r.On == step.Member })
	return &s
}

func leftoverOf(o snapshot.Object, reason string) step.Leftover {
	return step.Leftover{Group: o.Resource.Group, Kind: o.Resource.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID, Reason: reason}
}

// remaining reads what the steps may have left.
func (sc *scene) remaining() (leftovers []step.Leftover) {
	for _, s := range sc.steps() {
		for _, r := range s.remainders {
			if r.IfForced && sc.state.forced.Len() == 0 {
				continue
			}
			found := sc.others(r.objects)
			for _, o := range found.All {
				leftovers = append(leftovers, leftoverOf(o, r.Reason))
			}
			if kube.IsConnectionFailure(found.Err) {
				sc.found.fail(found.Err)
			} else if found.Err != nil {
				leftovers = append(leftovers, step.Leftover{
					Kind: r.Objects.Resource, Name: "*", Unknown: true, Reason: "they cannot be listed: " + diagnose.Explain(found.Err).Message,
				})
			}
		}
	}
	return leftovers
}

// orphaned returns the leftover of a target whose controller will not clean up after it. An orphan whose condition
// cannot be evaluated is listed too.
func (tr tracker) orphaned(s *Step, t target) (_ step.Leftover, found bool) {
	if t.HasBody() && !tr.view.Complete() { // the answer would be thrown away, and needs no read
		return step.Leftover{}, false
	}
	for i, condition := range s.orphans {
		if holds, err := match.Holds(tr.view, s.Step, condition, t.Object); holds || err != nil {
			leftover := leftoverOf(t.Object, s.Orphans[i].Reason)
			leftover.IDs, _ = tr.recorded(s, t)
			leftover.Unknown = err != nil
			return leftover, true
		}
	}
	return step.Leftover{}, false
}
