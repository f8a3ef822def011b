package executor

import (
	"context"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// comebackWait is the least time that objects which have come back once must then stay away.
const comebackWait = time.Second

// delete deletes the targets that live, waits for those that are going and, when nothing is left to wait
// for, turns to those whose wait is over.
func (p *pass) delete(ctx context.Context, t *task, judge judge, targets []*item) error {
	var live, going, overdue []*item
	for _, it := range targets {
		switch {
		case !it.Terminating() && t.worthTrying(it.UID):
			live = append(live, it)
		case it.Terminating() && t.deadline(it.Object).After(time.Now()):
			going = append(going, it)
		default:
			overdue = append(overdue, it)
		}
	}
	var along []result.Object
	if t.selectors != nil { // the contents of a namespace were looked at with it
		live = p.cameBack(t, live)
		unscanned := slices.DeleteFunc(slices.Clone(going), func(it *item) bool { return t.attempts[it.UID] != nil && t.attempts[it.UID].scanned })
		var err error
		if _, along, err = p.checkCascades(ctx, t, slices.Concat(live, unscanned)); err != nil {
			return err
		}
		live = p.unobstructed(t, live)
	}
	if len(live)+len(going) == 0 {
		return p.lastResort(ctx, t, judge, overdue)
	}

	p.drop()
	if err := p.begin(t, slices.Concat(live, going, overdue), along); err != nil {
		return err
	}
	w := p.watch(ctx, t, t.cluster, slices.Concat(live, going), nil)
	err := p.writeAll(ctx, t, judge, live, func(it *item) error {
		err := t.cluster.Writer.Delete(ctx, it.Object)
		if err == nil {
			t.attempts[it.UID].written = time.Now()
		}
		return err
	})
	if err != nil {
		w.stop()
		return err
	}

	var until time.Time
	for _, it := range going {
		until = latest(until, t.deadline(it.Object))
	}
	for _, it := range live {
		if a := t.attempts[it.UID]; a.refusal == nil {
			until = latest(until, a.written.Add(t.wait))
		} else if !t.worthTrying(it.UID) {
			w.drop(it.UID)
		}
	}
	if at, ok := t.nextTry(live); ok {
		until = at
	}
	err = p.await(ctx, w, until)
	t.body = t.body || len(w.left) > 0 // force and diagnosis need whole objects
	return p.letSettle(ctx, t, err)
}

// letSettle gives controllers the time to put back what a task has just seen off: at once if they are
// known to, and otherwise before the member's last check.
func (p *pass) letSettle(ctx context.Context, t *task, err error) error {
	settle := t.Settle.Or(step.DefaultSettle)
	if t.rounds > 1 && ctx.Err() == nil {
		return p.pause(ctx, time.Now().Add(max(settle, comebackWait)))
	}
	if settle > 0 && t.verb == step.Delete {
		p.quietUntil = time.Now().Add(settle)
	}
	return err
}
