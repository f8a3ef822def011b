// Package match says which objects a policy's targets, guards and expressions mean in a snapshot. It does no I/O.
package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Selector is a policy's target, ready to be listed and matched.
type Selector struct {
	*step.Target
	Source snapshot.Source
	// Queries are the lists that show its objects.
	Queries []kube.Query
	// Condition is its where, and nil if it has none.
	Condition *step.Expr

	labels labels.Selector
	// of is the step, which has the variables of expressions.
	of      *step.Step
	objects map[types.NamespacedName]*step.ObjectRef
	// protects says that matching more spares more, as in a guard. What is unclear is then taken to match.
	protects bool
}

// ConditionError is an expression that could not be evaluated for one object.
type ConditionError struct{ error }

// NewSelector returns the selector of a target that a step acts on.
func NewSelector(target *step.Target, source snapshot.Source, of *step.Step) (*Selector, error) {
	return newSelector(target, source, of, false)
}

func newSelector(target *step.Target, source snapshot.Source, of *step.Step, protects bool) (_ *Selector, err error) {
	s := &Selector{Target: target, Source: source, of: of, protects: protects}
	if s.labels, err = labels.Parse(target.Selector); err != nil {
		return nil, err
	}
	if target.Where != "" {
		if s.Condition, err = step.Compile(target.Where); err != nil {
			return nil, err
		}
	}
	if len(target.Objects) > 0 {
		s.objects = map[types.NamespacedName]*step.ObjectRef{}
		for i, ref := range target.Objects {
			s.objects[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}] = &target.Objects[i]
		}
	}

	q := kube.Query{Resource: ResourceOf(target), Selector: target.Selector, Body: s.Condition != nil && s.Condition.NeedsBody(step.ObjectVar)}
	namespaces, only := target.Bounds()
	if len(only) == 1 && (!protects || only[0] == strings.ToLower(only[0])) {
		q.Name = only[0]
	}
	if len(namespaces) == 0 || len(namespaces) > step.MaxNamespacedLists {
		namespaces = []string{""}
	}
	for _, q.Namespace = range namespaces {
		s.Queries = append(s.Queries, q)
	}
	return s, nil
}

// ResourceOf returns the resource that a target names.
func ResourceOf(t *step.Target) kube.Resource {
	resource, version, kind := t.Type()
	return kube.Resource{Group: resource.Group, Version: version, Name: resource.Resource, Kind: kind}
}

// Matches judges one object. The error is a ConditionError, or a fault of the whole target.
func (s *Selector) Matches(o snapshot.Object, skew time.Duration) (bool, error) {
	switch {
	case o.Namespace == "" && len(s.Namespaces)+len(s.ExceptNamespaces) > 0:
		return false, fmt.Errorf("%s have no namespace: select and except them by names, not by namespaces", s.Resource)
	case o.Namespace != "" && s.objects[types.NamespacedName{Name: o.Name}] != nil:
		return false, fmt.Errorf("%s are namespaced: give the namespace of %s", s.Resource, o.Name)
	case s.objects != nil && (s.ref(o) == nil || !s.ref(o).Selects(o)),
		len(s.Names) > 0 && !step.MatchAny(s.Names, o.Name) && (!s.protects || !matchesFolded(s.Names, o.Name)),
		len(s.Namespaces) > 0 && !step.MatchAny(s.Namespaces, o.Namespace),
		s.Excepts(o), !s.labels.Matches(labels.Set(o.Labels)), !s.hasAge(o, skew):
		return false, nil
	case s.Condition == nil:
		return true, nil
	}
	content, err := contentOf(o.Object, s.Condition.Use(step.ObjectVar))
	if err != nil {
		return false, err
	}
	holds, err := s.holds(s.Condition, s.vars(content, nil), skew)
	if err != nil && !errors.Is(err, step.ErrExprCost) {
		err = newConditionError(err, o)
	}
	return holds, err
}

// Excepts reports whether one of the exceptions names an object, in any letter case where that spares it.
func (s *Selector) Excepts(o snapshot.Object) bool {
	return step.MatchAny(s.ExceptNames, o.Name) || !s.protects && matchesFolded(s.ExceptNames, o.Name) || step.MatchAny(s.ExceptNamespaces, o.Namespace)
}

