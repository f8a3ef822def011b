package executor

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	// maxConflicts is how often an object is judged again on its own, before all is read afresh.
	maxConflicts = 10
	// admissionLag is how long the API servers may take to notice a bypass.
	admissionLag  = 10 * time.Second
	maxRetryDelay = time.Minute
)

// errChanged is a write that was not sent again, because its object had changed too much.
var errChanged = errors.New("the object changed after it was judged")

// begin journals the targets that a task is about to take up, and what goes with them.
func (p *pass) begin(t *task, targets []*item, along []result.Object) error {
	event := result.Event{Reached: t.index, Objects: along, Leftovers: t.Leaves}
	for _, it := range targets {
		if t.attempts[it.UID] == nil {
			t.attempts[it.UID] = &attempt{}
			if it.selector != nil {
				event.Objects = append(event.Objects, it.record(t, result.ObjectPending))
			}
		}
		t.attempts[it.UID].scanned = true
		if it.selector != nil {
			p.touched[it.UID] = true
		}
	}
	if err := p.checkMaxObjects(len(p.touched)); err != nil {
		return err
	}
	return p.commit(event)
}

// cameBack counts a round of writes to objects that were not there, or were done with, after an earlier
// one. It notes them as stuck once there have been too many, and returns the others.
func (p *pass) cameBack(t *task, targets []*item) []*item {
	isNew := func(it *item) bool {
		a := t.attempts[it.UID]
		return a == nil && !t.delayed[it.UID] || a != nil && t.verb != step.Delete && !a.written.IsZero()
	}
	if !slices.ContainsFunc(targets, isNew) {
		return targets
	}
	if t.rounds < maxRounds {
		t.rounds++
		return targets
	}
	return slices.DeleteFunc(targets, func(it *item) bool {
		back := isNew(it)
		if back {
			p.find(t, it, recreated(t, it))
			delete(t.delayed, it.UID)
		}
		return back
	})
}

// writeAll sends one write for each item, in parallel. A refusal of one object is kept in its attempt; an
// error of the cluster or the journal stops the rest, and is returned.
func (p *pass) writeAll(ctx context.Context, t *task, judge judge, items []*item, write func(*item) error) error {
	var fatal atomic.Pointer[error]
	// It is writeOne that heeds the context, so that a stop is returned as an error.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), t.cluster.MaxInflight(), len(items), func(i int) {
		if fatal.Load() != nil {
			return
		}
		a := t.attempts[items[i].UID]
		if a.tries++; a.since.IsZero() {
			a.since = time.Now()
		}
		if a.refusal = p.writeOne(ctx, t, judge, items[i], write); a.refusal != nil && !concernsOneObject(a.refusal) {
			fatal.CompareAndSwap(nil, new(a.refusal))
		}
	})
	t.lastWrite = time.Now()
	if err := fatal.Load(); err != nil {
		return *err
	}
	return nil
}

// writeOne sends a write and, on a conflict, reads and judges the object again.
func (p *pass) writeOne(ctx context.Context, t *task, judge judge, it *item, write func(*item) error) error {
	for conflicts := 0; ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := write(it)
		if p.Changed != nil && (err == nil || kube.MaybeApplied(err)) {
			p.Changed()
		}
		if p.bypassIsPending(t, err) {
			_ = kube.Sleep(ctx, 50*time.Millisecond)
			continue
		}
		if conflicts++; !apierrors.IsConflict(err) || !isChurn(err) || conflicts > maxConflicts {
			return err
		}
		fresh, err := t.cluster.Reader.Get(ctx, *it.Resource, it.Namespace, it.Name)
		if errors.Is(err, kube.ErrNotFound) || apierrors.IsForbidden(err) {
			return errChanged
		} else if err != nil {
			return err
		}
		judged := it.Object
		if fresh.UID != judged.UID || fresh.Terminating() != judged.Terminating() || orphans(fresh) != orphans(judged) {
			return errChanged
		}
		if it.Object = fresh; !judge(ctx, it) {
			return errChanged
		}
	}
}

// orphans reports whether an object leaves its dependents when it goes.
func orphans(o *kube.Object) bool {
	return slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents)
}

func concernsOneObject(err error) bool {
	_, refused := kube.AsAdmission(err)
	return refused || isChurn(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err)
}

// nextTry returns when to send again the writes that time may cure, if there are any.
func (t *task) nextTry(items []*item) (at time.Time, found bool) {
	delay := min(100*time.Millisecond<<min(t.retries, 10), maxRetryDelay)
	for _, it := range items {
		if a := t.attempts[it.UID]; a.refusal != nil && t.worthTrying(it.UID) {
			at, found = latest(at, a.since.Add(t.wait)), true
		}
	}
	if !found {
		return at, false
	}
	t.retries++
	if soon := time.Now().Add(delay); soon.Before(at) {
		at = soon
	}
	return at, true
}
