package decide

import (
	"cmp"
	"context"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// maxRereads bounds how often in a row all is read again because an object went in the middle of a read.
const maxRereads = 5

// Decision is what to do next.
type Decision struct {
	// Actions are to be performed in order. There is at least one.
	Actions []Action
	// Notes are remarks for the report.
	Notes []string
}

// decider goes through the steps. The parts that it asks are layered, and none calls back:
//
//	creator, surveyor → remover → tracker, advisor, deadlines, keeper → scene
type decider struct {
	remover
	surveyor surveyor
}

// Next goes through the steps in order, and returns the actions of the first that has something to do. So earlier steps
// are checked again before each later one, and a decision that finds nothing to do proves that all is gone.
func Next(ctx context.Context, snap *snapshot.Snapshot, t *Teardown, state *State, now time.Time) Decision {
	s := &scene{Teardown: t, ctx: ctx, view: snap.View(), state: state, now: now, found: newFindings()}
	d := decider{newRemover(s), surveyor{keeper{s}, snap.View()}}
	actions := d.walk()
	switch err := cmp.Or(ctx.Err(), d.found.err); {
	case !d.view.Complete():
		return Decision{Actions: []Action{Need{Reads: d.view.Missing(), Prefetch: d.surveyor.prefetch.Missing(), Likely: d.found.likely}}}
	case len(d.found.observations) > 0:
		actions = d.found.observations
	case len(d.view.Vanished()) > 0 && state.rereads < maxRereads:
		return Decision{Actions: []Action{Wait{Vanished: d.view.Vanished()}}}
	case err != nil:
		actions = d.fail(diagnose.Explain(err))
	case state.Survey.access != nil && needsAccess(actions):
		actions = append([]Action{CheckAccess{state.Survey.access}}, actions...)
	}
	return Decision{Actions: actions, Notes: d.found.notes}
}

// needsAccess reports whether the member's work begins with these actions.
func needsAccess(actions []Action) bool {
	_, finishes := actions[0].(Finish)
	return !finishes
}

func (d decider) walk() []Action {
	steps := d.steps()
	if d.state.Survey == nil {
		return d.surveyor.survey(steps)
	}
	if stop := d.surveyor.check(); stop != nil {
		return d.stop(stop, steps)
	}
	for i, s := range steps {
		if !d.hasLists(s) {
			d.surveyor.readAhead(steps[i:])
			return nil
		}
		earlier := len(d.found.objects)
		if actions := d.take(s); actions != nil || d.interrupted() {
			return actions
		}
		if stop := stopFor(d.found.objects[earlier:]); stop != nil {
			return d.stopAt(stop, steps[i+1:])
		}
	}
	if actions := d.awaitDependents(); actions != nil || d.interrupted() {
		return actions
	}
	if stop := stopFor(d.found.objects); stop != nil {
		return d.stop(stop, nil)
	}
	if until := d.deadlines.quietUntil(); until.After(d.view.Taken()) {
		return []Action{Wait{Until: until}}
	}
	return []Action{Finish{Objects: d.found.objects, Withheld: d.found.withheld, Leftovers: d.remaining()}}
}

// take returns the next actions of one step.
func (d decider) take(s *Step) []Action {
	if s.Verb == step.Create {
		return creator{d.remover}.create(s)
	}
	if actions := d.advance(s); actions != nil || d.interrupted() {
		return actions
	}
	return d.finishFirst(s)
}

// stopAt ends the member at a step. What blocks that step may be on its way out, as the dependent of an earlier one.
func (d decider) stopAt(stop *result.Stop, rest []*Step) []Action {
	if stop.Outcome == result.Blocked {
		if actions := d.awaitDependents(); actions != nil || d.interrupted() {
			return actions
		}
		if d.state.lastCollected.After(d.view.Taken()) { // other reads may still show a dependent that has gone
			return []Action{Wait{Until: d.state.lastCollected}}
		}
	}
	return d.stop(stop, rest)
}

// fail ends the member with an error, unless that only shows that it has gone with its record on the hub. Its steps
// were then last checked just before the record was deleted.
func (d decider) fail(stop *result.Stop) []Action {
	if stop.Outcome == result.Unreachable && d.state.recordDeleted && !d.state.memberGone {
		return []Action{memberGone{}}
	}
	return []Action{Finish{Stop: stop, Objects: d.found.objects, Withheld: d.found.withheld}}
}
