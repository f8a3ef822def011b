package sandbox

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pool leases out API servers. It starts each when it is first needed, and resets it between leases.
type Pool struct {
	// NoAudit turns the audit log off, to keep its cost out of a benchmark. Set it before the first lease.
	NoAudit bool

	size    int
	slots   *semaphore.Weighted
	holders sync.Map
	plane   func() (*plane, error)
	hub     func() (*server, error)

	mu    sync.Mutex
	idle  []*server
	stops []func()
}

// NewPool returns a pool of at most size servers, besides the shared hub. Nothing is started yet.
func NewPool(size int) *Pool {
	p := &Pool{size: size, slots: semaphore.NewWeighted(int64(size))}
	p.plane = sync.OnceValues(func() (*plane, error) {
		started, err := startPlane(context.Background())
		if err == nil {
			p.onClose(func() { _ = started.close() }) // At worst, a temporary folder stays.
		}
		return started, err
	})
	p.hub = sync.OnceValues(p.grow)
	return p
}

// Close stops every process of the pool and removes its files.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.stops {
		p.stops[len(p.stops)-1-i]()
	}
	p.stops = nil
}

// Lease gives t n clusters of its own until it ends. It has to ask for all at once: two holders that each waited for
// more would wait for ever. For the same reason, a test that holds a lease must not lease again in a subtest.
func (p *Pool) Lease(t T, n int) []*Cluster {
	t.Helper()
	if n == 0 {
		return nil
	}
	if n > p.size {
		t.Fatalf("%d clusters are more than the pool's %d: use Cluster.Endpoints for a large fleet", n, p.size)
	}
	if _, again := p.holders.LoadOrStore(t, true); again {
		t.Fatalf("a second lease could deadlock the pool: ask for all clusters at once")
	}
	t.Cleanup(func() { p.holders.Delete(t) })
	Must(t, p.slots.Acquire(t.Context(), int64(n)))

	servers := make([]*server, n)
	t.Cleanup(func() {
		defer p.slots.Release(int64(n))
		Must(t, inParallel(n, func(i int) error { return p.giveBack(servers[i]) }))
	})
	Must(t, inParallel(n, func(i int) (err error) {
		servers[i], err = p.take()
		return err
	}))

	clusters := make([]*Cluster, n)
	for i, s := range servers {
		clusters[i] = newCluster(t, s)
		clusters[i].Name = fmt.Sprintf("member-%d", i+1)
		clusters[i].Namespace = metav1.NamespaceDefault
	}
	return clusters
}

// SharedHub gives t a new namespace on a server that all callers share and that is never reset. A test that needs
// cluster-scoped objects, all namespaces or the controllers on its hub leases one instead.
func (p *Pool) SharedHub(t T) *Cluster {
	t.Helper()
	s, err := p.hub()
	Must(t, err)
	hub := newCluster(t, s)
	hub.shared = true
	hub.Name = "hub"
	hub.Namespace = "fleet-of-" + hub.User
	hub.CreateNamespace(hub.Namespace)
	return hub
}

func (p *Pool) take() (*server, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		defer p.mu.Unlock()
		s := p.idle[last]
		p.idle = p.idle[:last]
		return s, nil
	}
	p.mu.Unlock()
	return p.grow()
}

// giveBack drops a server that is stopped or cannot be reset; the pool starts another when it needs one.
func (p *Pool) giveBack(s *server) error {
	if s == nil || !s.process.running() {
		return nil
	}
	if err := s.reset(context.Background()); err != nil {
		s.process.kill()
		return fmt.Errorf("resetting a server: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
	return nil
}

func (p *Pool) grow() (*server, error) {
	shared, err := p.plane()
	if err != nil {
		return nil, err
	}
	s, err := newServer(context.Background(), shared, !p.NoAudit)
	if err == nil {
		p.onClose(func() { s.process.kill() })
	}
	return s, err
}

func (p *Pool) onClose(stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stops = append(p.stops, stop)
}

// workers bounds the requests that the sandbox has in flight for one job.
const workers = 32

func inParallel(n int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
