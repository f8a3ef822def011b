package decide

import (
	"time"

	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// wakeKey is the annotation whose change makes a controller look at an object again.
const wakeKey = "fleetsweep.io/retried"

// hint is a step.Hint with its conditions, each of which may be nil.
type hint struct {
	*step.Hint
	where    *step.Expr
	waitsFor *match.Relation
}

func newHint(source *step.Hint, s *Step) (h hint, err error) {
	if h.Hint = source; source.Where != "" {
		if h.where, err = step.Compile(source.Where); err != nil {
			return h, err
		}
	}
	if source.WaitsFor != nil {
		h.waitsFor, err = match.NewRelation(source.WaitsFor, s.Source, "", s.Step)
	}
	return h, err
}

// hintFor returns the first hint for a finalizer that holds for an object, if any does, and what the object waits for.
// A hint that cannot be judged does not hold.
func (ad advisor) hintFor(s *Step, o snapshot.Object) (_ *step.Hint, waitsFor []snapshot.Object) {
	for _, h := range s.hints {
		if !h.IsFor(step.ForFinalizer) || h.UnlessForceable && ad.forceWouldStrip(s, o) {
			continue
		}
		if h.where != nil {
			if holds, _ := match.Holds(ad.view, s.Step, h.where, o); !holds {
				continue
			}
		}
		if h.waitsFor == nil {
			return h.Hint, nil
		}
		if others := ad.others(h.waitsFor).All; len(others) > 0 {
			return h.Hint, others
		}
	}
	return nil, nil
}

// forceWouldStrip reports whether a retry with --force would take a finalizer off the object.
func (ad advisor) forceWouldStrip(s *Step, o snapshot.Object) bool {
	return !ad.Force && len(s.Forceable(o.Object)) > 0
}

// wake returns the patch for the targets that an earlier run left stuck, and whose controller is backing off.
func (rm remover) wake(s *Step, targets []target) []Action {
	if rm.Force && s.wait == 0 {
		return nil
	}
	patch := Patch{Step: s, Wake: true}
	for _, t := range targets {
		if a := rm.state.steps[s].attempts[t.UID]; a == nil || !a.wasStuck || !t.Terminating() {
			continue
		}
		if h, _ := rm.advisor.hintFor(s, t.Object); h != nil && h.Wake {
			patch.Edits = append(patch.Edits, Edit{
				Object:      t.Object,
				Annotations: map[string]string{wakeKey: rm.now.UTC().Format(time.RFC3339Nano)},
				Decision:    rm.decision(s, t, result.ActionMarked, nil, "the annotation "+wakeKey+" makes its controller try again"),
			})
		}
	}
	if len(patch.Edits) == 0 {
		return nil
	}
	rm.recheck()
	return []Action{patch}
}