func matchesFolded(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return step.MatchAny([]string{strings.ToLower(pattern)}, strings.ToLower(name))
	})
}

// hasAge goes by this machine's clock or by the server's, whichever spares more.
func (s *Selector) hasAge(o snapshot.Object, skew time.Duration) bool {
	if s.CreatedBefore == nil && s.CreatedAfter == nil {
		return true
	}
	created := o.CreationTimestamp.Time
	within := func(shift time.Duration) bool {
		return (s.CreatedBefore == nil || created.Before(s.CreatedBefore.Add(shift))) &&
			(s.CreatedAfter == nil || !created.Before(s.CreatedAfter.Add(shift)))
	}
	if s.protects {
		return created.IsZero() || within(0) || within(skew)
	}
	return !created.IsZero() && within(0) && within(skew)
}

func (s *Selector) vars(object, other step.Content) step.Vars {
	vars := step.Vars{Object: object, Other: other, Params: s.of.Params}
	if s.of.Now != nil {
		vars.Now = s.of.Now.Time
	}
	return vars
}

// holds evaluates a condition by this machine's clock or by the server's, whichever spares more.
func (s *Selector) holds(e *step.Expr, vars step.Vars, skew time.Duration) (bool, error) {
	holds, err := e.Holds(vars)
	if err != nil || holds == s.protects || skew == 0 || s.of.Now == nil {
		return holds, err
	}
	vars.Now = vars.Now.Add(skew)
	return e.Holds(vars)
}

// newConditionError leaves out an evaluation's message where it might quote a Secret.
func newConditionError(err error, objects ...snapshot.Object) error {
	if slices.ContainsFunc(objects, func(o snapshot.Object) bool { return o.Resource.Is(kube.Secrets) }) {
		err = errors.New("the expression cannot be evaluated")
	}
	return ConditionError{fmt.Errorf("%s: %w", objects[0], err)}
}

func (s *Selector) ref(o snapshot.Object) *step.ObjectRef {
	return s.objects[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}]
}

// NamesNamespace reports whether the target spells the object's namespace out.
func (s *Selector) NamesNamespace(o snapshot.Object) bool {
	return s.objects != nil || slices.Contains(s.Namespaces, o.Namespace)
}

// Selection is what a selector makes of one list.
type Selection struct {
	snapshot.Listing
	// Matched says, for each item, whether it is selected.
	Matched []bool
	// Count is how many are.
	Count int
	// Unjudged is the first object for which the condition failed.
	Unjudged error
}

// Select judges the objects of one list. ctx is only asked whether to give up.
func (s *Selector) Select(ctx context.Context, view *snapshot.View, q kube.Query) *Selection {
	type key struct {
		selector *Selector
		query    kube.Query
	}
	return snapshot.Derive(view, key{s, q}, func() *Selection {
		found := &Selection{Listing: view.List(s.Source, q)}
		found.Matched = make([]bool, len(found.Items))
		for i := 0; i < len(found.Items) && found.Err == nil; i++ {
			var err error
			found.Matched[i], err = s.Matches(found.Items[i], view.Skew(s.Source))
			if _, ok := errors.AsType[ConditionError](err); ok {
				found.Unjudged, err = cmp.Or(found.Unjudged, err), nil
			}
			if found.Err = cmp.Or(err, ctx.Err()); found.Matched[i] {
				found.Count++
			}
		}
		return found
	})
}

// HasResourceOf reports whether an object is of the selector's resource. If that cannot be told, it is taken to be.
func (s *Selector) HasResourceOf(view *snapshot.View, o snapshot.Object) bool {
	if _, builtIn := names.BuiltIn(s.Resource); builtIn {
		return ResourceOf(s.Target).Is(*o.Resource)
	}
	return slices.ContainsFunc(s.Queries, func(q kube.Query) bool {
		list := view.List(s.Source, q)
		return list.Err != nil || len(list.Items) > 0 && list.Items[0].Resource.Is(*o.Resource)
	})
}

// Holds evaluates one of a step's conditions for an object.
func Holds(view *snapshot.View, of *step.Step, condition *step.Expr, o snapshot.Object) (bool, error) {
	content, err := Content(view, o, condition, step.ObjectVar)
	if err != nil {
		return false, err
	}
	return condition.Holds((&Selector{of: of}).vars(content, nil))
}
