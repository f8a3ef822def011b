package decide

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// dependent is an object that Kubernetes, or a controller, should delete once a target is gone.
type dependent struct {
	step   *Step
	record result.Object
	// resource is nil for a dependent that an earlier run found.
	resource *kube.Resource
	// since is when its target was first seen to be gone.
	since time.Time
}

// dependentList is one of the lists that show dependents.
type dependentList struct {
	source snapshot.Source
	query  kube.Query
}

// dependentLists returns the lists that show the dependents. Like a target, a few namespaces are listed one by one.
func dependentLists(dependents []*dependent) []dependentList {
	namespaces := map[dependentList]map[string]bool{}
	for _, dep := range dependents {
		list := dependentList{source: snapshot.Source{Side: cmp.Or(dep.record.On, step.Member)}}
		if list.query.Resource = match.ResourceOf(&step.Target{Resource: dep.record.Resource}); dep.resource != nil {
			list.query.Resource = *dep.resource
		}
		if namespaces[list] == nil {
			namespaces[list] = map[string]bool{}
		}
		namespaces[list][dep.record.Namespace] = true
	}
	var lists []dependentList
	for list, in := range namespaces {
		if len(in) > step.MaxNamespacedLists {
			in = map[string]bool{"": true}
		}
		for list.query.Namespace = range in {
			lists = append(lists, list)
		}
	}
	return lists
}

// awaitDependents waits for the known dependents of the targets that have gone. If it returns no action, they have gone
// too, or the findings say why not.
func (rm remover) awaitDependents() []Action {
	left := rm.livingDependents()
	if len(left) == 0 || rm.interrupted() {
		return nil
	}
	// Those of one step are waited for at a time, since its wait and its force rules are theirs.
	stepOf := func(t target) *Step { return rm.state.dependents[t.UID].step }
	s := stepOf(left[0])
	left = where(left, func(t target) bool { return stepOf(t) == s })

	var until time.Time
	for _, t := range left {
		if t.Terminating() {
			until = latest(until, rm.deadlines.deadline(s, t.Object))
		} else {
			until = latest(until, latest(rm.state.dependents[t.UID].since.Add(s.wait), rm.state.lastCollected.Add(collectorGrace)))
		}
	}
	if until.After(rm.now) {
		return []Action{Wait{Step: s, Objects: objectsOf(left), Until: until, Enough: rm.state.isAdopted}}
	}
	return rm.escalate(s.follower, where(left, func(t target) bool {
		if !t.Terminating() {
			found := diagnose.Uncollected(rm.advisor.caseOf(t))
			rm.found.leave(s, t, stuckf(found.Cause, "%s", found))
		} else if t.Source != s.Source { // the step's force rules are for its own cluster
			found := diagnose.Terminating(rm.advisor.caseOf(t))
			rm.found.leave(s, t, stuckf(found.Cause, "%s", found))
		} else if why := rm.protection(s, t); why != nil {
			rm.found.leave(s, t, stuckf(result.CauseDependent, "it is going with its owner, and is not forced: %s", why.message))
		} else {
			return true
		}
		return false
	}))
}

// dueDependents returns the dependents whose targets are gone.
func (rm remover) dueDependents() (due []*dependent) {
	for _, dep := range rm.state.dependents {
		with, _ := rm.state.Ledger.Object(dep.record.With)
		if (with.Outcome == result.ObjectDeleted || with.Outcome == result.ObjectForced) && (!rm.state.memberGone || dep.record.On == step.Hub) {
			due = append(due, dep)
		}
	}
	slices.SortFunc(due, func(a, b *dependent) int {
		return cmp.Or(a.step.Index-b.step.Index, cmp.Compare(a.record.UID, b.record.UID))
	})
	return due
}

// livingDependents returns the dependents that should have gone by now, in the order of their steps, and notes how the
// others have ended.
func (rm remover) livingDependents() (living []target) {
	due := rm.dueDependents()
	present := map[types.UID]snapshot.Object{}
	for _, each := range dependentLists(due) {
		list := rm.view.List(each.source, each.query)
		rm.found.fail(list.Err)
		for _, o := range list.Items {
			if rm.state.dependents[o.UID] != nil {
				present[o.UID] = o
			}
		}
	}
	if rm.interrupted() {
		return nil
	}

	var seen dependentsSeen
	for _, dep := range due {
		switch o, there := present[dep.record.UID]; {
		case !there:
			seen.gone = append(seen.gone, dep.record.UID)
		case !o.Terminating() && (dep.record.ByController || rm.state.isAdopted(o.Object)):
			seen.staying = append(seen.staying, o.UID)
		default:
			if living = append(living, target{Object: o, with: dep.record.With, followed: true}); dep.since.IsZero() {
				seen.due = append(seen.due, o.UID)
			}
		}
	}
	if len(seen.gone)+len(seen.staying)+len(seen.due) > 0 {
		rm.found.observe(seen)
	}
	return living
}

// isAdopted reports whether a dependent has been set free, or has an owner that this run is not removing.
func (s *State) isAdopted(o *kube.Object) bool {
	if o.Terminating() || impact.IsCompanion(o) {
		return false
	}
	return len(o.OwnerReferences) == 0 || slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool {
		_, removing := s.Ledger.Object(owner.UID)
		return !removing
	})
}
