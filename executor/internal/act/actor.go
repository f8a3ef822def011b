// Package act performs actions on clusters. It is the only package that holds a kube.Writer. Every write is conditional,
// and none is sent before the journal has what it takes to account for it.
package act

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Hooks let the caller take part in a member's run. Each may be nil.
type Hooks struct {
	// Idle is given each wait to run, so that the caller can put the time to other use.
	Idle func(ctx context.Context, wait func()) error
	// Changed is called for each write that the server accepted, or may have. It must not block.
	Changed func()
	// Progress must not block.
	Progress func(result.Progress)
}

// Actor performs one member's actions, one at a time. After a write or a wait, the loader's snapshot is empty.
type Actor struct {
	clusters *snapshot.Clusters
	loader   *snapshot.Loader
	recorder *Recorder
	hooks    Hooks
	// saver is nil where nothing is saved.
	saver *saver

	// watcher was started by the last Delete, for the Wait that follows it.
	watcher *watcher
	// bypassed has the time at which each webhook was last bypassed.
	bypassed map[webhookKey]time.Time
}

// New returns an actor that has done nothing yet.
func New(clusters *snapshot.Clusters, loader *snapshot.Loader, recorder *Recorder, hooks Hooks) *Actor {
	return &Actor{clusters: clusters, loader: loader, recorder: recorder, hooks: hooks, bypassed: map[webhookKey]time.Time{}}
}

// Close stops a watch that is still running.
func (a *Actor) Close() {
	if a.watcher != nil {
		a.watcher.stop()
		a.watcher = nil
	}
}

// Now returns the time.
func (a *Actor) Now() time.Time { return time.Now() }

// Denied returns the refused writes that stop the member before it begins: all of them.
func (a *Actor) Denied(refused []decide.AccessNeed) []decide.AccessNeed { return refused }

// Track journals the objects that a step takes up.
func (a *Actor) Track(_ context.Context, track decide.Track) error {
	a.saver.track(track)
	return a.recorder.Commit(track.Event)
}

// Delete sends the deletes, and returns a result for each that was sent.
func (a *Actor) Delete(ctx context.Context, action decide.Delete) ([]decide.Result, error) {
	if err := a.saver.beforeDelete(ctx, &action); err != nil {
		return nil, err
	}
	if action.KeepSearch {
		a.loader.KeepSearches()
	}
	a.loader.Reset()
	a.watcher = a.watch(ctx, decide.Wait{Step: action.Step, Objects: action.Watch})
	results, err := a.writeAll(ctx, action.Step.Side(), len(action.Writes), func(writer *kube.Writer, i int) decide.Result {
		r := decide.Result{Write: action.Writes[i]}
		r.Gone, r.Err = writer.Delete(ctx, conditions(r.Write))
		return r
	})
	if err == nil {
		a.saver.afterDelete(ctx, results)
	}
	return results, err
}

// Patch journals and sends each edit, and returns a result for each that was sent.
func (a *Actor) Patch(ctx context.Context, action decide.Patch) ([]decide.Result, error) {
	if err := a.saver.beforePatch(ctx, &action); err != nil {
		return nil, err
	}
	if action.Wake {
		changed := a.hooks.Changed
		a.hooks.Changed = nil
		defer func() { a.hooks.Changed = changed }()
	}
	a.loader.DropSearches() // they have the labels and finalizers from before
	a.loader.Reset()
	return a.writeAll(ctx, action.Step.Side(), len(action.Edits), func(writer *kube.Writer, i int) decide.Result {
		return a.edit(ctx, writer, &action.Edits[i])
	})
}

func (a *Actor) edit(ctx context.Context, writer *kube.Writer, edit *decide.Edit) decide.Result {
	r, decision := decide.Result{Write: edit.Write}, edit.Decision
	earlier, repeated := a.recorder.Decision(decision)
	decision.Confirmed = earlier.Confirmed
	if r.Err = a.recorder.Commit(result.Event{Decisions: []result.Decision{decision}}); r.Err != nil {
		return r
	}
	switch o := conditions(edit.Write); {
	case len(decision.Finalizers) == 0:
		r.Err = writer.Mark(ctx, o, edit.Labels, edit.Annotations, edit.Enable)
	case slices.Contains(o.Finalizers, decision.Finalizers[0]):
		r.Err = writer.RemoveFinalizers(ctx, o, decision.Finalizers)
	default:
		r.Err = writer.Finalize(ctx, edit.Object.Object, decision.Finalizers)
	}

	if r.Applied = repeated || r.Err == nil || kube.MaybeApplied(r.Err); !r.Applied {
		a.recorder.Append(result.Event{Retracted: []result.Decision{decision}})
		return r
	}
	decision.Confirmed = decision.Confirmed || r.Err == nil
	event := result.Event{Decisions: []result.Decision{decision}}
	if edit.Record != nil {
		event.Objects = []result.Object{*edit.Record}
	}
	a.recorder.Append(event)
	return r
}

// conditions returns the object as a write is to be conditional on it.
func conditions(w decide.Write) *kube.Object {
	if !w.AnyVersion {
		return w.Object.Object
	}
	metadata := w.ObjectMeta
	metadata.ResourceVersion = ""
	return w.WithMetadata(&metadata)
}

// writeAll sends writes in parallel. A refusal of one object is only its result; an error of the cluster or the journal
// also stops the rest, and is returned.
func (a *Actor) writeAll(ctx context.Context, side step.Side, count int, write func(*kube.Writer, int) decide.Result) ([]decide.Result, error) {
	cluster, results := a.clusters.On(side), make([]decide.Result, count)
	var fatal atomic.Pointer[error]
	// The workers heed the context themselves, so that a stop is returned as an error.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), cluster.MaxInflight(), count, func(i int) {
		if fatal.Load() != nil {
			return
		}
		if err := a.writeOne(ctx, side, &results[i], func() decide.Result { return write(cluster.Writer, i) }); err != nil {
			fatal.CompareAndSwap(nil, &err)
		}
	})
	results = slices.DeleteFunc(results, func(r decide.Result) bool { return r.At.IsZero() })
	if err := fatal.Load(); err != nil {
		return results, *err
	}
	return results, nil
}

// writeOne sends a write, and again while it fails on a webhook whose bypass has yet to take effect.
func (a *Actor) writeOne(ctx context.Context, side step.Side, r *decide.Result, write func() decide.Result) (err error) {
	defer kube.Recover(ctx, &err)
	for ctx.Err() == nil {
		*r = write()
		if r.At = time.Now(); a.hooks.Changed != nil && (r.Err == nil || kube.MaybeApplied(r.Err)) {
			a.hooks.Changed()
		}
		switch {
		case a.bypassIsPending(side, r.Err):
			_ = kube.Sleep(ctx, 50*time.Millisecond)
		case concernsOneObject(r.Err):
			return nil
		default:
			return r.Err
		}
	}
	return ctx.Err()
}

func concernsOneObject(err error) bool {
	_, byAdmission := kube.AsAdmission(err)
	return byAdmission || kube.IsChanged(err) || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err) || apierrors.IsMethodNotSupported(err)
}
