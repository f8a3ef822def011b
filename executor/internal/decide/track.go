package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// tracker puts targets on record, and sets the conditions of the writes to them.
type tracker struct{ *scene }

// track returns the action that records targets and their impacts, of which there may be none.
func (tr tracker) track(s *Step, targets []target, impacts map[types.UID]*impact.Impact) Track {
	track := Track{Step: s, Targets: objectsOf(targets), Along: map[types.UID][]snapshot.Object{}, Event: result.Event{Reached: s.Index, Leftovers: slices.Clip(s.Leaves)}}
	if s.IsFollower() {
		return track // its objects are on record with the target that they go with
	}
	for _, t := range targets {
		if i := impacts[t.UID]; i != nil {
			tr.trackAlong(&track, t, i)
			track.Detached = append(track.Detached, i.Detached...)
			track.Event.Irreversible = tr.appendIrreversible(track.Event.Irreversible, i.Objects())
		}
	}
	// A target that also goes with another is on record as a target.
	track.Event.Objects = slices.Grow(track.Event.Objects, len(targets))
	for _, t := range targets {
		if tr.state.steps[s].attempts[t.UID] == nil {
			track.Event.Objects = append(track.Event.Objects, t.record(s, result.ObjectPending))
		}
		if leftover, found := tr.orphaned(s, t); found {
			track.Event.Leftovers = append(track.Event.Leftovers, leftover)
		}
	}

	added := uids{}
	for _, o := range track.Event.Objects {
		if !tr.state.counted.Has(o.UID) {
			added.Insert(o.UID)
		}
	}
	if stop := tr.checkMaxObjects(tr.state.counted.Len() + added.Len()); stop != nil {
		tr.found.fail(stop)
	}
	return track
}

// untracked returns the targets that this run has yet to put on record.
func (tr tracker) untracked(s *Step, targets []target) []target {
	return where(targets, func(t target) bool {
		a := tr.state.steps[s].attempts[t.UID]
		return a == nil || !a.tracked
	})
}

// ownRecords are the outcomes of objects that are on record in their own right.
var ownRecords = []result.ObjectOutcome{result.ObjectPending, result.ObjectDeleted, result.ObjectForced}

func (tr tracker) trackAlong(track *Track, t target, i *impact.Impact) {
	for _, c := range i.Along {
		track.Along[t.UID] = append(track.Along[t.UID], c.Object)
		if known, _ := tr.state.Ledger.Object(c.UID); slices.Contains(ownRecords, known.Outcome) {
			continue
		}
		// A namespace outlasts its contents, so those need no following.
		record := target{Object: c.Object, with: t.UID, followed: c.Link != impact.Contained}.record(track.Step, result.ObjectCascade)
		record.ByController = c.Link == impact.Removed
		track.Event.Objects = append(track.Event.Objects, record)
		if c.Link != impact.Contained {
			track.dependents = append(track.dependents, dependent{step: track.Step, record: record, resource: c.Resource})
		}
	}
}

// dropRecreated notes as stuck the targets that have come back too often, and returns the others. It also says whether
// those begin a new round of writes.
func (tr tracker) dropRecreated(s *Step, targets []target) (_ []target, newRound bool) {
	p := tr.state.steps[s]
	isNew := func(t target) bool {
		a := p.attempts[t.UID]
		return a == nil && (p.rounds == 0 || !tr.state.Survey.seen[s].Has(t.UID)) || a != nil && s.Verb != step.Delete && a.tries > 0 && a.refusal == nil
	}
	if s.IsFollower() || p.rounds < maxRounds {
		return targets, !s.IsFollower() && slices.ContainsFunc(targets, isNew)
	}
	return where(targets, func(t target) bool {
		switch {
		case !isNew(t):
			return true
		case s.Verb == step.Delete:
			tr.found.leave(s, t, stuckf(result.CauseRecreated, "it was deleted %d times, and %s made it again; %s",
				maxRounds, diagnose.Creator(t.Object.Object), s.AdviceFor(step.ForRecreated, "stop that first")))
		default:
			tr.found.leave(s, t, stuckf(result.CauseRecreated, "the change was undone %d times; stop the controller that manages the object first", maxRounds))
		}
		return false
	}), false
}

// write returns the conditions for a write to a target.
func (tr tracker) write(s *Step, t target) Write {
	w := Write{Object: t.Object}
	if a := tr.state.steps[s].attempts[t.UID]; kube.IsChanged(a.lastRefusal()) {
		w.judged = tr.judged(s, t)
		w.AnyVersion = w.judged == a.judged && a.harmless >= harmlessConflicts
	}
	return w
}

// judged sums up every part of a target that a decision about it can depend on.
func (tr tracker) judged(s *Step, t target) string {
	parts := []any{t.Labels, t.Finalizers, t.Terminating()}
	for _, owner := range t.OwnerReferences {
		parts = append(parts, owner.UID)
	}
	for _, mark := range append([]step.KeepMark{{Key: step.KeepKey}}, s.marks...) {
		parts = append(parts, t.Annotations[mark.Key])
	}
	var expressions []*step.Expr
	if t.selector != nil {
		expressions = append(expressions, t.selector.Condition)
	}
	for _, g := range s.guards {
		expressions = append(expressions, g.holders.Match)
	}
	for _, r := range s.removals {
		expressions = append(expressions, r.Match)
	}
	for _, e := range expressions {
		if e != nil {
			content, err := match.Content(tr.view, t.Object, e, step.ObjectVar)
			parts = append(parts, e.Inputs(step.ObjectVar, content), err)
		}
	}
	return fmt.Sprintf("%#v", parts)
}
