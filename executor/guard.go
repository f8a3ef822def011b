package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// guard is a step's guard, with the other objects that one pass found. It is safe for concurrent use.
type guard struct {
	*step.Guard
	cluster *kube.Cluster
	params  map[string]string
	// err blocks every target.
	err    error
	others []*item

	match    *step.Expr
	contents map[*item]step.Content
	// byKey and unkeyed split the others by the condition's join.
	byKey   map[string][]*item
	unkeyed []*item
}

type guards []*guard

// openGuards reads what a task's guards look at, and gives those with a wait their time.
func (p *pass) openGuards(ctx context.Context, t *task, targets []*item) (guards, error) {
	p.prefetchGuards(t)
	var open guards
	for i := range t.Unless {
		// What one guard holds, a later one need not wait for.
		if i > 0 {
			targets = slices.DeleteFunc(slices.Clone(targets), func(it *item) bool {
				_, held := open.hold(it)
				return held
			})
		}
		if len(targets) == 0 {
			break
		}
		g := &guard{Guard: &t.Unless[i], params: t.Params}
		if !slices.ContainsFunc(targets, g.covers) {
			continue
		}
		g.err = p.readGuard(ctx, t, g)
		if _, stopped := errors.AsType[*result.Stop](g.err); stopped || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), g.err)
		}
		if g.err == nil && g.match != nil && !t.body && g.match.NeedsBody(step.ObjectVar) {
			t.body = true
			return nil, errReadAgain
		}
		if g.err == nil && p.DryRun && p.defers(t, g) {
			continue
		}
		if err := p.awaitGuard(ctx, t, g, targets); err != nil {
			return nil, err
		}
		open = append(open, g)
	}
	return open, nil
}

func (p *pass) prefetchGuards(t *task) {
	for i := range t.Unless {
		g := &t.Unless[i]
		if sel, err := newSelector(&g.Exists, t.Params); err == nil && g.Via == nil {
			for _, q := range sel.queries {
				p.list(p.cluster(cmp.Or(g.On, t.Side())), q)
			}
		}
	}
}

func (p *pass) readGuard(ctx context.Context, t *task, g *guard) (err error) {
	if g.cluster, err = p.guardCluster(ctx, t, g.Guard); err != nil {
		return err
	}
	sel, err := newSelector(&g.Exists, t.Params)
	if err != nil {
		return err
	}
	// Most guards find nothing, and then need neither bodies nor their condition.
	if g.others, err = p.matching(g.cluster, sel, false); err != nil || len(g.others) == 0 || g.Match == "" {
		return err
	}
	if g.match, err = step.Compile(g.Match); err != nil {
		return err
	}
	if g.others, err = p.matching(g.cluster, sel, g.match.NeedsBody(step.OtherVar)); err != nil {
		return err
	}
	return g.index()
}

// matching returns what a selector selects. Unlike for a target, any error counts.
func (p *pass) matching(cluster *kube.Cluster, sel *selector, body bool) ([]*item, error) {
	var items []*item
	for _, q := range sel.queries {
		q.Body = q.Body || body
		list, err := p.list(cluster, q)()
		if err != nil {
			return nil, err
		}
		if list.Absent && sel.Version == "" {
			p.note("a guard holds nothing back, as " + sel.Resource + " is not served; if it should be, check the spelling")
		}
		for _, o := range list.Items {
			if matches, err := sel.matches(o); err != nil {
				return nil, err
			} else if matches {
				items = append(items, &item{Object: o, list: list, selector: sel})
			}
		}
	}
	return items, nil
}

func (g *guard) index() (err error) {
	g.contents, g.byKey, g.unkeyed = map[*item]step.Content{}, map[string][]*item{}, nil
	for _, other := range g.others {
		if g.contents[other], err = other.Content(); err != nil {
			return err
		}
		if g.match.Join != nil {
			if key, ok := g.match.Join.OtherKey(step.Vars{Other: g.contents[other], Params: g.params}); ok {
				g.byKey[key] = append(g.byKey[key], other)
				continue
			}
		}
		g.unkeyed = append(g.unkeyed, other)
	}
	return nil
}

func (g *guard) covers(it *item) bool { return !g.ExceptTerminating || !it.Terminating() }

// holders returns the other objects that hold a target.
func (g *guard) holders(it *item) ([]*item, error) {
	if !g.covers(it) {
		return nil, nil
	}
	if g.err != nil || g.match == nil || len(g.others) == 0 {
		return g.others, g.err
	}
	content, err := it.Content()
	if err != nil {
		return nil, err
	}
	vars, candidates := step.Vars{Object: content, Params: g.params}, g.others
	if g.match.Join != nil {
		if key, ok := g.match.Join.ObjectKey(vars); ok {
			candidates = slices.Concat(g.byKey[key], g.unkeyed)
		}
	}
	var holders []*item
	for _, other := range candidates {
		vars.Other = g.contents[other]
		if holds, err := g.match.Holds(vars); err != nil {
			return nil, newConditionError(err, other.Object, it.Object)
		} else if holds {
			holders = append(holders, other)
		}
	}
	return holders, nil
}

// hold returns the finding of the first guard that holds a target.
func (guards guards) hold(it *item) (finding, bool) {
	for _, g := range guards {
		holders, err := g.holders(it)
		if err != nil {
			return blockedf(result.CauseGuardError, "the guard on %s could not be judged: %s", g.Exists.Resource, explainGuardError(err)), true
		}
		if len(holders) == 0 {
			continue
		}
		advice := "remove that first"
		if g.Then == step.Keep {
			advice = "the policy keeps it while that exists"
		}
		f := blockedf(result.CauseGuard, "it is held by %s; %s", enumerate(holders), cmp.Or(g.Advice, advice))
		switch g.Then {
		case step.Keep:
			f.outcome = result.ObjectKept
		case step.Skip:
			f.outcome = skipped
		case step.Block:
		}
		return f, true
	}
	return finding{}, false
}

func explainGuardError(err error) string {
	if _, ok := errors.AsType[conditionError](err); ok {
		return clip(err.Error()) + "; correct the expression, with .?field where a field may be missing"
	}
	return Explain(err).Message
}

// awaitGuard watches what holds the targets, while the guard's wait lasts.
func (p *pass) awaitGuard(ctx context.Context, t *task, g *guard, targets []*item) error {
	if g.Wait == nil || g.err != nil || p.DryRun {
		return nil
	}
	holders := g.others
	if g.match != nil {
		holders = nil
		for _, it := range targets {
			some, _ := g.holders(it) // hold reports the error
			holders = append(holders, some...)
		}
	}
	if len(holders) == 0 {
		return nil
	}
	if t.guardSince[g.Guard].IsZero() {
		t.guardSince[g.Guard] = time.Now()
	}
	// A shorter --wait cuts the guard's own, but not below the grace period of what is already leaving.
	since := t.guardSince[g.Guard]
	wait := max(p.Wait.Or(g.Wait.Duration), min(controllerGrace, g.Wait.Duration))
	for _, other := range holders {
		if other.Terminating() {
			wait = max(wait, min(g.cluster.LocalTime(other.DeletionTimestamp.Time).Sub(since)+controllerGrace, g.Wait.Duration))
		}
	}
	if time.Since(since) >= wait {
		return nil
	}
	anyChange := g.Match != "" || g.Exists.Where != "" || g.Exists.Selector != ""
	return p.await(ctx, p.watch(ctx, t, g.cluster, holders, func(*kube.Object) bool { return anyChange }), since.Add(wait))
}
