package executor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// lastResort deals with targets that waiting will not help: it forces what it may, and notes why each of
// the rest is left.
func (p *pass) lastResort(ctx context.Context, t *task, judge judge, targets []*item) error {
	if len(targets) == 0 {
		return nil
	}
	if slices.ContainsFunc(targets, func(it *item) bool { return !it.HasBody() }) {
		if t.selectors != nil {
			t.body = true
			return errReadAgain
		}
		if err := p.readBodies(t, targets); err != nil {
			return err
		}
	}
	if p.Force {
		if err := p.force(ctx, t, judge, targets); err != nil {
			return err
		}
	}
	for _, it := range targets {
		p.giveUp(ctx, t, it)
	}
	return nil
}

// force takes the next of the measures that a task's rules allow. It returns nil if none is left.
func (p *pass) force(ctx context.Context, t *task, judge judge, targets []*item) error {
	if err := p.bypassDeadWebhooks(ctx, t, targets); err != nil {
		return err
	}
	terminating := slices.DeleteFunc(slices.Clone(targets), func(it *item) bool { return !it.Terminating() })
	if len(terminating) == 0 || t.Force == nil && t.verb != step.Release {
		return nil
	}
	// Force completes a deletion, and so its cascade.
	terminating, along, err := p.checkCascades(ctx, t, terminating)
	if err != nil || len(terminating) == 0 {
		return err
	}
	if err := p.begin(t, terminating, along); err != nil {
		return err
	}
	for _, first := range t.first {
		earlier := len(p.findings)
		if err := p.advance(ctx, first); errors.Is(err, errReadAgain) || err != nil && stopFor(p.findings[earlier:]) == nil {
			return err
		} else if err != nil {
			return nil // the findings say what is in the way
		}
	}
	ready, err := p.emptyNamespaces(ctx, t, terminating)
	if err != nil {
		return err
	}
	ready = slices.DeleteFunc(ready, func(it *item) bool { return len(t.forceable(it.Object)) == 0 || !t.worthForcing(it.UID) })
	if len(ready) == 0 {
		return nil
	}
	err = p.writeAll(ctx, t, judge, ready, func(it *item) error {
		finalizers := t.forceable(it.Object)
		if len(finalizers) == 0 {
			return errChanged
		}
		t.attempts[it.UID].forces++
		reason := fmt.Sprintf("it was still there after the wait of %s, and the policy names the finalizer", step.Duration{Duration: t.wait})
		return p.strip(ctx, t, it, result.ActionForced, finalizers, reason+p.unchecked(t, it))
	})
	if err != nil {
		return err
	}
	return p.letSettle(ctx, t, errReadAgain)
}

