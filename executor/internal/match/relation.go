package match

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Relation ties other objects to each target of a step: those that hold it in a guard, or go with it in a removal.
type Relation struct {
	*Selector
	// Match is nil if every other object is tied to every target.
	Match *step.Expr
}

// NewRelation returns a relation whose condition is match, which may be empty.
func NewRelation(others *step.Target, source snapshot.Source, match string, of *step.Step) (_ *Relation, err error) {
	r := &Relation{}
	if r.Selector, err = newSelector(others, source, of, true); err != nil || match == "" {
		return r, err
	}
	r.Match, err = step.Compile(match)
	return r, err
}

// Near returns a relation that ties the same objects to these targets, and lists only their namespaces where that is enough.
func (r *Relation) Near(view *snapshot.View, targets []snapshot.Object) *Relation {
	namespaces := sets.New[string]()
	for _, t := range targets {
		namespaces.Insert(t.Namespace)
	}
	if r.Match == nil || !r.Match.SameNamespace || r.Queries[0].Namespace != "" || namespaces.Has("") || namespaces.Len() > step.MaxNamespacedLists {
		return r
	}
	type key struct {
		relation   *Relation
		namespaces string
	}
	sorted := sets.List(namespaces)
	return snapshot.Derive(view, key{r, strings.Join(sorted, ",")}, func() *Relation {
		near, q := *r.Selector, r.Queries[0]
		near.Queries = nil
		for _, q.Namespace = range sorted {
			near.Queries = append(near.Queries, q)
		}
		return &Relation{&near, r.Match}
	})
}

// Others are the objects that a relation selects in one snapshot.
type Others struct {
	All []snapshot.Object
	// Absent and Doubt are as in kube.List.
	Absent     bool
	Doubt, Err error

	contents []step.Content
	// byKey and unkeyed split them, by index, on the side of the condition's join that reads `other`.
	byKey   map[string][]int
	unkeyed []int
	// tied caches the answer for each target.
	tied map[types.UID][]snapshot.Object
	// uids and namespaces index them, once Covers has been called.
	uids       sets.Set[types.UID]
	namespaces sets.Set[string]
}

// Covers reports whether an object is one of the others, or lies in a namespace that is.
func (o *Others) Covers(object snapshot.Object) bool {
	if o.uids == nil {
		o.uids, o.namespaces = sets.Set[types.UID]{}, sets.Set[string]{}
		for _, other := range o.All {
			if o.uids.Insert(other.UID); other.Resource.Is(kube.Namespaces) {
				o.namespaces.Insert(other.Name)
			}
		}
	}
	return o.uids.Has(object.UID) || o.namespaces.Has(object.Namespace)
}

// Others reads what a relation selects. Unlike for a target, any error counts.
func (r *Relation) Others(ctx context.Context, view *snapshot.View) *Others {
	return snapshot.Derive(view, r, func() *Others {
		found := &Others{byKey: map[string][]int{}, tied: map[types.UID][]snapshot.Object{}}
		for _, q := range r.Queries {
			selected := r.Select(ctx, view, q)
			found.Absent, found.Doubt, found.Err = selected.Absent, selected.Doubt, cmp.Or(found.Err, selected.Err, selected.Unjudged)
			for i, o := range selected.Items {
				if selected.Matched[i] {
					found.All = append(found.All, o)
				}
			}
		}
		// Most relations select nothing, and then need no bodies.
		for i := 0; i < len(found.All) && found.Err == nil && r.Match != nil; i++ {
			var content step.Content
			content, found.Err = Content(view, found.All[i], r.Match, step.OtherVar)
			found.contents = append(found.contents, content)
			value, known := r.Match.Join.OtherKey(r.vars(nil, content))
			if key, ok := r.keyOf(found.All[i], value); known && ok {
				found.byKey[key] = append(found.byKey[key], i)
			} else {
				found.unkeyed = append(found.unkeyed, i)
			}
		}
		return found
	})
}

// TiedTo returns the other objects that a relation ties to a target.
func (r *Relation) TiedTo(ctx context.Context, view *snapshot.View, t snapshot.Object) ([]snapshot.Object, error) {
	found := r.Others(ctx, view)
	if found.Err != nil || r.Match == nil || len(found.All) == 0 {
		return found.All, found.Err
	}
	if tied, known := found.tied[t.UID]; known {
		return tied, nil
	}
	content, err := Content(view, t, r.Match, step.ObjectVar)
	if err != nil || !view.Complete() {
		return nil, err
	}
	vars := r.vars(content, nil)
	var tied []snapshot.Object
	value, known := r.Match.Join.ObjectKey(vars)
	key, ok := r.keyOf(t, value)
	for _, i := range found.candidates(key, known && ok) {
		vars.Other = found.contents[i]
		holds, err := r.holds(r.Match, vars, view.Skew(r.Source))
		if err != nil {
			return nil, newConditionError(err, found.All[i], t)
		} else if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if holds {
			tied = append(tied, found.All[i])
		}
	}
	found.tied[t.UID] = tied
	return tied, nil
}

// keyOf adds the namespace to an object's side of the join, where the condition compares that too. For an object
// without one there is no key, so that the condition is evaluated, and fails.
func (r *Relation) keyOf(o snapshot.Object, value string) (_ string, ok bool) {
	if !r.Match.SameNamespace {
		return value, true
	}
	return o.Namespace + "/" + value, o.Namespace != ""
}

// candidates returns the indexes of the others that may be tied to a target with this key, if it has one.
func (o *Others) candidates(key string, keyed bool) []int {
	if keyed {
		return slices.Concat(o.byKey[key], o.unkeyed)
	}
	all := make([]int, len(o.All))
	for i := range all {
		all[i] = i
	}
	return all
}
