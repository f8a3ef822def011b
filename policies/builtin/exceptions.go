package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// exceptions are what the parameter exceptResources means on one member.
type exceptions struct {
	// groups are patterns for API groups. They also cover a group that does not answer.
	groups    []string
	resources []kube.Served
}

// resolveExceptions blocks the member if an item is ambiguous, or matches nothing and may be a typing error.
func resolveExceptions(ctx context.Context, member *kube.Reader, items []string) (e exceptions, _ error) {
	if len(items) == 0 {
		return e, nil
	}
	catalog, err := member.Discover(ctx)
	if err != nil {
		return e, err
	}
	for _, item := range items {
		if e.groups = append(e.groups, strings.ToLower(item)); strings.Contains(item, ".") {
			e.groups = append(e.groups, "*."+strings.ToLower(item))
		}
	}
	for _, served := range catalog.Resources {
		if e.coversGroup(served.Group) || slices.ContainsFunc(items, func(item string) bool { return matchesPattern(item, served) }) {
			e.resources = append(e.resources, served)
		}
	}
	for _, item := range items {
		if step.IsPattern(item) {
			continue
		}
		switch served, found, err := member.ResolveException(ctx, item); {
		case found && !e.cover(served.GroupResource()):
			e.resources = append(e.resources, served)
		case kube.IsConnectionFailure(err), err != nil && ctx.Err() != nil:
			return e, err
		case err != nil && !isGroup(catalog, strings.ToLower(item)):
			return e, unresolved("exceptResources", err)
		}
	}
	return e, nil
}

func (e exceptions) withGroups(groups []string) exceptions {
	e.groups = slices.Concat(e.groups, groups)
	return e
}

func (e exceptions) coversGroup(group string) bool {
	return group != "" && step.MatchAny(e.groups, group)
}

func (e exceptions) cover(resource schema.GroupResource) bool {
	return e.coversGroup(resource.Group) || slices.ContainsFunc(e.resources, func(s kube.Served) bool { return s.GroupResource() == resource })
}

// in selects the excepted objects in a namespace or, for "", everywhere.
func (e exceptions) in(namespace string) (targets []step.Target) {
	for _, served := range e.resources {
		if served.Deletable && (namespace == "" || served.Namespaced) {
			targets = append(targets, within(namespace, every(targetOf(served.Resource))))
		}
	}
	return targets
}

// matchesPattern reports whether item is a pattern that fits one of the resource's names.
func matchesPattern(item string, served kube.Served) bool {
	all := served.Names()
	return step.IsPattern(item) && slices.ContainsFunc(append([]string{all.Plural, all.Singular, all.Kind}, all.Short...), func(word string) bool {
		pattern, word := []string{strings.ToLower(item)}, strings.ToLower(word)
		return step.MatchAny(pattern, word) || step.MatchAny(pattern, word+"."+all.Group)
	})
}

// isGroup reports whether an item names an API group: one that the member has, or one like velero.io that it lacks and
// that resembles none of its resources.
func isGroup(catalog *kube.Catalog, item string) bool {
	isItem := func(group string) bool {
		return group == item || strings.Contains(item, ".") && strings.HasSuffix(group, "."+item)
	}
	if slices.ContainsFunc(catalog.Stale, func(gv schema.GroupVersion) bool { return isItem(gv.Group) }) ||
		slices.ContainsFunc(catalog.Resources, func(s kube.Served) bool { return isItem(s.Group) }) {
		return true
	}
	name := names.Parse(item)
	return name.Group != "" && !strings.Contains(name.Group, ".") &&
		!slices.ContainsFunc(catalog.Resources, func(s kube.Served) bool { return name.HasWordOf(s.Names()) || name.HasGroup(s.Group) })
}

// resolveResources returns the resources that the member serves under the names, and the names that it lacks.
func resolveResources(ctx context.Context, member *kube.Reader, items []string) (served []kube.Served, absent []string, _ error) {
	for _, item := range items {
		switch resource, err := member.Resolve(ctx, item); {
		case errors.Is(err, kube.ErrAbsent):
			absent = append(absent, item)
		case err != nil:
			return nil, nil, fmt.Errorf("parameter resources: %w", err)
		case !slices.ContainsFunc(served, func(s kube.Served) bool { return s.Is(resource.Resource) }):
			served = append(served, resource)
		}
	}
	return served, absent, nil
}

func unresolved(parameter string, err error) *policies.Refusal {
	return &policies.Refusal{Reason: "unresolved-exception", Message: fmt.Sprintf("The parameter %s cannot be followed: %v.", parameter, err)}
}
