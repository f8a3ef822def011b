package decide

import (
	"cmp"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// remover takes a step's targets from the first write to force.
type remover struct {
	keeper
	tracker   tracker
	advisor   advisor
	deadlines deadlines
}

func newRemover(s *scene) remover {
	return remover{keeper{s}, tracker{s}, advisor{keeper{s}}, deadlines{s}}
}

// advance returns the next actions of a step that deletes or edits. If there are none, the findings say what it has left.
func (rm remover) advance(s *Step) []Action {
	if p := rm.state.steps[s]; p.rounds > 1 {
		// Something has come back once, so it gets the time to come back again.
		if until := p.quietSince.Add(max(s.Settle.Or(step.DefaultSettle), comebackWait)); until.After(rm.view.Taken()) {
			return []Action{Wait{Step: s, Until: until}}
		}
	}
	targets := rm.selectTargets(s)
	if len(targets) == 0 || len(rm.found.observations) > 0 || rm.found.err != nil {
		return nil
	}
	if s.IfNothingKept && rm.anythingKept() {
		rm.found.note("step " + s.Name + " was left out, because something is kept")
		return nil
	}
	open, wait := rm.filter(s, targets)
	if wait != nil || len(open) == 0 {
		return wait
	}
	if s.Side() == step.Hub {
		if actions := rm.leaveMember(s); actions != nil {
			return actions
		}
	}
	if s.Verb == step.Delete {
		return rm.delete(s, open)
	}
	return rm.edit(s, open)
}

// leaveMember finishes with the member before a write to the hub, which may take its credentials away.
func (rm remover) leaveMember(s *Step) []Action {
	if len(rm.state.steps[s].attempts) == 0 {
		earlier := len(rm.found.objects)
		if actions := rm.awaitDependents(); actions != nil {
			return actions
		}
		if stop := stopFor(rm.found.objects[earlier:]); stop != nil {
			return rm.stop(stop, rm.after(s.Index-1))
		}
	}
	for key := range rm.state.bypasses {
		if key.side == step.Member {
			return []Action{Restore{step.Member}}
		}
	}
	return nil
}

// stop ends the member. It lists the targets of the steps that do not get their turn, so that the report shows all that is left.
func (rm remover) stop(stop *result.Stop, rest []*Step) []Action {
	listed := uids{}
	for _, o := range rm.found.objects {
		listed.Insert(o.UID)
	}
	for _, s := range rest {
		for _, t := range rm.selectTargets(s) {
			if !listed.Has(t.UID) {
				rm.found.leave(s, t, cmp.Or(rm.protection(s, t), &reason{outcome: result.ObjectPending}))
			}
		}
	}
	rm.found.err = nil // the stop is the news, not an error in a later step
	return []Action{Finish{Stop: stop, Objects: rm.found.objects, Withheld: rm.found.withheld}}
}
