package policies

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// expandGroups replaces each pattern in a target's resource by the resources that the member serves under it.
func expandGroups(ctx context.Context, env Env, r Resolution) (Resolution, error) {
	if !slices.ContainsFunc(r.Steps, func(s step.Step) bool { return s.HasGroupPattern() }) {
		return r, nil
	}
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return Resolution{}, err
	}
	catalog, err := member.Discover(ctx)
	if err != nil {
		return Resolution{}, err
	}
	e := groupExpander{catalog: catalog, unserved: sets.New[string]()}
	steps := r.Steps
	r.Steps = nil
	for i := range steps {
		expanded := steps[i].Expand(e.expand)
		if _, targets := expanded.Action(); len(targets) > 0 {
			r.Steps = append(r.Steps, expanded)
		}
	}
	for _, pattern := range sets.List(e.unserved) {
		r.Notes = append(r.Notes, "no resource that is served matches "+pattern)
	}
	return r, e.err
}

type groupExpander struct {
	catalog  *kube.Catalog
	unserved sets.Set[string]
	err      error
}

func (e *groupExpander) expand(t step.Target) (targets []step.Target) {
	domain, ok := t.GroupPattern()
	if !ok {
		return []step.Target{t}
	}
	for _, stale := range e.catalog.Stale {
		if step.InDomain(stale.Group, domain) {
			e.err = &Refusal{Reason: "unlistable", Message: fmt.Sprintf(
				"%s covers %s, whose API does not answer: repair it, or delete the APIService %s.%s", t.Resource, stale, stale.Version, stale.Group)}
		}
	}
	for _, served := range e.catalog.Resources {
		if !served.Deletable || !step.InDomain(served.Group, domain) || step.IsBuiltIn(served.GroupResource()) || t.Namespaces != nil && !served.Namespaced {
			continue
		}
		one := t
		one.Resource, one.Version, one.Kind = served.GroupResource().String(), served.Version, served.Kind
		if !served.Namespaced {
			one.ExceptNamespaces = nil
		}
		targets = append(targets, one)
	}
	if len(targets) == 0 {
		e.unserved.Insert(t.Resource)
	}
	return targets
}
