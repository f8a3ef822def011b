package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// target is an object that a step deletes or changes, or that goes with one.
type target struct {
	snapshot.Object
	// selector is nil for an object that goes with another, and with is then that one's UID.
	selector *match.Selector
	with     types.UID
	// followed says that it is a dependent, which a retry has to look for.
	followed bool
}

func (t target) record(s *Step, outcome result.ObjectOutcome) result.Object {
	record := result.Object{Ref: t.Ref(), Step: s.Name, Outcome: outcome, With: t.with}
	if t.followed {
		record.Resource = t.Resource.String()
	}
	return record
}

func goingWith(objects []snapshot.Object, with types.UID) []target {
	targets := make([]target, len(objects))
	for i, o := range objects {
		targets[i] = target{Object: o, with: with}
	}
	return targets
}

func objectsOf(targets []target) []snapshot.Object {
	objects := make([]snapshot.Object, len(targets))
	for i, t := range targets {
		objects[i] = t.Object
	}
	return objects
}

// where returns the targets for which a condition holds. If that is all of them, it makes no copy.
func where(targets []target, holds func(target) bool) []target {
	first := slices.IndexFunc(targets, func(t target) bool { return !holds(t) })
	if first < 0 {
		return slices.Clip(targets)
	}
	found := slices.Clone(targets[:first])
	for _, t := range targets[first+1:] {
		if holds(t) {
			found = append(found, t)
		}
	}
	return found
}

// queries returns the lists that show a selector's targets, and all that its step has touched.
func (sc *scene) queries(s *Step, sel *match.Selector) []kube.Query {
	queries := slices.Clone(sel.Queries)
	for i := range queries {
		if sc.state.steps[s].unfiltered {
			queries[i].Selector = ""
		}
	}
	return queries
}

// hasLists reports whether the snapshot has a step's lists. If not, they are now missing.
func (sc *scene) hasLists(s *Step) bool {
	for _, sel := range s.selectors {
		for _, q := range sc.queries(s, sel) {
			sc.view.List(s.Source, q)
		}
	}
	return sc.view.Complete()
}

// selectTargets returns the objects that a step still has to delete or change, and notes how the others have ended.
func (sc *scene) selectTargets(s *Step) []target {
	var targets []target
	attempts := sc.state.steps[s].attempts
	selected, present := uids{}, uids{}
	for _, sel := range s.selectors {
		for _, q := range sc.queries(s, sel) {
			found := sel.Select(sc.ctx, sc.view, q)
			if found.Err != nil {
				sc.found.fail(found.Err)
				return nil
			}
			if found.Unjudged != nil {
				sc.found.note(fmt.Sprintf("step %s passed over the objects for which its where fails, such as %v", s.Name, found.Unjudged))
			}
			targets = slices.Grow(targets, found.Count)
			for i, o := range found.Items {
				tried := attempts[o.UID] != nil
				if tried {
					present.Insert(o.UID)
				}
				// An object that was deleted is followed by its UID, whether it still matches or not.
				wanted := (found.Matched[i] || tried && s.Verb == step.Delete && o.Terminating()) && !s.isDone(o.Object)
				switch {
				case wanted && o.UID == "":
					sc.found.note(fmt.Sprintf("step %s passed over %s: they have no UID, so they are only views of other things", s.Name, o.Resource))
				case wanted && !selected.Has(o.UID):
					selected.Insert(o.UID)
					targets = append(targets, target{Object: o, selector: sel})
				}
			}
		}
	}
	sc.noteEnded(s, selected, present)
	return targets
}

// noteEnded observes the objects that a step took up, and that are no longer its targets.
func (sc *scene) noteEnded(s *Step, selected, present uids) {
	ended := targetsEnded{step: s, run: sc.run, present: present}
	for uid := range sc.state.steps[s].attempts {
		if !selected.Has(uid) {
			ended.uids = append(ended.uids, uid)
		}
	}
	if slices.Sort(ended.uids); len(ended.uids) > 0 {
		sc.found.observe(ended)
	}
}
