package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Cluster finds the root causes on a whole cluster: of the objects that have been terminating for at least stuckFor,
// and of deletions that would hang. Unlike Terminating, it reports each read that failed.
func Cluster(view *snapshot.View, source snapshot.Source, stuckFor time.Duration) result.Diagnosis {
	index, err := view.Search(source, snapshot.Scope{Cluster: true})
	if err != nil {
		return result.NotDiagnosed(Explain(err))
	}
	e := &examination{
		view: view, source: source, index: index,
		findings: map[root]*result.Finding{}, traced: map[types.UID][]root{}, unread: sets.New[result.Unread](),
	}
	e.findDeadWebhooks()
	e.findDeadAPIs()
	e.findStranded()

	cutoff := view.ServerTime(source, view.Taken()).Add(-stuckFor)
	for o := range index.All() {
		if o.Terminating() && (stuckFor == 0 || !o.DeletionTimestamp.After(cutoff)) {
			e.trace(o)
		}
	}
	return e.diagnosis()
}

// root identifies a finding.
type root struct {
	cause result.Cause
	name  string
}

// examination collects the findings on one cluster.
type examination struct {
	view   *snapshot.View
	source snapshot.Source
	index  snapshot.Index

	findings map[root]*result.Finding
	// traced has the roots of the objects that have been looked at.
	traced map[types.UID][]root
	unread sets.Set[result.Unread]
}

// finding returns the finding for a root, and adds it if it is new.
func (e *examination) finding(r root, advice string) *result.Finding {
	if e.findings[r] == nil {
		e.findings[r] = &result.Finding{Cause: r.cause, Name: r.name, Advice: advice}
	}
	return e.findings[r]
}

// hold records that a root holds an object.
func (e *examination) hold(r root, advice string, o snapshot.Object, message string) *result.Finding {
	held := result.HeldObject{Ref: o.Ref(), Message: message}
	if o.Terminating() {
		held.Since = o.DeletionTimestamp.UTC()
	}
	f := e.finding(r, advice)
	f.Objects, e.traced[o.UID] = append(f.Objects, held), append(e.traced[o.UID], r)
	return f
}

func (e *examination) noteUnread(err error) {
	if err != nil {
		stop := Explain(err)
		e.unread.Insert(result.Unread{Cause: stop.Cause, Message: stop.Message})
	}
}

// trace follows what a terminating object waits for, and returns the roots that it ends at.
func (e *examination) trace(o snapshot.Object) []root {
	if roots, seen := e.traced[o.UID]; seen {
		return roots
	}
	e.traced[o.UID] = nil // owners may wait for each other

	d := Terminating(Case{View: e.view, Object: o})
	for _, awaited := range d.Awaited {
		if !awaited.Terminating() {
			continue
		}
		for _, r := range e.trace(awaited) {
			if !slices.Contains(e.traced[o.UID], r) {
				e.traced[o.UID] = append(e.traced[o.UID], r)
				e.findings[r].Waiting = append(e.findings[r].Waiting, o.Ref())
			}
		}
	}
	if o.Resource.Is(kube.Namespaces) {
		e.holdByDeadAPIs(o)
	}
	if len(e.traced[o.UID]) == 0 {
		e.holdByDiagnosis(o, d)
	}
	return e.traced[o.UID]
}

// holdByDiagnosis records an object that waits for no other terminating one.
func (e *examination) holdByDiagnosis(o snapshot.Object, d *Diagnosis) {
	switch {
	case d.Webhook != nil:
		e.hold(root{result.CauseWebhookDead, d.Webhook.Name}, webhookAdvice, o, d.Problem)
	case d.Cause == result.CauseConversion:
		e.hold(root{d.Cause, d.Holder.Name}, conversionAdvice, o, d.Problem)
	case d.Cause == result.CauseFinalizer:
		for _, name := range d.Finalizers {
			e.holdByFinalizer(o, name, d.Problem)
		}
	default:
		f := e.hold(root{d.Cause, o.Resource.Kind}, cmp.Or(d.Advice, "see the message"), o, d.Problem)
		for _, awaited := range d.Awaited {
			if !awaited.Terminating() {
				f.Fixes = append(f.Fixes, deletion(awaited))
			}
		}
	}
}

