package executor

import (
	"context"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// plan notes what a task would do to its targets, and from then on counts them as gone.
func (p *pass) plan(ctx context.Context, t *task, targets []*item) error {
	_, along, err := p.checkCascades(ctx, t, t.removing(targets))
	if err != nil {
		return err
	}
	targets = p.unobstructed(t, targets)
	if len(targets) == 0 {
		return nil
	}
	p.planned = true
	p.leftovers = append(p.leftovers, t.Leaves...)
	p.findings = append(p.findings, along...)
	for _, it := range targets {
		p.find(t, it, finding{outcome: result.ObjectPlanned})
	}

	// What force would take before the targets is part of the plan, or pinning would rule it out.
	var first []*item
	for _, dependents := range t.first {
		items, err := p.selectTargets(dependents)
		if err != nil {
			return err
		}
		for _, it := range items {
			if _, held, err := p.protection(ctx, dependents, it); err != nil {
				return err
			} else if !held && !p.doomed[it.UID] {
				it.with, first = targets[0].UID, append(first, it)
				p.find(dependents, it, finding{outcome: result.ObjectCascade})
			}
		}
		if err := p.preview(dependents, items); err != nil {
			return err
		}
	}
	if len(first) > 0 {
		if err := p.planContents(t, first); err != nil {
			return err
		}
	}
	return p.preview(t, targets)
}

// planContents adds what goes with objects that only force would delete. That it blocks is found out then.
func (p *pass) planContents(t *task, items []*item) error {
	f, err := p.familyOf(t.cluster, items)
	if err != nil {
		return err
	}
	c := &cascade{pass: p, task: t, family: f, going: p.doomed}
	for _, it := range items {
		members, err := c.of(it)
		if err != nil {
			return err
		}
		for _, member := range members {
			member.with = it.with
		}
		p.findings = append(p.findings, c.accept(it, members)...)
	}
	return nil
}

// preview notes what force would strip from those targets that are terminating already, and from their
// contents. In a plan with --force, it does so for all of them.
func (p *pass) preview(t *task, targets []*item) error {
	var items []*item
	for _, it := range targets {
		if _, forbidden := p.obstacles[it.UID]; forbidden || !it.Terminating() && (!p.Force || t.verb != step.Delete) || t.verb == step.Release && !t.releaseIsForce(it.Object) {
			continue
		}
		items = append(items, it)
		if it.Resource.Is(kube.Namespaces) && t.verb == step.Delete && t.Force != nil {
			f, err := p.census(t.cluster, scope{reach: wholeCluster})()
			if err != nil {
				return err
			}
			items = append(items, f.items(f.Contents[it.Name], it.UID)...)
		}
	}
	items = slices.DeleteFunc(items, func(it *item) bool {
		return len(t.forceable(it.Object)) == 0 && !it.Resource.Is(kube.Namespaces) || step.KeptBy(it, t.marks, p.started) != ""
	})
	if err := p.readBodies(t, items); err != nil {
		return err
	}
	for _, it := range items {
		if finalizers := t.forceable(it.Object); len(finalizers) > 0 {
			d := p.decision(t, it, result.ActionWithheld, finalizers, "this is a plan; --force would take these finalizers off once the wait is over")
			d.Forceable = true
			p.withheld = append(p.withheld, d)
		}
	}
	return nil
}

// defers reports whether a guard must be left for the run to judge, because what it sees now depends on
// earlier steps. Objects that those steps remove are taken out of its sight.
func (p *pass) defers(t *task, g *guard) bool {
	seen := len(g.others)
	g.others = slices.DeleteFunc(g.others, func(other *item) bool { return p.doomed[other.UID] })
	deferred := len(g.others) > 0 && g.Wait != nil && p.planned
	if deferred || len(g.others) < seen {
		p.note("step " + t.Name + ": the guard on " + g.Exists.Resource + " depends on the steps before it, so it is deferred to the run")
	}
	if g.match != nil {
		g.err = g.index()
	}
	return deferred
}
