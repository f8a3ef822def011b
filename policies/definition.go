package policies

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Definition is a built-in policy before its parameters are known.
type Definition struct {
	Name string
	// Summary is one line that says what the policy removes.
	Summary    string
	Parameters []Parameter
	// NoBackup is for a policy whose effect cannot be undone by creating objects. A run then saves nothing by default.
	NoBackup bool
	// Read, if set, turns the files that the parameters name into Saved.Source. It is the only place for
	// a policy to touch the file system, and is not called when a policy is reopened. What it returns goes
	// into reports, so it must hold no manifest body.
	Read func(Values) (source string, err error)
	// Build returns the policy's rules. It reads nothing. The values have passed their parameters' checks.
	Build func(values Values, source string) (Rules, error)
}

// Rules are what a policy does, given its parameters.
type Rules struct {
	// Eligible is as in Policy. Without it, every member is.
	Eligible func(m Member, now time.Time) error
	// Steps are the same for every member. Where Resolve is set they are only shown, as a typical answer,
	// and should name every resource that a real answer is known to.
	Steps []step.Step
	// Resolve works out one member's steps.
	Resolve func(ctx context.Context, env Env) (Resolution, error)
	// ExactNamespaces says that Steps name every namespace that a real answer does, apart from what Reads cover.
	// Roles are then narrowed to those namespaces, as they are without Resolve.
	ExactNamespaces bool
	// Check is as in Checker.
	Check func(ctx context.Context, env Env, targets []*kube.Object) error
	// Reads lists what Resolve and Check read, in all namespaces.
	Reads []Read
	// Remarks are sentences about steps and permissions that depend on the cluster.
	Remarks []string
}

// Read is a resource that a policy gets and lists to work out its steps.
type Read struct {
	// On is the member by default.
	On step.Side
	// Resource is as in step.Target, or * for every resource.
	Resource string
	// Delete says that Resolve may make its objects targets, although Steps do not show that.
	Delete bool
	// Release says the same of a step that takes finalizers off.
	Release bool
	// Create says that a step may create its objects.
	Create bool
}

func (r *Rules) eligible(m Member, now time.Time) error {
	if r.Eligible == nil {
		return nil
	}
	return r.Eligible(m, now)
}

func (r *Rules) check(ctx context.Context, env Env, targets []*kube.Object) error {
	if r.Check == nil {
		return nil
	}
	return r.Check(ctx, env, targets)
}

// resolve returns the rules' answer for one member, with ages turned into times.
func (r *Rules) resolve(ctx context.Context, env Env) (Resolution, error) {
	if r.Resolve != nil {
		return r.Resolve(ctx, env)
	}
	return Resolution{Steps: step.Resolve(r.Steps, env.Now)}, nil
}

// opened is the Policy that every origin yields.
type opened struct {
	saved Saved
	rules Rules
	// compiled is done once the expressions of the typical steps are in the compiler's cache.
	compiled sync.Once
}

func (p *opened) Saved() Saved { return p.saved }

func (p *opened) Eligible(m Member, now time.Time) error { return p.rules.eligible(m, now) }

func (p *opened) Resolve(ctx context.Context, env Env) (Resolution, error) {
	// A member's steps have mostly the same expressions, so those are compiled while its first answers are on their way.
	var compiling sync.WaitGroup
	defer compiling.Wait()
	if p.rules.Resolve != nil {
		compiling.Go(func() { p.compiled.Do(func() { _ = step.Validate(p.rules.Steps, nil) }) })
	}
	resolution, err := p.rules.resolve(ctx, env)
	if err != nil {
		return resolution, err
	}
	resolution.Steps = slices.Clip(resolution.Steps) // shared, so an append must copy
	return expandGroups(ctx, env, resolution)
}

func (p *opened) Check(ctx context.Context, env Env, targets []*kube.Object) error {
	return p.rules.check(ctx, env, targets)
}
