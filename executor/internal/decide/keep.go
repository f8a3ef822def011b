package decide

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// filter returns a reason for an object to stay, or nil. It applies to targets and to all that would go with them.
type filter func(*decider, *Step, target) *reason

// keepFilters is the one place that says "this stays". The first reason is the one that is reported.
var keepFilters = []filter{keepMark, keptByPolicy, keptNamespace, systemNamespace, ownAccess}

// controlNamespaces hold Kubernetes' own objects.
var controlNamespaces = []string{metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}

// keeps returns the reason for an object to stay, or nil.
func (d *decider) keeps(s *Step, t target) *reason {
	for _, keep := range keepFilters {
		if why := keep(d, s, t); why != nil {
			return why
		}
	}
	return nil
}

// protection is all that can hold an object without a look at what is tied to it.
func (d *decider) protection(s *Step, t target) *reason {
	if why := d.keeps(s, t); why != nil {
		return why
	}
	return d.unplanned(s, t)
}

// filter notes the targets that must be left alone, and returns the others. While a guard's wait lasts, it returns that instead.
func (d *decider) filter(s *Step, targets []target) (open []target, wait []Action) {
	passing := func(check filter) []target {
		return where(targets, func(t target) bool {
			why := check(d, s, t)
			if why != nil {
				d.spare(s, t, why)
			}
			return why == nil
		})
	}
	targets = passing((*decider).keeps)
	for _, g := range s.guards {
		if targets, wait = d.applyGuard(s, g, targets); wait != nil {
			return nil, wait
		}
	}
	// A plan does not approve what it keeps for the sake of other objects. That is kept again, and is no news.
	unplanned := &cascade{}
	if s.Verb == step.Delete && d.PinObjects {
		unplanned = d.checkCascades(s, where(targets, func(t target) bool { return d.unplanned(s, t) != nil }), false)
	}
	return passing(func(d *decider, s *Step, t target) *reason {
		if why := unplanned.obstacles[t.UID]; why != nil && why.outcome == result.ObjectKept {
			return why
		}
		return d.unplanned(s, t)
	}), nil
}

// spare notes a target that may not be touched, and the force that this spares it.
func (d *decider) spare(s *Step, t target, why *reason) {
	d.found.leave(s, t, why)
	if finalizers := s.Forceable(t.Object.Object); d.Force && t.Terminating() && why.outcome != skipped && len(finalizers) > 0 {
		d.found.withheld = append(d.found.withheld, d.decision(s, t, result.ActionWithheld, finalizers, why.message))
	}
}

func keepMark(d *decider, s *Step, t target) *reason {
	if key := step.KeptBy(t, s.marks, d.view.Date(t.Source)); key != "" {
		return keptf(result.CauseKeepMark, "it is marked %s; take the mark off to let it go", key)
	}
	return nil
}

func keptNamespace(d *decider, _ *Step, t target) *reason {
	if t.Namespace == "" {
		return nil
	}
	namespace, exists, err := d.view.Namespace(t.Source, t.Namespace)
	switch {
	case err != nil:
		return d.unjudged("", "the keep mark of its namespace cannot be read", err)
	case exists && step.KeptBy(namespace, nil, d.view.Date(t.Source)) != "":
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
	selector *selector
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
func keptByPolicy(d *decider, _ *Step, t target) *reason {
	for _, spared := range d.spared[objectName{t.Source.Side, t.Namespace, t.Name}] {
		if spared.Selects(t) && d.isOf(spared.selector, t.Object) {
			return keptf(result.CausePolicy, "%s", spared.Keep)
		}
	}
	return nil
}

// isOf reports whether an object is of a selector's resource. If that cannot be told, it is taken to be.
func (d *decider) isOf(sel *selector, o snapshot.Object) bool {
	if _, builtIn := names.BuiltIn(sel.Resource); builtIn {
		return resourceOf(sel.Target).Is(*o.Resource)
	}
	return slices.ContainsFunc(sel.queries, func(q kube.Query) bool {
		list := d.view.List(sel.source, q)
		return list.Err != nil || len(list.Items) > 0 && list.Items[0].Resource.Is(*o.Resource)
	})
}

func systemNamespace(_ *decider, s *Step, t target) *reason {
	switch {
	case s.Verb != step.Delete:
	case t.Resource.Is(kube.Namespaces) && (t.Name == metav1.NamespaceDefault || slices.Contains(controlNamespaces, t.Name)):
		return keptf(result.CauseSystemNamespace, "it is a system namespace, which is never deleted")
	case t.selector != nil && slices.Contains(controlNamespaces, t.Namespace) && t.Resource.IsBuiltIn() && !t.selector.namesNamespace(t.Object):
		return keptf(result.CauseSystemNamespace, "it is in a system namespace; name %s in the target to include it", t.Namespace)
	}
	return nil
}

// unplanned says whether pinning rules an object out.
func (d *decider) unplanned(s *Step, t target) *reason {
	if !d.PinObjects || d.approved.Has(t.UID) || s.Verb != step.Delete && d.editable.Has(t.UID) || t.selector == nil && t.IsIncidental() || d.isExpected(s, t) {
		return nil
	}
	return &reason{result.ObjectUnplanned, result.CauseUnplanned, "it is not in the approved plan; make a new plan to include it"}
}

// isExpected reports whether a target is part of the approved work, although no plan could have its UID: the run has
// created it, or has deleted the object that it replaces.
func (d *decider) isExpected(s *Step, t target) bool {
	return t.selector != nil && (d.isCreated(t.UID) || s.IncludeRecreated && slices.ContainsFunc(d.state.Ledger.Cluster().Objects, func(o result.Object) bool {
		uid := o.UID
		o.UID = t.UID
		return o.Ref == t.Ref() && d.state.left.Has(uid)
	}))
}
