package decide

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// track returns the action that records targets and their impacts, of which there may be none.
func (d *decider) track(s *Step, targets []target, impacts map[types.UID]*impact.Impact) Track {
	track := Track{Step: s, Targets: objectsOf(targets), Along: map[types.UID][]snapshot.Object{}, Event: result.Event{Reached: s.Index, Leftovers: slices.Clip(s.Leaves)}}
	if s.IsFollower() {
		return track // its objects are on record with the target that they go with
	}
	for _, t := range targets {
		if i := impacts[t.UID]; i != nil {
			d.trackAlong(&track, t, i)
			track.Detached = append(track.Detached, i.Detached...)
			track.Event.Irreversible = append(track.Event.Irreversible, d.irreversible(i.Objects())...)
		}
	}
	// A target that also goes with another is on record as a target.
	for _, t := range targets {
		if d.state.steps[s].attempts[t.UID] == nil {
			track.Event.Objects = append(track.Event.Objects, t.record(s, result.ObjectPending))
		}
		if leftover, found := d.orphaned(s, t); found {
			track.Event.Leftovers = append(track.Event.Leftovers, leftover)
		}
	}

	added := uids{}
	for _, o := range track.Event.Objects {
		if !d.state.counted.Has(o.UID) {
			added.Insert(o.UID)
		}
	}
	if stop := d.checkMaxObjects(d.state.counted.Len() + added.Len()); stop != nil {
		d.found.fail(stop)
	}
	return track
}

// ownRecords are the outcomes of objects that are on record in their own right.
var ownRecords = []result.ObjectOutcome{result.ObjectPending, result.ObjectDeleted, result.ObjectForced}

func (d *decider) trackAlong(track *Track, t target, i *impact.Impact) {
	for _, c := range i.Along {
		track.Along[t.UID] = append(track.Along[t.UID], c.Object)
		if known, _ := d.state.Ledger.Object(c.UID); slices.Contains(ownRecords, known.Outcome) {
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

func (d *decider) checkMaxObjects(count int) *result.Stop {
	if d.MaxObjects == 0 || count <= d.MaxObjects {
		return nil
	}
	return result.Stopf(result.Blocked, result.CauseMaxObjects,
		"it has %d targets, with what goes along, and --max-objects is %d; narrow the policy, or raise the limit", count, d.MaxObjects)
}

// dropRecreated notes as stuck the targets that have come back too often, and returns the others. It also says whether
// those begin a new round of writes.
func (d *decider) dropRecreated(s *Step, targets []target) (_ []target, newRound bool) {
	p := d.state.steps[s]
	isNew := func(t target) bool {
		a := p.attempts[t.UID]
		return a == nil && (p.rounds == 0 || !d.state.Survey.seen[s].Has(t.UID)) || a != nil && s.Verb != step.Delete && a.tries > 0 && a.refusal == nil
	}
	if s.IsFollower() || p.rounds < maxRounds {
		return targets, !s.IsFollower() && slices.ContainsFunc(targets, isNew)
	}
	return where(targets, func(t target) bool {
		switch {
		case !isNew(t):
			return true
		case s.Verb == step.Delete:
			d.found.leave(s, t, stuckf(result.CauseRecreated, "it was deleted %d times, and %s made it again; stop that first%s",
				maxRounds, diagnose.Creator(t.Object.Object), s.orElse(result.CauseRecreated, "")))
		default:
			d.found.leave(s, t, stuckf(result.CauseRecreated, "the change was undone %d times; stop the controller that manages the object first", maxRounds))
		}
		return false
	}), false
}

// write returns the conditions for a write to a target.
func (d *decider) write(s *Step, t target) Write {
	w := Write{Object: t.Object}
	if a := d.state.steps[s].attempts[t.UID]; kube.IsChanged(a.lastRefusal()) {
		w.judged = d.judged(s, t)
		w.AnyVersion = w.judged == a.judged && a.harmless >= harmlessConflicts
	}
	return w
}

// judged sums up every part of a target that a decision about it can depend on.
func (d *decider) judged(s *Step, t target) string {
	parts := []any{t.Labels, t.Finalizers, t.Terminating()}
	for _, owner := range t.OwnerReferences {
		parts = append(parts, owner.UID)
	}
	for _, mark := range append([]step.KeepMark{{Key: step.KeepKey}}, s.marks...) {
		parts = append(parts, t.Annotations[mark.Key])
	}
	var expressions []*step.Expr
	if t.selector != nil {
		expressions = append(expressions, t.selector.where)
	}
	for _, g := range s.guards {
		expressions = append(expressions, g.holders.match)
	}
	for _, r := range s.removals {
		expressions = append(expressions, r.match)
	}
	for _, e := range expressions {
		if e != nil {
			content, err := d.content(t.Object, e, step.ObjectVar)
			parts = append(parts, e.Inputs(step.ObjectVar, content), err)
		}
	}
	return fmt.Sprintf("%#v", parts)
}

// decision returns the record of what is done about a target, with the fields that identify what it leaves behind.
func (d *decider) decision(s *Step, t target, action result.Action, finalizers []string, why string) result.Decision {
	decision := result.Decision{Ref: t.Ref(), Action: action, Reason: why, Finalizers: finalizers, Step: s.Name, Run: d.run, Time: d.now.UTC()}
	if action == result.ActionMarked {
		return decision
	}
	var err error
	if decision.LeftBehind, err = d.recorded(s, t); action != result.ActionWithheld {
		d.found.fail(err) // nothing is taken off an object that cannot be recorded
	}
	return decision
}

// recorded returns the fields of a target that identify what it leaves behind.
func (d *decider) recorded(s *Step, t target) (map[string]string, error) {
	if len(s.Record) == 0 {
		return nil, nil
	}
	whole, err := d.view.Whole(t.Object)
	if err != nil {
		return nil, err
	}
	content, err := whole.Content()
	if err != nil {
		return nil, err
	}
	// No path may lead to a Secret's data, or to a whole manifest.
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if t.Resource.Is(kube.Secrets) {
		delete(content, "data")
	}
	return step.Record(s.Record, content), nil
}
