package act

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Wait waits, and returns the objects that were seen to go. A watch only says when to look again: the proof is the next read.
func (a *Actor) Wait(ctx context.Context, action decide.Wait) (gone []types.UID, err error) {
	a.loader.Reset()
	if a.watcher == nil {
		a.watcher = a.watch(ctx, action)
	}
	w := a.watcher
	defer a.Close()

	over := w.waitOnlyFor(action.Objects)
	wait := func() {
		select {
		case <-over:
		case <-time.After(time.Until(action.Until)):
		case <-ctx.Done():
		}
		w.stop()
	}
	if a.hooks.Idle == nil || !action.Until.After(time.Now()) {
		wait()
	} else {
		err = a.hooks.Idle(ctx, wait)
	}
	w.report(result.Working, len(w.left), "")
	return w.gone, err
}

// watcher follows objects until each has gone, or has changed as hoped.
type watcher struct {
	step     string
	progress func(result.Progress)
	cancel   context.CancelFunc
	watches  sync.WaitGroup
	done     chan struct{}
	wake     func()

	mu      sync.Mutex
	left    map[types.UID]snapshot.Object
	gone    []types.UID
	waiting bool
}

// watch starts to follow objects from the lists that they were read by.
func (a *Actor) watch(ctx context.Context, action decide.Wait) *watcher {
	w := &watcher{progress: a.hooks.Progress, done: make(chan struct{}), left: map[types.UID]snapshot.Object{}}
	if action.Step != nil {
		w.step = action.Step.Name
	}
	w.wake = sync.OnceFunc(func() { close(w.done) })
	ctx, w.cancel = context.WithCancel(ctx)
	lists := map[*kube.List]snapshot.Source{}
	for _, o := range action.Objects {
		w.left[o.UID], lists[o.List] = o, o.Source
	}
	w.update(func() {})

	for list, source := range lists {
		w.watches.Go(func() {
			// The next read reports whatever ends a watch early.
			defer w.wake()
			var err error
			defer kube.Recover(ctx, &err)
			if reader, err := a.clusters.Reader(ctx, source); err == nil {
				reader.Follow(ctx, list, w.follower(list, action.Enough))
			}
		})
	}
	return w
}

func (w *watcher) follower(list *kube.List, enough func(*kube.Object) bool) kube.Follower {
	changed := func(o *kube.Object, deleted bool) {
		if before, ok := w.left[o.UID]; ok && (deleted || enough != nil && o.ResourceVersion != before.ResourceVersion && enough(o)) {
			if delete(w.left, o.UID); deleted {
				w.gone = append(w.gone, o.UID)
			}
		}
	}
	return kube.Follower{
		Changed: func(o *kube.Object, deleted bool) { w.update(func() { changed(o, deleted) }) },
		Relisted: func(all []*kube.Object) {
			w.update(func() {
				present := map[types.UID]bool{}
				for _, o := range all {
					present[o.UID] = true
					changed(o, false)
				}
				maps.DeleteFunc(w.left, func(uid types.UID, o snapshot.Object) bool { return o.List == list && !present[uid] })
			})
		},
		Failed: func(err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.report(result.Waiting, len(w.left), "the server: "+diagnose.Explain(err).Message)
			if errors.Is(err, kube.ErrOtherCluster) { // other errors may pass before the wait ends
				w.wake()
			}
		},
	}
}

// waitOnlyFor lets go of all other objects. It returns a channel that is closed when none is left, or nil if there are none
// to begin with, which makes the wait a pause.
func (w *watcher) waitOnlyFor(objects []snapshot.Object) <-chan struct{} {
	wanted := make(map[types.UID]bool, len(objects))
	for _, o := range objects {
		wanted[o.UID] = true
	}
	w.update(func() {
		w.waiting = true
		maps.DeleteFunc(w.left, func(uid types.UID, _ snapshot.Object) bool { return !wanted[uid] })
	})
	if len(objects) == 0 {
		return nil
	}
	return w.done
}

func (w *watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	for _, o := range w.left {
		if !w.waiting {
			break
		}
		name := o.String()
		if len(o.Finalizers) > 0 {
			name += " (" + strings.Join(o.Finalizers, ", ") + ")"
		}
		w.report(result.Waiting, len(w.left), name)
		return
	}
	if w.report(result.Working, len(w.left), ""); len(w.left) == 0 {
		w.wake()
	}
}

func (w *watcher) report(state result.State, left int, waitingFor string) {
	if w.progress != nil && w.step != "" {
		w.progress(result.Progress{State: state, Step: w.step, Left: left, WaitingFor: waitingFor})
	}
}

func (w *watcher) stop() {
	w.cancel()
	w.watches.Wait()
}
