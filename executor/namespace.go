package executor

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	// namespaceGrace covers the namespace controller's start, and its look at contents that it waits for.
	namespaceGrace = 15 * time.Second
	// namespaceBackoff covers its longest pause after it has been refused.
	namespaceBackoff = 70 * time.Second
)

// emptyNamespaces frees the contents of those targets that are namespaces, and leaves the namespace
// controller time to finish. It returns the targets whose own finalizers may now be forced.
func (p *pass) emptyNamespaces(ctx context.Context, t *task, targets []*item) ([]*item, error) {
	var ready, contents, empty []*item
	var until time.Time
	for _, it := range targets {
		if !it.Resource.Is(kube.Namespaces) || t.verb != step.Delete {
			ready = append(ready, it)
			continue
		}
		f, err := p.census(t.cluster, scope{reach: everyNamespace})()
		if err != nil {
			return nil, err
		}
		inside := f.items(f.Contents[it.Name], it.UID)
		switch deadline := t.namespaceDeadline(it); {
		case len(inside) > 0:
			contents = append(contents, inside...)
		case len(f.Gaps) == 0 && slices.Contains(specFinalizers(it.Object), step.NamespaceFinalizer) && deadline.After(time.Now()):
			empty, until = append(empty, it), latest(until, deadline)
		case !slices.ContainsFunc(f.Gaps, hidesContents):
			ready = append(ready, it)
		}
	}
	if len(contents) > 0 {
		if err := p.freeContents(ctx, t, contents); err != nil {
			return nil, err
		}
	}
	if len(empty) > 0 {
		return nil, p.await(ctx, p.watch(ctx, t, t.cluster, empty, func(*kube.Object) bool { return true }), until)
	}
	return ready, nil
}

// hidesContents reports whether a gap is a failure of this run's own, and not an API that is out of order.
// Finalizing over it could strand objects that others can see.
func hidesContents(gap kube.Gap) bool {
	cause := Explain(gap.Err).Cause
	return cause != result.CauseAPIService && cause != result.CauseConversion
}

// namespaceDeadline is how long the namespace controller gets to finish an empty namespace.
func (t *task) namespaceDeadline(namespace *item) time.Time {
	deadline := t.cluster.LocalTime(namespace.DeletionTimestamp.Time).Add(namespaceGrace)
	switch {
	case t.follower == nil:
		return deadline
	case t.Force.Covers(step.NamespaceFinalizer):
		return latest(deadline, t.follower.lastWrite.Add(namespaceGrace))
	default:
		return latest(deadline, t.follower.lastWrite.Add(namespaceBackoff))
	}
}

// freeContents deletes and forces what is in a task's namespaces, under the task's own rules.
func (p *pass) freeContents(ctx context.Context, t *task, contents []*item) error {
	follower := t.following()
	for _, it := range contents {
		if follower.attempts[it.UID] == nil {
			// A webhook that refuses them has had the namespace's wait to come back.
			follower.attempts[it.UID], follower.lastWrite = &attempt{since: time.Now().Add(-t.wait)}, time.Now()
		}
	}
	return p.delete(ctx, follower, p.unprotected(t), contents)
}

// unprotected judges objects that no selector or guard applies to.
func (p *pass) unprotected(t *task) judge {
	return func(ctx context.Context, it *item) bool {
		_, protected, err := p.protection(ctx, t, it)
		return !protected && err == nil
	}
}

// firstProtected returns the first of some objects that may not be touched.
func (p *pass) firstProtected(ctx context.Context, t *task, items []*item) (_ *item, _ finding, found bool, _ error) {
	for _, it := range items {
		f, held, err := p.protection(ctx, t, it)
		if !held {
			f, held = p.spared[it.UID]
		}
		if held || err != nil {
			return it, f, held, err
		}
	}
	return nil, finding{}, false, nil
}

// unchecked says which groups could not be looked at before a namespace is forced.
func (p *pass) unchecked(t *task, it *item) string {
	if !it.Resource.Is(kube.Namespaces) || t.verb != step.Delete {
		return ""
	}
	f, err := p.census(t.cluster, scope{reach: everyNamespace})()
	if err != nil || len(f.Gaps) == 0 {
		return "; the namespace was seen to be empty"
	}
	names := make([]string, len(f.Gaps))
	for i, gap := range f.Gaps {
		names[i] = strings.TrimPrefix(gap.Resource.String(), ".")
	}
	return "; the namespace was seen to be empty, but these could not be checked: " + strings.Join(names, ", ")
}

// specFinalizers returns the finalizers in the spec of a namespace that was read whole.
func specFinalizers(o *kube.Object) []string {
	if !o.Resource.Is(kube.Namespaces) || !o.HasBody() {
		return nil
	}
	namespace, _ := kube.Decode[corev1.Namespace](o) // what cannot be read is not forced
	names := make([]string, len(namespace.Spec.Finalizers))
	for i, name := range namespace.Spec.Finalizers {
		names[i] = string(name)
	}
	return names
}
