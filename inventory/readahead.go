package inventory

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	// minReadAhead is the number of members from which a list and a watch are cheaper than a request for each.
	minReadAhead = 100
	// readAheadWindow bounds the records that are held before their turn.
	readAheadWindow = 256
)

// ReadAhead returns a source for loading every listed member once, in about that order. It reads their records in pages,
// and a watch tells which have changed since. It works until ctx ends.
func (inv *Inventory) ReadAhead(ctx context.Context, members []Member) Source {
	l, ok := inv.Source.(*layout)
	if !ok || len(members) < minReadAhead || len(l.only) > 0 {
		return inv.Source
	}
	if allowed, _ := l.reader.Allowed(ctx, kube.Access{Verb: "watch", Resource: l.resource, Namespace: l.namespace}); !allowed {
		return inv.Source
	}
	q := kube.Query{Resource: l.resource, Namespace: l.namespace, Selector: l.selector}
	list, err := l.reader.List(ctx, q)
	if err != nil || list.Absent {
		return inv.Source
	}
	a := &readAhead{layout: l, versions: map[types.UID]string{}, ready: map[types.UID]*kube.Object{}}
	a.changed = sync.NewCond(&a.mu)
	for _, m := range members {
		a.versions[m.Record.UID] = ""
	}
	for _, o := range list.Items {
		if _, wanted := a.versions[o.UID]; wanted {
			a.versions[o.UID] = o.ResourceVersion
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { a.update(func() { clear(a.versions) }) })
	go l.reader.Follow(ctx, list, kube.Follower{
		Changed:  func(o *kube.Object, _ bool) { a.update(func() { a.forget(o.UID) }) },
		Relisted: func([]*kube.Object) { cancel() },
		Failed:   func(error) { cancel() },
	})
	go func() {
		_ = l.reader.Each(ctx, list.Query, a.add) // what is missing is read when its turn comes, and any error shows then
		a.update(func() { a.ended = true })
	}()
	return a
}

// readAhead is a layout that has the next records at hand.
type readAhead struct {
	*layout

	mu      sync.Mutex
	changed *sync.Cond
	// versions has the current resourceVersion of each record that is still wanted and has not changed.
	versions map[types.UID]string
	ready    map[types.UID]*kube.Object
	ended    bool
}

func (a *readAhead) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	a.changed.Broadcast()
}

func (a *readAhead) forget(uid types.UID) {
	delete(a.versions, uid)
	delete(a.ready, uid)
}

func (a *readAhead) add(record *kube.Object) error {
	a.update(func() {
		for a.versions[record.UID] != "" && len(a.ready) >= readAheadWindow {
			a.changed.Wait()
		}
		if a.versions[record.UID] == record.ResourceVersion {
			a.ready[record.UID] = record
		} else {
			a.forget(record.UID)
		}
	})
	return nil
}

func (a *readAhead) Load(ctx context.Context, m Member) (Entry, error) {
	var record *kube.Object
	a.update(func() {
		uid := m.Record.UID
		for a.versions[uid] != "" && a.ready[uid] == nil && !a.ended && len(a.ready) < readAheadWindow {
			a.changed.Wait()
		}
		if a.versions[uid] != "" {
			record = a.ready[uid]
		}
		a.forget(uid)
	})
	if record == nil {
		return a.layout.Load(ctx, m)
	}
	return a.entry(ctx, m, record)
}
