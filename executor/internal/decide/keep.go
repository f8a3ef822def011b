package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// keeper says what has to stay.
type keeper struct{ *scene }

// filter returns a reason for an object to stay, or nil. It applies to targets and to all that would go with them.
type filter func(*scene, *Step, target) *reason

// keepFilters is the one place that says "this stays". The first reason is the one that is reported.
var keepFilters = []filter{keepMark, keptByPolicy, keptNamespace, systemNamespace, ownAccess}

// controlNamespaces hold Kubernetes' own objects.
var controlNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}

// keeps returns the reason for an object to stay, or nil.
func (k keeper) keeps(s *Step, t target) *reason {
	for _, keep := range keepFilters {
		if why := keep(k.scene, s, t); why != nil {
			return why
		}
	}
	return nil
}

// protection is all that can hold an object without a look at what is tied to it.
func (k keeper) protection(s *Step, t target) *reason {
	if why := k.keeps(s, t); why != nil {
		return why
	}
	return k.unplanned(s, t)
}

// filter notes the targets that must be left alone, and returns the others. While a guard's wait lasts, it returns that instead.
func (k keeper) filter(s *Step, targets []target) (open []target, wait []Action) {
	passing := func(check func(*Step, target) *reason) []target {
		return where(targets, func(t target) bool {
			why := check(s, t)
			if why != nil {
				k.spare(s, t, why)
			}
			return why == nil
		})
	}
	targets = passing(k.keeps)
	for _, g := range s.guards {
		if targets, wait = k.applyGuard(s, g, targets); wait != nil {
			return nil, wait
		}
	}
	// A plan does not approve what it keeps for the sake of other objects. That is kept again, and is no news.
	unplanned := &cascade{}
	if s.Verb == step.Delete && k.PinObjects {
		unplanned = k.checkCascades(s, where(targets, func(t target) bool { return k.unplanned(s, t) != nil }), false)
	}
	return passing(func(s *Step, t target) *reason {
		if why := unplanned.obstacles[t.UID]; why != nil && why.outcome == result.ObjectKept {
			return why
		}
		return k.unplanned(s, t)
	}), nil
}

// spare notes a target that may not be touched, and the force that this spares it.
func (k keeper) spare(s *Step, t target, why *reason) {
	k.found.leave(s, t, why)
	if finalizers := s.Forceable(t.Object.Object); k.Force && t.Terminating() && why.outcome != skipped && len(finalizers) > 0 {
		k.found.withheld = append(k.found.withheld, k.decision(s, t, result.ActionWithheld, finalizers, why.message))
	}
}

func keepMark(sc *scene, s *Step, t target) *reason {
	if key := step.KeptBy(t, s.marks, sc.view.Date(t.Source)); key != "" {
		return keptf(result.CauseKeepMark, "it is marked %s; take the mark off to let it go", key)
	}
	return nil
}

func keptNamespace(sc *scene, _ *Step, t target) *reason {
	if t.Namespace == "" {
		return nil
	}
	namespace, exists, err := sc.view.Namespace(t.Source, t.Namespace)
	switch {
	case err != nil:
		return sc.unjudged("", "the keep mark of its namespace cannot be read", err)
	case exists && step.KeptBy(namespace, nil, sc.view.Date(t.Source)) != "":
		return keptf(result.CauseKeepMark, "its namespace is marked %s; take the mark off to let it go", step.KeepKey)
	default:
		return nil
	}
}

type objectName struct {
	side            step.Side
	namespace, name string
}

// sparedObject is an object that a target lists in order to keep it.
type sparedObject struct {
	*step.ObjectRef
	selector *match.Selector
}

func (t *Teardown) indexSpared(s *Step) {
	for _, sel := range s.selectors {
		for i := range sel.Objects {
			if ref := &sel.Objects[i]; ref.Keep != "" {
				name := objectName{s.Side(), ref.Namespace, ref.Name}
				t.spared[name] = append(t.spared[name], sparedObject{ref, sel})
			}
		}
	}
	for _, first := range s.first {
		t.indexSpared(first)
	}
}

// keptByPolicy holds whichever step or target lists the object, before this one or after it.
func keptByPolicy(sc *scene, _ *Step, t target) *reason {
	for _, spared := range sc.spared[objectName{t.Source.Side, t.Namespace, t.Name}] {
		if spared.Selects(t) && spared.selector.HasResourceOf(sc.view, t.Object) {
			return keptf(result.CausePolicy, "%s", spared.Keep)
		}
	}
	return nil
}

func systemNamespace(_ *scene, s *Step, t target) *reason {
	switch {
	case s.Verb != step.Delete:
	case t.Resource.Is(kube.Namespaces) && (t.Name == metav1.NamespaceDefault || slices.Contains(controlNamespaces, t.Name)):
		return keptf(result.CauseSystemNamespace, "it is a system namespace, which is never deleted")
	case t.selector != nil && slices.Contains(controlNamespaces, t.Namespace) && t.Resource.IsBuiltIn() && !t.selector.NamesNamespace(t.Object):
		return keptf(result.CauseSystemNamespace, "it is in a system namespace; name %s in the target to include it", t.Namespace)
	}
	return nil
}

// unplanned says whether pinning rules an object out.
func (k keeper) unplanned(s *Step, t target) *reason {
	if !k.PinObjects || k.approved.Has(t.UID) || s.Verb != step.Delete && k.editable.Has(t.UID) || t.selector == nil && t.IsIncidental() || k.isExpected(s, t) {
		return nil
	}
	return &reason{result.ObjectUnplanned, result.CauseUnplanned, "it is not in the approved plan; make a new plan to include it"}
}

// isExpected reports whether a target is part of the approved work, although no plan could have its UID: the run has
// created it, or has deleted the object that it replaces.
func (k keeper) isExpected(s *Step, t target) bool {
	return t.selector != nil && (k.state.isCreated(t.UID) || s.IncludeRecreated && slices.ContainsFunc(k.state.Ledger.Cluster().Objects, func(o result.Object) bool {
		uid := o.UID
		o.UID = t.UID
		return o.Ref == t.Ref() && k.state.left.Has(uid)
	}))
}
