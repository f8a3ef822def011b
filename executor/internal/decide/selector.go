package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// selector is a policy's target, ready to be listed and matched.
type selector struct {
	*step.Target
	source  snapshot.Source
	queries []kube.Query
	labels  labels.Selector
	where   *step.Expr
	// of is the step, which has the variables of expressions.
	of      *step.Step
	objects map[types.NamespacedName]*step.ObjectRef
	// protects says that matching more spares more, as in a guard. What is unclear is then taken to match.
	protects bool
}

// conditionError is an expression that could not be evaluated for one object.
type conditionError struct{ error }

func newSelector(target *step.Target, source snapshot.Source, of *step.Step, protects bool) (_ *selector, err error) {
	s := &selector{Target: target, source: source, of: of, protects: protects}
	if s.labels, err = labels.Parse(target.Selector); err != nil {
		return nil, err
	}
	if target.Where != "" {
		if s.where, err = step.Compile(target.Where); err != nil {
			return nil, err
		}
	}
	if len(target.Objects) > 0 {
		s.objects = map[types.NamespacedName]*step.ObjectRef{}
		for i, ref := range target.Objects {
			s.objects[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}] = &target.Objects[i]
		}
	}

	q := kube.Query{Resource: resourceOf(target), Selector: target.Selector, Body: s.where != nil && s.where.NeedsBody(step.ObjectVar)}
	namespaces, names := target.Bounds()
	if len(names) == 1 && (!protects || names[0] == strings.ToLower(names[0])) {
		q.Name = names[0]
	}
	if len(namespaces) == 0 || len(namespaces) > step.MaxNamespacedLists {
		namespaces = []string{""}
	}
	for _, q.Namespace = range namespaces {
		s.queries = append(s.queries, q)
	}
	return s, nil
}

func resourceOf(t *step.Target) kube.Resource {
	resource, version, kind := t.Type()
	return kube.Resource{Group: resource.Group, Version: version, Name: resource.Resource, Kind: kind}
}

// matches judges one object. The error is a conditionError, or a fault of the whole target.
func (s *selector) matches(o snapshot.Object, skew time.Duration) (bool, error) {
	switch {
	case o.Namespace == "" && len(s.Namespaces)+len(s.ExceptNamespaces) > 0:
		return false, fmt.Errorf("%s have no namespace: select and except them by names, not by namespaces", s.Resource)
	case o.Namespace != "" && s.objects[types.NamespacedName{Name: o.Name}] != nil:
		return false, fmt.Errorf("%s are namespaced: give the namespace of %s", s.Resource, o.Name)
	case s.objects != nil && (s.ref(o) == nil || !s.ref(o).Selects(o)),
		len(s.Names) > 0 && !step.MatchAny(s.Names, o.Name) && (!s.protects || !matchesFolded(s.Names, o.Name)),
		len(s.Namespaces) > 0 && !step.MatchAny(s.Namespaces, o.Namespace),
		s.excepts(o), !s.labels.Matches(labels.Set(o.Labels)), !s.hasAge(o, skew):
		return false, nil
	case s.where == nil:
		return true, nil
	}
	content, err := o.Content()
	if err != nil {
		return false, err
	}
	holds, err := s.holds(s.where, s.vars(content, nil), skew)
	if err != nil && !errors.Is(err, step.ErrExprCost) {
		err = newConditionError(err, o)
	}
	return holds, err
}

// excepts reports whether one of the exceptions names an object, in any letter case where that spares it.
func (s *selector) excepts(o snapshot.Object) bool {
	return step.MatchAny(s.ExceptNames, o.Name) || !s.protects && matchesFolded(s.ExceptNames, o.Name) || step.MatchAny(s.ExceptNamespaces, o.Namespace)
}

func matchesFolded(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return step.MatchAny([]string{strings.ToLower(pattern)}, strings.ToLower(name))
	})
}

// hasAge goes by this machine's clock or by the server's, whichever spares more.
func (s *selector) hasAge(o snapshot.Object, skew time.Duration) bool {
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

func (s *selector) vars(object, other step.Content) step.Vars {
	vars := step.Vars{Object: object, Other: other, Params: s.of.Params}
	if s.of.Now != nil {
		vars.Now = s.of.Now.Time
	}
	return vars
}

// holds evaluates a condition by this machine's clock or by the server's, whichever spares more.
func (s *selector) holds(e *step.Expr, vars step.Vars, skew time.Duration) (bool, error) {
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
	return conditionError{fmt.Errorf("%s: %w", objects[0], err)}
}

func (s *selector) ref(o snapshot.Object) *step.ObjectRef {
	return s.objects[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}]
}

// namesNamespace reports whether the target spells the object's namespace out.
func (s *selector) namesNamespace(o snapshot.Object) bool {
	return s.objects != nil || slices.Contains(s.Namespaces, o.Namespace)
}

// selection is what a selector makes of one list.
type selection struct {
	snapshot.Listing
	matched []bool
	// unjudged is the first object for which the condition failed.
	unjudged error
}

func (d *decider) selection(s *selector, q kube.Query) *selection {
	type key struct {
		selector *selector
		query    kube.Query
	}
	return snapshot.Derive(d.view, key{s, q}, func() *selection {
		found := &selection{Listing: d.view.List(s.source, q)}
		found.matched = make([]bool, len(found.Items))
		for i := 0; i < len(found.Items) && found.Err == nil; i++ {
			var err error
			found.matched[i], err = s.matches(found.Items[i], d.view.Skew(s.source))
			if _, ok := errors.AsType[conditionError](err); ok {
				found.unjudged, err = cmp.Or(found.unjudged, err), nil
			}
			found.Err = cmp.Or(err, d.ctx.Err())
		}
		return found
	})
}
