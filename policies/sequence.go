package policies

import (
	"context"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Named returns the rules with their steps' names after a prefix and a slash.
func (r Rules) Named(prefix string) Rules {
	return r.mapSteps(func(s *step.Step) { s.Name = prefix + "/" + s.Name })
}

// mapSteps returns rules that yield a changed copy of each step.
func (r Rules) mapSteps(change func(*step.Step)) Rules {
	changed := func(steps []step.Step) []step.Step {
		steps = slices.Clone(steps)
		for i := range steps {
			change(&steps[i])
		}
		return steps
	}
	r.Steps = changed(r.Steps)
	if resolve := r.Resolve; resolve != nil {
		r.Resolve = func(ctx context.Context, env Env) (Resolution, error) {
			resolution, err := resolve(ctx, env)
			resolution.Steps = changed(resolution.Steps)
			return resolution, err
		}
	}
	return r
}

// Sequence returns rules that carry out each part's steps in turn, on the members that every part accepts.
// All parts are resolved before the first step acts.
func Sequence(parts ...Rules) Rules {
	whole := Rules{ExactNamespaces: true, Eligible: func(m Member, now time.Time) error {
		for i := range parts {
			if err := parts[i].eligible(m, now); err != nil {
				return err
			}
		}
		return nil
	}}
	whole.Check = func(ctx context.Context, env Env, targets []*kube.Object) error {
		for i := range parts {
			if err := parts[i].check(ctx, env, targets); err != nil {
				return err
			}
		}
		return nil
	}
	for _, part := range parts {
		whole.Steps = append(whole.Steps, part.Steps...)
		whole.Reads = append(whole.Reads, part.Reads...)
		whole.Remarks = append(whole.Remarks, part.Remarks...)
		if part.Resolve != nil {
			whole.ExactNamespaces = whole.ExactNamespaces && part.ExactNamespaces
			whole.Resolve = func(ctx context.Context, env Env) (Resolution, error) { return resolveAll(ctx, env, parts) }
		}
	}
	return whole
}

func resolveAll(ctx context.Context, env Env, parts []Rules) (Resolution, error) {
	if len(parts) == 1 {
		return parts[0].resolve(ctx, env) // one part's reason explains the whole only if it is the whole
	}
	var whole Resolution
	for i := range parts {
		part, err := parts[i].resolve(ctx, env)
		if err != nil {
			return Resolution{}, err
		}
		whole.Steps = append(whole.Steps, part.Steps...)
		whole.Notes = append(whole.Notes, part.Notes...)
	}
	return whole, nil
}
