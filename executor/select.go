package executor

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// item is an object as a pass has read it.
type item struct {
	*kube.Object
	// list is where it was read, and where a watch for it starts.
	list *kube.List
	// selector is nil for an object that goes with another.
	selector *selector
	with     types.UID
	// followed says that it is a dependent, which a retry has to look for.
	followed bool
}

func (it *item) ref(t *task) result.Ref {
	ref := result.Ref{Group: it.Resource.Group, Kind: it.Resource.Kind, Namespace: it.Namespace, Name: it.Name, UID: it.UID}
	if t.Side() == step.Hub {
		ref.On = step.Hub
	}
	return ref
}

func (it *item) record(t *task, outcome result.ObjectOutcome) result.Object {
	record := result.Object{Ref: it.ref(t), Step: t.Name, Outcome: outcome, With: it.with}
	if it.followed {
		record.Resource = it.Resource.String()
	}
	return record
}

// queries returns the lists that show a selector's targets, and all that the task has touched.
func (t *task) queries(sel *selector) []kube.Query {
	queries := slices.Clone(sel.queries)
	// An object that loses a label would look deleted.
	wide := sel.Selector != "" && t.verb == step.Delete && t.awaitsAny()
	for i := range queries {
		queries[i].Body = queries[i].Body || t.body
		if wide {
			queries[i].Selector = ""
		}
	}
	return queries
}

func (t *task) awaitsAny() bool {
	for _, a := range t.attempts {
		if !a.gone {
			return true
		}
	}
	return false
}

// selectTargets returns the objects that a task has still to act on, and settles those that it is done with.
func (p *pass) selectTargets(t *task) ([]*item, error) {
	var targets []*item
	selected, present := map[types.UID]bool{}, map[types.UID]bool{}
	for _, sel := range t.selectors {
		for _, q := range t.queries(sel) {
			list, err := p.list(t.cluster, q)()
			if err != nil {
				return nil, err
			}
			if list.Absent && !p.surveyed {
				p.absent[q.Resource.String()] = true
			}
			for _, o := range list.Items {
				if t.attempts[o.UID] != nil {
					present[o.UID] = true
				}
				it := item{Object: o, list: list, selector: sel}
				wanted, err := t.wants(&it)
				if _, ok := errors.AsType[conditionError](err); ok {
					p.noteOnce(sel, fmt.Sprintf("step %s passed over the objects for which its where fails, such as %v", t.Name, err))
				} else if err != nil {
					return nil, fmt.Errorf("step %s: %w", t.Name, err)
				}
				if wanted && !selected[o.UID] {
					selected[o.UID] = true
					targets = append(targets, new(it))
				}
			}
		}
	}
	for uid, a := range t.attempts {
		if !selected[uid] {
			delete(t.attempts, uid)
			p.settle(t, uid, a, present[uid])
		}
	}
	return targets, nil
}

// wants reports whether an object is a target that the step has not yet had its way with.
func (t *task) wants(it *item) (bool, error) {
	switch {
	case t.verb == step.Release && len(t.releasable(it.Object)) == 0, t.verb == step.Mark && t.isMarked(it.Object):
		return false, nil
	case it.selector == nil, t.verb == step.Delete && it.Terminating() && t.attempts[it.UID] != nil:
		return true, nil
	default:
		return it.selector.matches(it.Object)
	}
}

// settle records how an object that is no longer a target has ended.
func (r *run) settle(t *task, uid types.UID, a *attempt, present bool) {
	record, ok := r.ledger.Object(uid)
	if !ok {
		return
	}
	switch {
	case r.forced[uid]:
		record.Outcome = result.ObjectForced
	case t.verb == step.Delete && !present:
		record.Outcome = result.ObjectDeleted
	case t.verb == step.Delete, a.refusal != nil && !kube.MaybeApplied(a.refusal) && !a.decided:
		r.ledger.Forget(uid) // it stopped matching before anything was done to it
		return
	case t.verb == step.Release:
		record.Outcome = result.ObjectReleased
	default:
		record.Outcome = result.ObjectMarked
	}
	record.Cause, record.Message = "", ""
	r.ledger.Apply(result.Event{Objects: []result.Object{record}})
}
