package decide

import (
	"cmp"
	"context"
	"slices"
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

// decider holds the inputs of one decision, and what it finds on its way.
type decider struct {
	*Teardown
	// ctx is only asked whether to give up, since a guard can take long to evaluate.
	ctx   context.Context //nolint:containedctx // a decider lives for one call
	view  *snapshot.View
	state *State
	now   time.Time

	found *findings
	// prefetch notes the reads that the next decision is likely to need.
	prefetch *snapshot.View
}

// Next goes through the steps in order, and returns the actions of the first that has something to do. So earlier steps
// are checked again before each later one, and a decision that finds nothing to do proves that all is gone.
func Next(ctx context.Context, snap *snapshot.Snapshot, t *Teardown, state *State, now time.Time) Decision {
	d := &decider{Teardown: t, ctx: ctx, view: snap.View(), prefetch: snap.View(), state: state, now: now, found: newFindings()}
	actions := d.walk()
	switch err := cmp.Or(ctx.Err(), d.found.err); {
	case !d.view.Complete():
		return Decision{Actions: []Action{Need{Reads: d.view.Missing(), Prefetch: d.prefetch.Missing()}}}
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

func (d *decider) walk() []Action {
	steps := d.steps()
	if d.state.Survey == nil {
		return d.survey(steps)
	}
	if stop := d.checkSurvey(); stop != nil {
		return d.stop(stop, steps)
	}
	for i, s := range steps {
		if !d.hasLists(s) {
			d.readAhead(steps[i:])
			return nil
		}
		earlier := len(d.found.objects)
		actions := d.advance(s)
		if actions == nil && !d.interrupted() {
			actions = d.finishFirst(s)
		}
		if actions != nil || d.interrupted() {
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
	if until := d.quietUntil(); until.After(d.view.Taken()) {
		return []Action{Wait{Until: until}}
	}
	return []Action{Finish{Objects: d.found.objects, Withheld: d.found.withheld, Leftovers: d.remaining()}}
}

// steps returns those that can still be checked.
func (d *decider) steps() []*Step {
	return slices.DeleteFunc(slices.Clone(d.Steps), func(s *Step) bool { return d.state.memberGone && s.Needs(step.Member) })
}

// interrupted reports whether the decision has to be made again, or has failed.
func (d *decider) interrupted() bool {
	return !d.view.Complete() || len(d.found.observations) > 0 || d.found.err != nil || d.ctx.Err() != nil
}

// advance returns the next actions of one step. If there are none, the findings say what it has left.
func (d *decider) advance(s *Step) []Action {
	if s.Verb == step.Create {
		return d.create(s)
	}
	if p := d.state.steps[s]; p.rounds > 1 {
		// Something has come back once, so it gets the time to come back again.
		if until := p.quietSince.Add(max(s.Settle.Or(step.DefaultSettle), comebackWait)); until.After(d.view.Taken()) {
			return []Action{Wait{Step: s, Until: until}}
		}
	}
	targets := d.selectTargets(s)
	if len(targets) == 0 || len(d.found.observations) > 0 || d.found.err != nil {
		return nil
	}
	if s.IfNothingKept && d.anythingKept() {
		d.found.note("step " + s.Name + " was left out, because something is kept")
		return nil
	}
	open, wait := d.filter(s, targets)
	if wait != nil || len(open) == 0 {
		return wait
	}
	if s.Side() == step.Hub {
		if actions := d.leaveMember(s); actions != nil {
			return actions
		}
	}
	if s.Verb == step.Delete {
		return d.delete(s, open)
	}
	return d.edit(s, open)
}

// anythingKept includes what an earlier run kept in the steps that can no longer be checked.
func (d *decider) anythingKept() bool {
	return d.found.keptAny || d.From > 0 && slices.ContainsFunc(d.state.Ledger.Cluster().Objects, func(o result.Object) bool {
		return o.Outcome == result.ObjectKept && !d.Checks(o.Step)
	})
}

// Checks reports whether the run looks at the step with this name.
func (t *Teardown) Checks(name string) bool {
	named := func(s *Step) bool { return s.Name == name }
	return slices.ContainsFunc(t.Steps, func(s *Step) bool { return slices.ContainsFunc(s.parts(), named) })
}

// leaveMember finishes with the member before a write to the hub, which may take its credentials away.
func (d *decider) leaveMember(s *Step) []Action {
	if len(d.state.steps[s].attempts) == 0 {
		earlier := len(d.found.objects)
		if actions := d.awaitDependents(); actions != nil {
			return actions
		}
		if stop := stopFor(d.found.objects[earlier:]); stop != nil {
			return d.stop(stop, d.after(s.Index-1))
		}
	}
	for key := range d.state.bypasses {
		if key.side == step.Member {
			return []Action{Restore{step.Member}}
		}
	}
	return nil
}

// after returns the steps that follow the one with this index.
func (d *decider) after(index int) []*Step {
	return slices.DeleteFunc(d.steps(), func(s *Step) bool { return s.Index <= index })
}

// stopAt ends the member at a step. What blocks that step may be on its way out, as the dependent of an earlier one.
func (d *decider) stopAt(stop *result.Stop, rest []*Step) []Action {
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

// stop ends the member. It lists the targets of the steps that do not get their turn, so that the report shows all that is left.
func (d *decider) stop(stop *result.Stop, rest []*Step) []Action {
	listed := uids{}
	for _, o := range d.found.objects {
		listed.Insert(o.UID)
	}
	for _, s := range rest {
		for _, t := range d.selectTargets(s) {
			if !listed.Has(t.UID) {
				d.found.leave(s, t, cmp.Or(d.protection(s, t), &reason{outcome: result.ObjectPending}))
			}
		}
	}
	d.found.err = nil // the stop is the news, not an error in a later step
	return []Action{Finish{Stop: stop, Objects: d.found.objects, Withheld: d.found.withheld}}
}

// fail ends the member with an error, unless that only shows that it has gone with its record on the hub. Its steps
// were then last checked just before the record was deleted.
func (d *decider) fail(stop *result.Stop) []Action {
	if stop.Outcome == result.Unreachable && d.state.recordDeleted && !d.state.memberGone {
		return []Action{memberGone{}}
	}
	return []Action{Finish{Stop: stop, Objects: d.found.objects, Withheld: d.found.withheld}}
}

// recheck has the member judged again before a write: its marks, its labels and whether it is eligible.
func (d *decider) recheck() {
	source := snapshot.Source{Side: step.Member}
	if d.state.memberGone || d.WithoutMember {
		source.Side = step.Hub
	}
	d.found.fail(d.view.Recheck(source))
}
