package decide

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// guard holds a step's targets back while other objects exist.
type guard struct {
	*step.Guard
	holders *match.Relation
}

var guardOutcomes = map[step.Consequence]result.ObjectOutcome{"": result.ObjectBlocked, step.Block: result.ObjectBlocked, step.Keep: result.ObjectKept, step.Skip: skipped}

// applyGuard notes the targets that a guard holds, and returns the others. While the guard's wait lasts, it returns that instead.
func (k keeper) applyGuard(s *Step, g guard, targets []target) (open []target, wait []Action) {
	type heldTarget struct {
		target
		why *reason
	}
	var held []heldTarget
	var holders []snapshot.Object
	seen := uids{}
	open = where(targets, func(t target) bool {
		if g.ExceptTerminating && t.Terminating() {
			return true
		}
		some, why := k.holdersOf(s, g, t)
		if why == nil {
			return true
		}
		held = append(held, heldTarget{t, why})
		for i := 0; g.Wait != nil && i < len(some) && len(holders) < len(k.others(g.holders).All); i++ {
			if !seen.Has(some[i].UID) {
				seen.Insert(some[i].UID)
				holders = append(holders, some[i])
			}
		}
		return false
	})
	if until := k.guardDeadline(s, g, holders); until.After(k.now) {
		anyChange := g.Match != "" || g.Exists.Where != "" || g.Exists.Selector != ""
		return nil, []Action{Wait{Step: s, Objects: holders, Until: until, Guard: g.Guard, Enough: func(*kube.Object) bool { return anyChange }}}
	}
	for _, h := range held {
		k.spare(s, h.target, h.why)
	}
	return open, nil
}

// holdersOf returns what holds a target, and the reason that this amounts to. The reason is nil if nothing does.
func (k keeper) holdersOf(s *Step, g guard, t target) ([]snapshot.Object, *reason) {
	holders, err := g.holders.TiedTo(k.ctx, k.view, t.Object)
	if g.Kept && err == nil {
		holders, err = k.markedWith(s, holders)
	}
	switch found := k.others(g.holders); {
	case err != nil:
		return nil, k.unjudged(result.CauseGuardError, "the guard on "+g.Exists.Resource+" could not be judged", err)
	case found.Doubt != nil && !g.Optional:
		return nil, blockedf(result.CauseGuardError, "the guard on %s could not be judged: %v; correct the name or, if it is right, give the guard optional: true", g.Exists.Resource, found.Doubt)
	case found.Absent && !g.Optional:
		k.found.note("a guard holds nothing back, as " + g.Exists.Resource + " is not served; if it should be, check the spelling")
	}
	if len(holders) == 0 {
		return nil, nil
	}
	advice := "remove that first"
	if g.Then == step.Keep {
		advice = "the policy keeps it while that exists"
	}
	why := blockedf(result.CauseGuard, "it is held by %s; %s", diagnose.Enumerate(holders), cmp.Or(g.Advice, advice))
	why.outcome = guardOutcomes[g.Then]
	return holders, why
}

// markedWith returns what has a keep mark among the objects, and among all that would be deleted with them.
func (k keeper) markedWith(s *Step, objects []snapshot.Object) (marked []snapshot.Object, _ error) {
	type key types.UID
	for _, o := range objects {
		i := snapshot.Derive(k.view, key(o.UID), func() *impact.Impact {
			return impact.NewGraph(k.view, uids{}.Has, true).Of(o, nil, impact.Orphans)
		})
		if i.Err != nil {
			return nil, i.Err
		}
		for _, failed := range i.ListErrors {
			if !kube.StoresNothing(failed.Resource.Group) {
				return nil, failed.Err
			}
		}
		for _, along := range i.Objects() {
			if keepMark(k.scene, s, target{Object: along}) != nil {
				marked = append(marked, along)
			}
		}
	}
	return marked, nil
}

// guardDeadline returns until when the holders may take to go. A shorter --wait cuts the guard's own, but not below the
// grace period of what is already leaving.
func (k keeper) guardDeadline(s *Step, g guard, holders []snapshot.Object) time.Time {
	if len(holders) == 0 {
		return time.Time{}
	}
	since := cmp.Or(k.state.steps[s].guardSince[g.Guard], k.now)
	until := since.Add(max(k.Wait.Or(g.Wait.Duration), controllerGrace))
	for _, o := range holders {
		if o.Terminating() {
			until = latest(until, k.view.LocalTime(o.Source, o.DeletionTimestamp.Time).Add(controllerGrace))
		}
	}
	if k.Wait != nil && k.Wait.Duration > g.Wait.Duration {
		return since.Add(k.Wait.Duration)
	}
	return earliest(until, since.Add(g.Wait.Duration))
}
