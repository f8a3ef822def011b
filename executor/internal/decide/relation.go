package decide

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// relation ties other objects to each target of a step: those that hold it in a guard, or go with it in a removal.
type relation struct {
	*selector
	// match is nil if every other object is tied to every target.
	match *step.Expr
}

func newRelation(others *step.Target, source snapshot.Source, match string, of *step.Step) (_ *relation, err error) {
	r := &relation{}
	if r.selector, err = newSelector(others, source, of, true); err != nil || match == "" {
		return r, err
	}
	r.match, err = step.Compile(match)
	return r, err
}

// others are the objects that a relation selects in one snapshot.
type others struct {
	all []snapshot.Object
	// absent and doubt are as in kube.List.
	absent     bool
	doubt, err error

	contents []step.Content
	// byKey and unkeyed split them, by index, on the side of the condition's join that reads `other`.
	byKey   map[string][]int
	unkeyed []int
	// tied caches the answer for each target.
	tied map[types.UID][]snapshot.Object
	// uids and namespaces index them, once covers has been called.
	uids       uids
	namespaces sets.Set[string]
}

// covers reports whether an object is one of the others, or lies in a namespace that is.
func (o *others) covers(object snapshot.Object) bool {
	if o.uids == nil {
		o.uids, o.namespaces = uids{}, sets.Set[string]{}
		for _, other := range o.all {
			if o.uids.Insert(other.UID); other.Resource.Is(kube.Namespaces) {
				o.namespaces.Insert(other.Name)
			}
		}
	}
	return o.uids.Has(object.UID) || o.namespaces.Has(object.Namespace)
}

// others reads what a relation selects. Unlike for a target, any error counts.
func (d *decider) others(r *relation) *others {
	return snapshot.Derive(d.view, r, func() *others {
		found := &others{byKey: map[string][]int{}, tied: map[types.UID][]snapshot.Object{}}
		for _, q := range r.queries {
			selected := d.selection(r.selector, q)
			found.absent, found.doubt, found.err = selected.Absent, selected.Doubt, cmp.Or(found.err, selected.Err, selected.unjudged)
			for i, o := range selected.Items {
				if selected.matched[i] {
					found.all = append(found.all, o)
				}
			}
		}
		// Most relations select nothing, and then need no bodies.
		for i := 0; i < len(found.all) && found.err == nil && r.match != nil; i++ {
			var content step.Content
			content, found.err = d.content(found.all[i], r.match, step.OtherVar)
			found.contents = append(found.contents, content)
			if key, ok := r.match.Join.OtherKey(r.vars(nil, content)); ok {
				found.byKey[key] = append(found.byKey[key], i)
			} else {
				found.unkeyed = append(found.unkeyed, i)
			}
		}
		return found
	})
}

// content returns as much of an object as an expression reads of the variable.
func (d *decider) content(o snapshot.Object, e *step.Expr, variable string) (_ step.Content, err error) {
	if e.NeedsBody(variable) {
		if o, err = d.view.Whole(o); err != nil {
			return nil, err
		}
	}
	return o.Content()
}

// tiedTo returns the other objects that a relation ties to a target.
func (d *decider) tiedTo(r *relation, t snapshot.Object) ([]snapshot.Object, error) {
	found := d.others(r)
	if found.err != nil || r.match == nil || len(found.all) == 0 {
		return found.all, found.err
	}
	if tied, known := found.tied[t.UID]; known {
		return tied, nil
	}
	content, err := d.content(t, r.match, step.ObjectVar)
	if err != nil || !d.view.Complete() {
		return nil, err
	}
	vars := r.vars(content, nil)
	var tied []snapshot.Object
	for _, i := range found.candidates(r.match.Join.ObjectKey(vars)) {
		vars.Other = found.contents[i]
		holds, err := r.holds(r.match, vars, d.view.Skew(r.source))
		if err != nil {
			return nil, newConditionError(err, found.all[i], t)
		} else if d.ctx.Err() != nil {
			return nil, d.ctx.Err()
		}
		if holds {
			tied = append(tied, found.all[i])
		}
	}
	found.tied[t.UID] = tied
	return tied, nil
}

// candidates returns the indexes of the others that may be tied to a target with this key, if it has one.
func (o *others) candidates(key string, keyed bool) []int {
	if keyed {
		return slices.Concat(o.byKey[key], o.unkeyed)
	}
	all := make([]int, len(o.all))
	for i := range all {
		all[i] = i
	}
	return all
}

// unjudged is the reason to block a target for which something could not be read or evaluated. An error that concerns the
// whole member ends it instead.
func (d *decider) unjudged(cause result.Cause, what string, err error) *reason {
	if _, ok := errors.AsType[conditionError](err); ok {
		return blockedf(cmp.Or(cause, result.CauseError), "%s: %s; correct the expression, with .?field where a field may be missing", what, diagnose.Clip(err.Error()))
	}
	if _, stopped := errors.AsType[*result.Stop](err); stopped || cause == "" && kube.IsConnectionFailure(err) {
		d.found.fail(err)
	}
	stop := diagnose.Explain(err)
	return blockedf(cmp.Or(cause, stop.Cause), "%s: %s", what, stop.Message)
}
