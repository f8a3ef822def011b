package executor

import (
	"context"
	"sync"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// scope is how much of a cluster a census covers.
type scope int

const (
	noScan scope = iota
	// namespacedScan is enough for a namespaced owner, which cannot have cluster-scoped dependents.
	namespacedScan
	fullScan
)

// view makes each read of a pass once, and lets it start before it is needed.
type view struct {
	ctx        context.Context //nolint:containedctx // reads that start ahead of need have no caller yet
	background *sync.WaitGroup
	started    time.Time

	mu       sync.Mutex
	lists    map[listKey]func() (*kube.List, error)
	censuses map[censusKey]func() (*family, error)
}

type listKey struct {
	cluster *kube.Cluster
	query   kube.Query
}

type censusKey struct {
	cluster *kube.Cluster
	scope   scope
}

func newView(ctx context.Context, background *sync.WaitGroup) *view {
	return &view{
		ctx: ctx, background: background, started: time.Now(),
		lists: map[listKey]func() (*kube.List, error){}, censuses: map[censusKey]func() (*family, error){},
	}
}

// start runs read in the background, and returns a function that waits for its result.
func start[T any](v *view, read func() (T, error)) func() (T, error) {
	once := sync.OnceValues(read)
	v.background.Go(func() { _, _ = once() })
	return once
}

// list starts a list, unless the view has it already.
func (v *view) list(cluster *kube.Cluster, q kube.Query) func() (*kube.List, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	key := listKey{cluster, q}
	if v.lists[key] == nil {
		q.Body = false
		metadata := v.lists[listKey{cluster, q}]
		v.lists[key] = start(v, func() (*kube.List, error) {
			// Where there is no metadata, there are no bodies.
			if metadata != nil {
				if list, err := metadata(); err == nil && len(list.Items) == 0 {
					return list, nil
				}
			}
			return cluster.Reader.List(v.ctx, key.query)
		})
	}
	return v.lists[key]
}

// census starts a census, unless the pass has one that covers the scope.
func (p *pass) census(cluster *kube.Cluster, s scope) func() (*family, error) {
	v := p.view
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, key := range []censusKey{{cluster, fullScan}, {cluster, s}} {
		if v.censuses[key] != nil {
			return v.censuses[key]
		}
	}
	begun := kube.Begun{}
	for key, list := range v.lists {
		if key.cluster == cluster {
			begun[key.query] = list
		}
	}
	read := start(v, func() (*family, error) {
		if cluster == p.Hub { // all members share its scans
			return newFamily(cluster.Reader.Census(v.ctx, s == fullScan))
		}
		return newFamily(cluster.Reader.CensusWith(v.ctx, s == fullScan, begun))
	})
	v.censuses[censusKey{cluster, s}] = read
	return read
}

// reserve waits for room to read a member that has targets, which may take a census.
func (r *run) reserve(ctx context.Context) (waited bool, err error) {
	if r.Member != nil && r.leaveRoom == nil {
		r.leaveRoom, waited, err = r.Member.Reserve(ctx)
	}
	return waited, err
}

func (r *run) unreserve() {
	if r.leaveRoom != nil {
		r.leaveRoom()
		r.leaveRoom = nil
	}
}

// drop lets go of all that was read, so that a member holds little while it writes or waits.
func (p *pass) drop() {
	p.unreserve()
	p.view.mu.Lock()
	defer p.view.mu.Unlock()
	clear(p.lists)
	clear(p.censuses)
}

func (p *pass) prefetch(tasks []*task) {
	for _, t := range tasks {
		for _, sel := range t.selectors {
			for _, q := range t.queries(sel) {
				p.list(t.cluster, q)
			}
		}
	}
}

// prefetchCensus starts the census and the guards' lists of the next task that is known to need them, unless a
// task before it has just run out of time, and is likely to stop the member.
func (p *pass) prefetchCensus() {
	for _, t := range p.tasks {
		if t.body && len(t.attempts) > 0 {
			return
		}
		if t.scan != noScan {
			p.prefetchGuards(t)
			p.census(t.cluster, t.scan)
			return
		}
	}
}
