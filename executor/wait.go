package executor

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// watcher follows objects until each has gone or changed as hoped. It only says when to look again: the
// proof is the next pass.
type watcher struct {
	task     *task
	progress func(result.Progress)
	cancel   context.CancelFunc
	watches  sync.WaitGroup
	done     chan struct{}
	wake     func()

	mu    sync.Mutex
	left  map[types.UID]item
	gone  []types.UID
	state result.State
}

// watch starts to follow items from the lists that they were read by. If settled is set, it says whether
// an object that has changed need no longer be waited for.
func (p *pass) watch(ctx context.Context, t *task, cluster *kube.Cluster, items []*item, settled func(*kube.Object) bool) *watcher {
	w := &watcher{task: t, progress: p.report, done: make(chan struct{}), left: map[types.UID]item{}, state: result.Working}
	w.wake = sync.OnceFunc(func() { close(w.done) })
	ctx, w.cancel = context.WithCancel(ctx)
	lists := map[*kube.List]bool{}
	for _, it := range items {
		w.left[it.UID], lists[it.list] = *it, true
	}
	w.update(func() {})

	changed := func(o *kube.Object, deleted bool) {
		if before, ok := w.left[o.UID]; ok && (deleted || settled != nil && o.ResourceVersion != before.ResourceVersion && settled(o)) {
			delete(w.left, o.UID)
			if deleted {
				w.gone = append(w.gone, o.UID)
			}
		}
	}
	for list := range lists {
		follower := kube.Follower{
			Changed: func(o *kube.Object, deleted bool) { w.update(func() { changed(o, deleted) }) },
			Relisted: func(all []*kube.Object) {
				w.update(func() {
					present := map[types.UID]bool{}
					for _, o := range all {
						present[o.UID] = true
						changed(o, false)
					}
					maps.DeleteFunc(w.left, func(uid types.UID, it item) bool { return it.list == list && !present[uid] })
				})
			},
			// Other errors may pass before the wait ends.
			Failed: func(err error) {
				w.progress(result.Progress{State: result.Waiting, Step: t.Name, Left: len(items), WaitingFor: "the server: " + Explain(err).Message})
				if _, stopped := errors.AsType[*result.Stop](err); stopped || errors.Is(err, kube.ErrOtherCluster) {
					w.wake()
				}
			},
		}
		w.watches.Go(func() { cluster.Reader.Follow(ctx, list, follower) })
	}
	return w
}

func (w *watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	progress := result.Progress{State: w.state, Step: w.task.Name, Left: len(w.left)}
	if len(w.left) == 0 {
		w.wake()
	} else if w.state == result.Waiting {
		for _, it := range w.left {
			progress.WaitingFor = describe(it.Object)
			if len(it.Finalizers) > 0 {
				progress.WaitingFor += " (" + strings.Join(it.Finalizers, ", ") + ")"
			}
			break
		}
	}
	w.progress(progress)
}

// drop stops waiting for an object.
func (w *watcher) drop(uid types.UID) { w.update(func() { delete(w.left, uid) }) }

func (w *watcher) stop() {
	w.cancel()
	w.watches.Wait()
}

// await waits until a watcher has nothing left, or until the given time, and then stops it.
func (p *pass) await(ctx context.Context, w *watcher, until time.Time) error {
	err := p.idle(ctx, func() {
		w.update(func() { w.state = result.Waiting })
		select {
		case <-w.done:
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
		}
		w.stop()
	})
	for _, uid := range w.gone {
		if a := w.task.attempts[uid]; a != nil {
			a.gone = true
		}
	}
	p.report(result.Progress{State: result.Working, Step: w.task.Name, Left: len(w.left)})
	return err
}

func (r *run) report(progress result.Progress) {
	if r.Progress != nil {
		progress.Cluster = r.Record.Name
		r.Progress(progress)
	}
}