// anyPattern covers the finalizers that guard no storage, load balancer, CRD clean-up or garbage collection.
var anyPattern = &step.Force{Finalizers: []string{"*"}}

func (e *examination) holdByFinalizer(o snapshot.Object, name, message string) {
	r := root{result.CauseFinalizer, name}
	if !anyPattern.Covers(name) {
		e.hold(r, "this finalizer guards data or infrastructure, so no command is offered: remove what still uses the object, or repair its controller", o, message)
		return
	}
	f := e.hold(r, "repair its controller, or force the finalizer off; what it would have cleaned up is then left behind", o, message)
	if slices.Contains(o.Finalizers, name) { // and not in a namespace's spec
		f.Fixes = append(f.Fixes, result.Fix{Resource: o.Resource.String(), Namespace: o.Namespace, Finalizer: name})
	}
}

// findStranded finds the objects whose namespace is gone. The lists of a search are made at different moments, so it
// reads each such namespace again, and after that its objects.
func (e *examination) findStranded() {
	if slices.ContainsFunc(e.index.ListErrors(""), func(failed kube.ListError) bool { return failed.Resource == kube.Namespaces.GroupResource() }) {
		return
	}
	listed, inhabited := sets.New(""), sets.New[string]()
	for o := range e.index.All() {
		if inhabited.Insert(o.Namespace); o.Resource.Is(kube.Namespaces) {
			listed.Insert(o.Name)
		}
	}
	gone := slices.DeleteFunc(sets.List(inhabited.Difference(listed)), func(name string) bool {
		_, exists, err := e.view.Get(e.source, kube.Namespaces, "", name)
		e.noteUnread(err)
		return exists || err != nil
	})
	if !e.view.Complete() {
		return
	}
	for _, namespace := range gone {
		resources := sets.New[kube.Resource]()
		for _, o := range e.index.Contents(namespace) {
			resources.Insert(*o.Resource)
		}
		for resource := range resources {
			list := e.view.List(e.source, kube.Query{Resource: resource, Namespace: namespace})
			e.noteUnread(list.Err)
			for _, o := range list.Items {
				e.holdStranded(o)
			}
		}
	}
}

func (e *examination) holdStranded(o snapshot.Object) {
	// The server lets such an object be deleted, but not changed.
	const advice = "delete them; for an object with a finalizer, first create its namespace again, since it cannot be changed without one"
	f := e.hold(root{cause: result.CauseNamespaceGone}, advice, o, "its namespace is gone")
	if len(o.Finalizers) == 0 {
		f.Fixes = append(f.Fixes, deletion(o))
	}
}

func deletion(o snapshot.Object) result.Fix {
	return result.Fix{Resource: o.Resource.String(), Namespace: o.Namespace, Name: o.Name}
}

// diagnosis returns what was found, in an order that does not depend on the reads.
func (e *examination) diagnosis() result.Diagnosis {
	byName := func(a, b result.Ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}
	var findings []result.Finding
	for _, f := range e.findings {
		slices.SortFunc(f.Objects, func(a, b result.HeldObject) int { return byName(a.Ref, b.Ref) })
		slices.SortFunc(f.Waiting, byName)
		slices.SortFunc(f.Fixes, func(a, b result.Fix) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name))
		})
		f.Fixes = slices.Compact(f.Fixes)
		findings = append(findings, *f)
	}
	slices.SortFunc(findings, func(a, b result.Finding) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.Name, b.Name))
	})
	return result.NewDiagnosis(findings, slices.SortedFunc(maps.Keys(e.unread), func(a, b result.Unread) int { return cmp.Compare(a.Message, b.Message) }))
}