// finishFirst sees off what force.first has started on, where the task's own targets have gone meanwhile.
func (p *pass) finishFirst(ctx context.Context, t *task) error {
	for _, first := range t.first {
		if len(first.attempts) == 0 {
			continue
		}
		var err error
		switch {
		case len(t.attempts) > 0:
			_, err = p.selectTargets(first)
		case p.Force || p.DryRun:
			err = p.advance(ctx, first)
		default:
			err = p.reportBegun(ctx, first)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reportBegun stops the member, and writes nothing, while objects that force.first has deleted are still there.
func (p *pass) reportBegun(ctx context.Context, first *task) error {
	targets, err := p.selectTargets(first)
	if err != nil {
		return err
	}
	targets = slices.DeleteFunc(targets, func(it *item) bool { return !it.Terminating() || first.attempts[it.UID] == nil })
	earlier := len(p.findings)
	if err := p.lastResort(ctx, first, p.unprotected(first), targets); err != nil {
		return err
	}
	if stop := stopFor(p.findings[earlier:]); stop != nil {
		return stop
	}
	return nil
}

// forceable returns the finalizers of a terminating object that the step allows to be forced.
func (t *task) forceable(o *kube.Object) []string {
	switch t.verb {
	case step.Release:
		return t.releasable(o)
	case step.Mark:
		return nil
	default:
		covered := func(finalizers []string) []string {
			return slices.DeleteFunc(slices.Clone(finalizers), func(f string) bool { return !t.Force.Covers(f) })
		}
		if inMetadata := covered(o.Finalizers); len(inMetadata) > 0 {
			return inMetadata
		}
		return covered(specFinalizers(o))
	}
}

// strip takes finalizers off an object, once the decision to do so is on disk.
func (p *pass) strip(ctx context.Context, t *task, it *item, action result.Action, finalizers []string, reason string) error {
	decision, a := p.decision(t, it, action, finalizers, reason), t.attempts[it.UID]
	p.run.mu.Lock()
	earlier, repeated := p.ledger.Decision(decision)
	p.run.mu.Unlock()
	decision.Confirmed = earlier.Confirmed
	if err := p.commit(result.Event{Decisions: []result.Decision{decision}}); err != nil {
		return err
	}
	remove := t.cluster.Writer.RemoveFinalizers
	if !slices.Contains(it.Finalizers, finalizers[0]) {
		remove = t.cluster.Writer.Finalize
	}
	err := remove(ctx, it.Object, finalizers)
	decision.Confirmed = decision.Confirmed || err == nil
	if a.decided = repeated || err == nil || kube.MaybeApplied(err); !a.decided {
		p.append(result.Event{Retracted: []result.Decision{decision}})
		return err
	}
	event := result.Event{Decisions: []result.Decision{decision}}
	if action == result.ActionForced {
		event.Objects = []result.Object{it.record(t, result.ObjectForced)}
		p.run.mu.Lock()
		p.forced[it.UID] = true
		p.run.mu.Unlock()
	}
	p.append(event)
	return err
}

func (r *run) decision(t *task, it *item, action result.Action, finalizers []string, reason string) result.Decision {
	d := result.Decision{Ref: it.ref(t), Action: action, Reason: reason, Finalizers: finalizers, Step: t.Name, Run: r.Record.Run, Time: time.Now().UTC()}
	if len(t.Record) == 0 {
		return d
	}
	content, err := it.Content()
	if err != nil {
		return d
	}
	// No path may lead to a Secret's data, or to a whole manifest.
	unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if it.Resource.Is(kube.Secrets) {
		delete(content, "data")
	}
	d.LeftBehind = step.Record(t.Record, content)
	return d
}

// giveUp notes why a target is still there, and why force has not removed it.
func (p *pass) giveUp(ctx context.Context, t *task, it *item) {
	f, forbidden := p.obstacles[it.UID]
	if forbidden && p.Force {
		f.message = "it is not forced: " + f.message
	} else {
		f = p.diagnose(ctx, t, it)
	}
	p.find(t, it, f)
	if !it.Terminating() && f.cause != result.CauseWebhookDead {
		return
	}
	finalizers, reason := t.forceable(it.Object), "force is off"
	forceable := !p.Force && (len(finalizers) > 0 || f.forceable)
	switch {
	case forceable:
	case len(finalizers) == 0:
		finalizers, reason = slices.Concat(it.Finalizers, specFinalizers(it.Object)), "the policy does not allow these finalizers to be forced"
	default:
		reason = "the rules forbid it: " + f.message
	}
	if len(finalizers) > 0 || forceable {
		d := p.decision(t, it, result.ActionWithheld, finalizers, reason)
		d.Forceable = forceable
		p.withheld = append(p.withheld, d)
	}
}

// readBodies fills in the bodies of objects that a census found.
func (p *pass) readBodies(t *task, items []*item) error {
	whole := map[types.UID]*kube.Object{}
	read := map[kube.Query]func() (*kube.List, error){}
	for _, it := range items {
		q := kube.Query{Resource: *it.Resource, Namespace: it.Namespace, Body: true}
		read[q] = p.list(t.cluster, q)
	}
	for _, wait := range read {
		list, err := wait()
		if err != nil {
			return err
		}
		for _, o := range list.Items {
			whole[o.UID] = o
		}
	}
	for _, it := range items {
		// The metadata that was judged stays, and with it the resourceVersion that a write is conditional on.
		if o := whole[it.UID]; o != nil {
			withBody := *o
			withBody.ObjectMeta = it.ObjectMeta
			it.Object = &withBody
		}
	}
	return nil
}
