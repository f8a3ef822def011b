package decide

import (
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// phases splits a step's targets by what they need now.
type phases struct {
	// due get the step's write, waiting are given more time, and overdue are past any help but force.
	due, waiting, overdue []target
	// until is when the last of the waiting ones becomes overdue.
	until time.Time
}

// split sorts targets into phases. needsWrite says whether the step's own write is what an object needs.
func (rm remover) split(s *Step, targets []target, needsWrite func(target) bool) phases {
	var p phases
	for _, t := range targets {
		a := rm.state.steps[s].attempts[t.UID]
		if needsWrite(t) {
			// A patch that was accepted and is needed again counts as a new round, which has its own limit.
			if a.worthTrying(s, rm.now) || rm.state.denialMayLapse(s, a) || s.Verb != step.Delete && a.lastRefusal() == nil {
				p.due = append(p.due, t)
			} else {
				p.overdue = append(p.overdue, t)
			}
		} else if deadline := rm.deadlines.deadline(s, t.Object); deadline.After(rm.now) {
			p.waiting, p.until = append(p.waiting, t), latest(p.until, deadline)
		} else {
			p.overdue = append(p.overdue, t)
		}
	}
	return p
}

// delete deletes the targets that live, waits for those that are going and, when nothing is left to wait for, escalates.
func (rm remover) delete(s *Step, targets []target) []Action {
	p := rm.split(s, targets, func(t target) bool { return !t.Terminating() })
	due, newRound := rm.tracker.dropRecreated(s, p.due)
	terminating := rm.tracker.untracked(s, slices.Concat(p.waiting, p.overdue))
	c := &cascade{}
	if !s.IsFollower() { // the contents of a namespace were looked at with it
		c = rm.checkCascades(s, append(due, terminating...), false)
		due = c.cleared(due)
	}

	var actions []Action
	if len(due)+len(terminating) > 0 {
		track := rm.tracker.track(s, append(due, terminating...), c.impacts)
		track.newRound = newRound && len(due) > 0
		actions = append(actions, track)
	}
	// Waking a controller may complete a deletion, and so its cascade.
	if wake := rm.wake(s, where(terminating, func(t target) bool { return c.obstacles[t.UID] == nil })); wake != nil {
		return append([]Action{rm.tracker.track(s, terminating, c.impacts)}, wake...)
	}
	switch {
	case len(due) > 0:
		return append(actions, rm.deleteNow(s, due, p))
	case len(p.waiting) > 0:
		return append(actions, rm.waitToGo(s, p))
	case len(actions) > 0:
		return actions
	default:
		return rm.escalate(s, p.overdue)
	}
}

func (rm remover) deleteNow(s *Step, due []target, p phases) Delete {
	rm.recheck()
	action := Delete{Step: s, Writes: make([]Write, len(due)), Watch: objectsOf(p.waiting), terminatingUntil: p.until}
	for i, t := range due {
		action.Writes[i] = rm.tracker.write(s, t)
		if takesAWhile(t.Object.Object) {
			action.Watch = append(action.Watch, t.Object)
		}
	}
	later := rm.after(s.Index)
	action.KeepSearch = slices.ContainsFunc(later, func(l *Step) bool { return l.Verb == step.Delete && rm.state.Survey.expects(l) })
	action.memberChecked = s.Side() == step.Hub && !s.Needs(step.Member) && !rm.found.keptAny && !rm.deadlines.quietUntil().After(rm.view.Taken()) &&
		!slices.ContainsFunc(later, func(l *Step) bool { return l.Needs(step.Member) })
	return action
}

// takesAWhile reports whether an object is likely to outlive the answer to its deletion.
func takesAWhile(o *kube.Object) bool {
	return len(o.Finalizers) > 0 || o.Resource.Is(kube.Namespaces) || o.Resource.Is(kube.CRDs) || o.Resource.Is(impact.Pods)
}

// waitToGo waits for terminating objects. One that only waits for the namespace controller to begin is looked at again
// when that has written its status.
func (rm remover) waitToGo(s *Step, p phases) Wait {
	starting := uids{}
	for _, t := range p.waiting {
		if !rm.deadlines.ownDeadline(s, t.Object).After(rm.now) {
			starting.Insert(t.UID)
		}
	}
	return Wait{Step: s, Objects: objectsOf(p.waiting), Until: p.until, afterWrite: true, Enough: func(o *kube.Object) bool { return starting.Has(o.UID) }}
}
