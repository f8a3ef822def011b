package kube

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// firstReaders is how many clusters a MemoryLimiter admits before it has learnt the size of any.
	firstReaders = 8
	// slowRead is how long a cluster is charged for what it has yet to send.
	slowRead = 5 * time.Second
	// quickReturn is how soon a cluster has to be back to go on at once. Its last search may still serve it then.
	quickReturn = time.Second
)

// requestWeight is how many objects a request counts as. Ten take as much memory. With few cores it is more, since
// requests beyond what those can handle only make every search older, and every answer slower.
var requestWeight = max(10, 200/runtime.GOMAXPROCS(0))

// MemoryLimiter bounds how many objects the connections that share it read at once, and so their memory. A scan holds
// much of its cluster, so a bound on the number of clusters would not do.
//
// Sizes are not known in advance, so a cluster is admitted on an estimate. From then on it is never held up, since
// what it has read would grow old: one that is larger than expected only keeps others out. The largest of those that
// are slow does not count, so that no single cluster stops the rest.
type MemoryLimiter struct {
	limit int64

	mu      sync.Mutex
	changed *sync.Cond
	active  map[*reservation]bool
	// estimate is the size of the largest cluster of late.
	estimate int64
}

// NewMemoryLimiter returns a memory limiter of so many objects.
func NewMemoryLimiter(objects int) *MemoryLimiter {
	m := &MemoryLimiter{limit: int64(objects), active: map[*reservation]bool{}, estimate: int64(objects / firstReaders)}
	m.changed = sync.NewCond(&m.mu)
	return m
}

// reservation is one connection's share of a MemoryLimiter, whose lock guards it.
type reservation struct {
	holds int
	// A cluster is charged its expected size until expectedUntil, and after that only what it has read.
	expectedUntil, released time.Time
	slow                    *time.Timer
	// listed counts the objects that were read under this reservation, and size those under the largest so far.
	listed atomic.Int64
	size   int64
}

// Reserve waits until the connection's MemoryLimiter admits it. A scan does so by itself: call Reserve first to keep other
// reads from growing old meanwhile. A connection that is admitted already does not wait.
func (c *Cluster) Reserve(ctx context.Context) (release func(), waited bool, _ error) {
	return c.memory.reserve(ctx, &c.reservation)
}

func (m *MemoryLimiter) reserve(ctx context.Context, r *reservation) (release func(), waited bool, _ error) {
	defer context.AfterFunc(ctx, m.wake)()
	m.mu.Lock()
	defer m.mu.Unlock()
	returns := time.Since(r.released) < quickReturn
	for ; r.holds == 0 && !returns && m.spent(); waited = true {
		if err := ctx.Err(); err != nil {
			return nil, waited, err
		}
		m.changed.Wait()
	}
	if r.holds++; r.holds == 1 {
		r.listed.Store(0)
		r.expectedUntil, r.slow, m.active[r] = time.Now(), time.AfterFunc(slowRead, m.wake), true
		if !returns {
			r.expectedUntil = r.expectedUntil.Add(slowRead)
		}
	}
	return sync.OnceFunc(func() { m.release(r) }), waited, nil
}

func (m *MemoryLimiter) spent() bool {
	var total, largestSlow int64
	now := time.Now()
	for r := range m.active {
		if listed := r.listed.Load(); now.Before(r.expectedUntil) {
			total += max(listed, r.size, m.estimate)
		} else {
			total, largestSlow = total+listed, max(largestSlow, listed)
		}
	}
	return len(m.active) > 0 && total-largestSlow >= m.limit
}

func (m *MemoryLimiter) release(r *reservation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.holds--; r.holds > 0 {
		return
	}
	r.slow.Stop()
	r.size, r.released = max(r.size, r.listed.Load()), time.Now()
	m.estimate = max(r.size, m.estimate*2/3)
	delete(m.active, r)
	m.changed.Broadcast()
}

func (m *MemoryLimiter) wake() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed.Broadcast()
}
