package executor

import (
	"context"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// edit carries out a release or a mark.
func (p *pass) edit(ctx context.Context, t *task, judge judge, targets []*item) error {
	if t.verb == step.Release && len(t.Record) > 0 && !t.body {
		t.body = true
		return errReadAgain
	}
	var due, going, overdue []*item
	for _, it := range targets {
		switch needsForce := t.releaseIsForce(it.Object); {
		case !needsForce && (t.worthTrying(it.UID) || t.refusal(it.UID) == nil):
			due = append(due, it)
		case needsForce && t.deadline(it.Object).After(time.Now()):
			going = append(going, it)
		default:
			overdue = append(overdue, it)
		}
	}
	due = p.cameBack(t, due)
	_, along, err := p.checkCascades(ctx, t, t.removing(due))
	if err != nil {
		return err
	}
	due = p.unobstructed(t, due)
	if len(due)+len(going) == 0 {
		return p.lastResort(ctx, t, judge, overdue)
	}
	p.drop()
	if err := p.begin(t, slices.Concat(due, going), along); err != nil {
		return err
	}
	if len(due) == 0 {
		var until time.Time
		for _, it := range going {
			until = latest(until, t.deadline(it.Object))
		}
		return p.await(ctx, p.watch(ctx, t, t.cluster, going, func(o *kube.Object) bool { return len(t.releasable(o)) == 0 }), until)
	}

	err = p.writeAll(ctx, t, judge, due, func(it *item) (err error) {
		a := t.attempts[it.UID]
		if t.verb == step.Mark {
			err = t.cluster.Writer.Mark(ctx, it.Object, t.Labels, t.Annotations)
		} else {
			err = p.strip(ctx, t, it, result.ActionReleased, t.releasable(it.Object), "the step releases these finalizers")
		}
		if a.written = (time.Time{}); err == nil {
			a.written = time.Now()
		}
		return err
	})
	if err != nil {
		return err
	}
	if at, ok := t.nextTry(due); ok {
		return p.pause(ctx, at)
	}
	return p.letSettle(ctx, t, errReadAgain)
}

// releasable returns the finalizers of an object that a release step names.
func (t *task) releasable(o *kube.Object) []string {
	return slices.DeleteFunc(slices.Clone(o.Finalizers), func(f string) bool { return !slices.Contains(t.Finalizers, f) })
}

// releaseIsForce reports whether releasing an object would cut short a clean-up that may be under way.
func (t *task) releaseIsForce(o *kube.Object) bool {
	return t.verb == step.Release && o.Terminating() &&
		!slices.ContainsFunc(t.Unless, func(g step.Guard) bool { return g.Controller })
}

func (t *task) isMarked(o *kube.Object) bool {
	return hasAll(o.Labels, t.Labels) && hasAll(o.Annotations, t.Annotations)
}

func hasAll(have, want map[string]string) bool {
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			return false
		}
	}
	return true
}
