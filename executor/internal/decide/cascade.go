package decide

import (
	"cmp"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// cascade judges a set of targets by all that their deletion does.
type cascade struct {
	keeper
	step  *Step
	graph *impact.Graph
	// impacts has every target's, and obstacles what forbids some of them to go.
	impacts   map[types.UID]*impact.Impact
	obstacles map[types.UID]*reason
}

// checkCascades works out what goes with each target, and what is in the way. fresh rules out a recent search.
func (k keeper) checkCascades(s *Step, targets []target, fresh bool) *cascade {
	c := &cascade{
		keeper: k, step: s, graph: impact.NewGraph(k.view, k.state.left.Has, fresh),
		impacts: map[types.UID]*impact.Impact{}, obstacles: map[types.UID]*reason{},
	}
	removals := make([]*match.Relation, len(s.removals))
	for i, r := range s.removals {
		removals[i] = r.Near(k.view, objectsOf(targets))
	}
	for _, t := range targets {
		i := c.impactOf(t, removals)
		c.impacts[t.UID] = i
		why := c.obstacle(t, i)
		if why != nil {
			c.obstacles[t.UID] = why
		}
		// One that is terminating may go of its own accord, whatever it takes along.
		if why == nil || t.Terminating() {
			c.graph.Accept(i)
		}
	}
	// A Service may go only with the webhook that calls it, so one target that cannot go may hold up another.
	for again := true; again; {
		again = false
		for _, t := range targets {
			if c.obstacles[t.UID] != nil || t.Terminating() {
				continue
			}
			if why := c.breaks(c.impacts[t.UID]); why != nil {
				c.obstacles[t.UID], again = why, true
				c.graph.Revoke(c.impacts[t.UID])
			}
		}
	}
	k.view.Widen(s.Source, k.laterScope(s, targets))
	return c
}

func (c *cascade) impactOf(t target, removals []*match.Relation) *impact.Impact {
	var removed []snapshot.Object
	var failure error
	for _, r := range removals {
		some, err := r.TiedTo(c.ctx, c.view, t.Object)
		removed, failure = append(removed, some...), cmp.Or(failure, err)
	}
	i := c.graph.Of(t.Object, removed, c.orphans)
	i.Err = cmp.Or(i.Err, failure)
	return i
}

// orphans reports whether an object's dependents outlive it. They do not once its finalizer orphan is taken off.
func (c *cascade) orphans(o *kube.Object) bool {
	return impact.Orphans(o) &&
		(!o.Terminating() || !c.Force && c.step.Verb != step.Release || !slices.Contains(c.step.Forceable(o), metav1.FinalizerOrphanDependents))
}

// obstacle returns what keeps a target from going, or nil.
func (c *cascade) obstacle(t target, i *impact.Impact) *reason {
	const unseen = "what would go with it cannot be seen"
	if i.Err != nil {
		return c.unjudged("", unseen, i.Err)
	}
	itself := t
	itself.Object = i.Target
	if why := cmp.Or(c.stays(itself), c.tenants(i)); why != nil {
		return why
	}
	for _, o := range i.Objects() {
		if why := c.sparedAlong(t, o); why != nil {
			return why
		}
	}
	for _, along := range i.Along {
		other := target{Object: along.Object, with: t.UID}
		if why := cmp.Or(c.stays(other), c.unplanned(c.step, other), c.found.held[other.UID], excepted(t, other)); why != nil {
			return inTheWay(other, why)
		}
	}
	for _, o := range i.Objects() {
		if why := c.crdInstances(t, o); why != nil {
			return why
		}
	}
	// Somebody else has deleted what is released, and a namespace that is forced records what could not be listed.
	if t.Terminating() && (c.step.Verb == step.Release || t.Resource.Is(kube.Namespaces)) {
		return nil
	}
	for _, failed := range i.ListErrors {
		if c.matters(failed, i) {
			return c.unjudged("", unseen, failed.Err)
		}
	}
	return nil
}

// stays returns the reason for an object to stay, of its own or because a kept workload needs it.
func (c *cascade) stays(t target) *reason {
	if why := c.keeps(c.step, t); why != nil || t.Terminating() {
		return why
	}
	user, found, err := c.graph.KeptUser(t.Object, func(workload snapshot.Object) bool {
		why := cmp.Or(c.keeps(c.step, target{Object: workload}), c.found.held[workload.UID])
		return why != nil && why.outcome == result.ObjectKept
	})
	switch {
	case err != nil:
		return c.unjudged("", "it cannot be told whether a kept workload needs it", err)
	case found:
		return keptf(result.CauseInUse, "%s is kept, and needs it; take the keep mark off that to let both go", user)
	default:
		return nil
	}
}

// tenants keeps a namespace that holds more than the step expects. What has a keep mark is left to block it.
func (c *cascade) tenants(i *impact.Impact) *reason {
	if c.step.Contents == nil || !i.Target.Resource.Is(kube.Namespaces) || i.Target.Terminating() {
		return nil
	}
	var tenants []snapshot.Object
	for _, o := range i.Along {
		expected := slices.ContainsFunc(c.step.contents, func(sel *match.Selector) bool {
			matches, _ := sel.Matches(o.Object, c.view.Skew(o.Source))
			return matches && sel.HasResourceOf(c.view, o.Object)
		})
		if o.Link == impact.Contained && !expected && !o.IsIncidental() && !o.Terminating() && !c.graph.Goes(o.UID) &&
			keepMark(c.scene, c.step, target{Object: o.Object}) == nil {
			tenants = append(tenants, o.Object)
		}
	}
	if len(tenants) == 0 {
		return nil
	}
	return keptf(result.CausePolicy, "it also holds %s; delete or move that first", diagnose.Enumerate(tenants))
}

// excepted holds what a target's own exceptions take out of its selection.
func excepted(t, along target) *reason {
	sel := t.selector
	if sel == nil || !step.MatchAny(sel.ExceptNamespaces, along.Namespace) && (!along.Resource.Is(*t.Resource) || !sel.Excepts(along.Object)) {
		return nil
	}
	return keptf(result.CausePolicy, "the policy makes an exception for it")
}

// sparedAlong keeps a target that would take along an object which the step spares, or that is one under another kind.
func (c *cascade) sparedAlong(t target, o snapshot.Object) *reason {
	if o.UID == t.UID && o.Resource.Is(*t.Resource) || o.IsFixture() {
		return nil
	}
	for _, r := range c.step.spares {
		spared := c.others(r)
		if err := cmp.Or(spared.Err, spared.Doubt); err != nil {
			return c.unjudged("", "what the step spares cannot be seen", err)
		}
		if spared.Covers(o) {
			return keptf(result.CausePolicy, "%s would go with it, and the policy makes an exception for that", o)
		}
	}
	return nil
}

// inTheWay is the reason to block a target that would take a protected object along.
func inTheWay(protected target, why *reason) *reason {
	cause := result.CauseCascade
	if why.outcome == result.ObjectUnplanned || why.cause == result.CauseForbidden {
		cause = why.cause
	}
	return blockedf(cause, "%s would go with it, but %s", protected, why.message)
}

func (c *cascade) crdInstances(t target, o snapshot.Object) *reason {
	if !o.Resource.Is(kube.CRDs) {
		return nil
	}
	instances := impact.Instances(c.view, o)
	subject := "it"
	if o.UID != t.UID {
		subject = "CRD " + o.Name + " would go with it, but"
	}
	switch {
	case instances.Err != nil:
		return c.unjudged("", "what would go with it cannot be seen", instances.Err)
	case len(instances.Items) > 0:
		return blockedf(result.CauseCRDInstances, "%s still has %s; %s",
			subject, diagnose.Enumerate(instances.Items), c.step.AdviceFor(step.ForCRDInstances, "delete those first"))
	default:
		return nil
	}
}

// breaks blocks a target without which the API server would call a backend that is gone.
func (c *cascade) breaks(i *impact.Impact) *reason {
	breaks, err := c.graph.Breaks(i)
	for _, b := range breaks {
		// A conversion webhook is needed only while its CRD has objects, and those go before the CRD does.
		if b.Resource.Is(kube.CRDs) && c.state.Survey.deletes(b.UID) {
			continue
		}
		what := "Service " + b.Service.String()
		if b.Pods {
			what = "the last Pod of " + what
		}
		return blockedf(result.CauseBackend, "%s would go, but %s stays and calls it; %s",
			what, b.Object, c.step.AdviceFor(step.ForBackend, "delete that in this step or an earlier one"))
	}
	if err != nil && (c.step.Owns == nil || holdsNamespace(i) || !kube.IsDenied(err)) {
		return c.unjudged("", "what depends on it cannot be seen", err)
	}
	return nil
}

func holdsNamespace(i *impact.Impact) bool {
	return i.Target.Resource.Is(kube.Namespaces) || slices.ContainsFunc(i.Along, func(c impact.Casualty) bool { return c.Resource.Is(kube.Namespaces) })
}

// matters reports whether a kind that cannot be listed might hold something that would go along.
func (c *cascade) matters(failed kube.ListError, i *impact.Impact) bool {
	if unavailable, ok := errors.AsType[*kube.APIServiceError](failed.Err); ok {
		// A dead APIService must not keep itself from being deleted.
		if index, deleted := c.state.Survey.apiServiceStep(unavailable.Name()); deleted && (!holdsNamespace(i) || index <= c.step.Index) {
			return false
		}
	}
	owned := func(name names.Name) bool {
		return name.Means(failed.Names) || failed.Resource.Resource == "" && name.Group != "" && name.HasGroup(failed.Resource.Group)
	}
	switch {
	case holdsNamespace(i), slices.ContainsFunc(c.step.owns, owned):
		return true
	case kube.StoresNothing(failed.Resource.Group):
		return false
	case kube.IsDenied(failed.Err) && (c.step.Owns != nil || step.IsPlainData(i.Target.Resource.GroupResource())):
		// To delete a ConfigMap must not take the right to read every Secret.
		c.found.note("the search for dependents left out the kinds that this identity may not list")
		return false
	default:
		return c.step.Owns == nil
	}
}

// cleared notes the targets that something forbids to go, and returns the others.
func (c *cascade) cleared(targets []target) []target {
	return where(targets, func(t target) bool {
		why := c.obstacles[t.UID]
		if why != nil {
			c.found.leave(c.step, t, why)
		}
		return why == nil
	})
}
