package executor

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// maxNamespacedLists is how many namespaces are listed one by one, which needs no cluster-wide
// permission, before one list of them all is cheaper.
const maxNamespacedLists = 8

// selector is a target that is ready to be listed and matched.
type selector struct {
	*step.Target
	queries []kube.Query
	labels  labels.Selector
	where   *step.Expr
	params  map[string]string
	objects map[types.NamespacedName]*step.ObjectRef
}

// conditionError is an expression that could not be evaluated for one object.
type conditionError struct{ error }

func newSelector(target *step.Target, params map[string]string) (_ *selector, err error) {
	s := &selector{Target: target, params: params}
	if target.OlderThan != nil {
		return nil, errors.New("olderThan has not been turned into a time: pass the steps through step.Resolve")
	}
	if s.labels, err = labels.Parse(target.Selector); err != nil {
		return nil, err
	}
	if target.Where != "" {
		if s.where, err = step.Compile(target.Where); err != nil {
			return nil, err
		}
	}
	names, namespaces := target.Names, target.Namespaces
	if len(target.Objects) > 0 {
		s.objects, names, namespaces = map[types.NamespacedName]*step.ObjectRef{}, nil, nil
		for i, ref := range target.Objects {
			s.objects[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}] = &target.Objects[i]
			names, namespaces = append(names, ref.Name), append(namespaces, ref.Namespace)
		}
	}

	resource, version, kind := target.Type()
	q := kube.Query{
		Resource: kube.Resource{Group: resource.Group, Version: version, Name: resource.Resource, Kind: kind},
		Selector: target.Selector,
		Body:     s.where != nil && s.where.NeedsBody(step.ObjectVar),
	}
	if len(names) == 1 && !step.IsPattern(names[0]) {
		q.Name = names[0]
	}
	namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	if len(namespaces) == 0 || len(namespaces) > maxNamespacedLists || namespaces[0] == "" || slices.ContainsFunc(namespaces, step.IsPattern) {
		namespaces = []string{""}
	}
	for _, q.Namespace = range namespaces {
		s.queries = append(s.queries, q)
	}
	return s, nil
}

// matches judges one object. The error is a conditionError, or a fault of the whole target.
func (s *selector) matches(o *kube.Object) (bool, error) {
	if o.Namespace == "" && len(s.Namespaces) > 0 {
		return false, fmt.Errorf("%s have no namespace: select them by names, not by namespaces", s.Resource)
	}
	if s.objects != nil {
		if o.Namespace != "" && s.objects[types.NamespacedName{Name: o.Name}] != nil {
			return false, fmt.Errorf("%s are namespaced: give the namespace of %s", s.Resource, o.Name)
		}
		if ref := s.ref(o); ref == nil || !ref.Selects(o) {
			return false, nil
		}
	}
	switch {
	case len(s.Names) > 0 && !step.MatchAny(s.Names, o.Name),
		len(s.Namespaces) > 0 && !step.MatchAny(s.Namespaces, o.Namespace),
		step.MatchAny(s.ExceptNames, o.Name),
		step.MatchAny(s.ExceptNamespaces, o.Namespace),
		!s.labels.Matches(labels.Set(o.Labels)),
		s.CreatedBefore != nil && (o.CreationTimestamp.IsZero() || !o.CreationTimestamp.Before(s.CreatedBefore)):
		return false, nil
	case s.where == nil:
		return true, nil
	}
	content, err := o.Content()
	if err != nil {
		return false, err
	}
	holds, err := s.where.Holds(step.Vars{Object: content, Params: s.params})
	if err != nil && !errors.Is(err, step.ErrExprCost) {
		err = newConditionError(err, o)
	}
	return holds, err
}

// newConditionError leaves out an evaluation's message where it might quote a Secret.
func newConditionError(err error, objects ...*kube.Object) error {
	if slices.ContainsFunc(objects, func(o *kube.Object) bool { return o.Resource.Is(kube.Secrets) }) {
		err = errors.New("the expression cannot be evaluated")
	}
	return conditionError{fmt.Errorf("%s: %w", describe(objects[0]), err)}
}

func (s *selector) ref(o *kube.Object) *step.ObjectRef {
	return s.objects[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}]
}

// namesNamespace reports whether the target spells the object's namespace out.
func (s *selector) namesNamespace(o *kube.Object) bool {
	return s.objects != nil || slices.Contains(s.Namespaces, o.Namespace)
}
