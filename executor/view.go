package executor

import (
	"context"
	"sync"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// view makes each read of a pass once, and lets it start before it is needed.
type view struct {
	ctx        context.Context //nolint:containedctx // reads that start ahead of need have no caller yet
	background *sync.WaitGroup
	started    time.Time

	mu       sync.Mutex
	lists    map[listKey]func() (*kube.List, error)
	censuses []startedCensus
}

type listKey struct {
	cluster *kube.Cluster
	query   kube.Query
}

type startedCensus struct {
	cluster *kube.Cluster
	scope   scope
	wait    func() (*family, error)
}

func newView(ctx context.Context, background *sync.WaitGroup) *view {
	return &view{ctx: ctx, background: background, started: time.Now(), lists: map[listKey]func() (*kube.List, error){}}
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
	for _, c := range v.censuses {
		if c.cluster == cluster && c.scope.covers(s) {
			return c.wait
		}
	}
	options := s.options()
	take := func() (*kube.Census, error) { return cluster.Reader.CensusWith(v.ctx, options) }
	if cluster == p.Hub { // all members share its scans
		s.reach = max(s.reach, everyNamespace)
		take = func() (*kube.Census, error) { return cluster.Reader.Census(v.ctx, options.IncludeClusterScoped) }
	} else {
		options.Prefetched = v.listsOf(cluster)
	}
	wait := start(v, func() (*family, error) {
		census, err := take()
		if err != nil {
			return nil, err
		}
		return newFamily(census), nil
	})
	v.censuses = append(v.censuses, startedCensus{cluster, s, wait})
	return wait
}

func (v *view) listsOf(cluster *kube.Cluster) map[kube.Query]func() (*kube.List, error) {
	lists := map[kube.Query]func() (*kube.List, error){}
	for key, list := range v.lists {
		if key.cluster == cluster {
			lists[key.query] = list
		}
	}
	return lists
}

// reserve waits until the budget admits a member that has work, and so may take a census.
func (r *run) reserve(ctx context.Context) (waited bool, err error) {
	if r.Member != nil && r.releaseBudget == nil {
		r.releaseBudget, waited, err = r.Member.Reserve(ctx)
	}
	return waited, err
}

func (r *run) unreserve() {
	if r.releaseBudget != nil {
		r.releaseBudget()
		r.releaseBudget = nil
	}
}

// drop lets go of all that was read, so that a member holds little while it writes or waits.
func (p *pass) drop() {
	p.unreserve()
	p.view.mu.Lock()
	defer p.view.mu.Unlock()
	clear(p.lists)
	p.censuses = nil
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
		if t.scan.reach != nowhere {
			s := t.scan
			for _, later := range p.tasks {
				if p.DryRun && later.cluster == t.cluster { // a plan is one pass, so its steps can share a census
					s.namespaces = s.namespaces.Union(later.scan.namespaces)
				}
			}
			p.prefetchGuards(t)
			p.census(t.cluster, s)
			return
		}
	}
}
