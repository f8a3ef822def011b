package kube

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// firstReaders is how many clusters a Budget admits before it has learnt the size of any.
	firstReaders = 8
	// slowRead is how long a cluster is charged for what it has yet to send.
	slowRead = 5 * time.Second
	// requestWeight is how many objects take as much memory as a request that is under way.
	requestWeight = 10
)

// Budget bounds how many objects the connections that share it read at once, and so their memory. A census holds
// much of its cluster, so a bound on the number of clusters would not do.
//
// Sizes are not known in advance, so a cluster is admitted on an estimate. From then on it is never held up, since
// what it has read would grow old: one that is larger than expected only keeps others out.
type Budget struct {
	limit int64

	mu      sync.Mutex
	changed *sync.Cond
	active  map[*reservation]bool
	// estimate is the size of the largest cluster of late.
	estimate int64
}

// NewBudget returns a budget of so many objects.
func NewBudget(objects int) *Budget {
	b := &Budget{limit: int64(objects), active: map[*reservation]bool{}, estimate: int64(objects / firstReaders)}
	b.changed = sync.NewCond(&b.mu)
	return b
}

// reservation is one connection's share of a Budget, whose lock guards it.
type reservation struct {
	holds int
	since time.Time
	slow  *time.Timer
	// listed counts the objects that were read under this reservation, and size those under the largest so far.
	listed atomic.Int64
	size   int64
}

// Reserve waits until the connection's Budget admits it. A census does so by itself: call Reserve first to keep other
// reads from growing old meanwhile. A connection that is admitted already does not wait.
func (c *Cluster) Reserve(ctx context.Context) (release func(), waited bool, _ error) {
	return c.budget.reserve(ctx, &c.reservation)
}

func (b *Budget) reserve(ctx context.Context, r *reservation) (release func(), waited bool, _ error) {
	defer context.AfterFunc(ctx, b.wake)()
	b.mu.Lock()
	defer b.mu.Unlock()
	for ; r.holds == 0 && b.spent(); waited = true {
		if err := ctx.Err(); err != nil {
			return nil, waited, err
		}
		b.changed.Wait()
	}
	if r.holds++; r.holds == 1 {
		r.listed.Store(0)
		r.since, r.slow, b.active[r] = time.Now(), time.AfterFunc(slowRead, b.wake), true
	}
	return sync.OnceFunc(func() { b.release(r) }), waited, nil
}

func (b *Budget) spent() bool {
	var total int64
	now := time.Now()
	for r := range b.active {
		if now.Sub(r.since) < slowRead {
			total += max(r.listed.Load(), r.size, b.estimate)
		} else {
			total += r.listed.Load()
		}
	}
	return len(b.active) > 0 && total >= b.limit
}

func (b *Budget) release(r *reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.holds--; r.holds > 0 {
		return
	}
	r.slow.Stop()
	r.size = max(r.size, r.listed.Load())
	b.estimate = max(r.size, b.estimate*2/3)
	delete(b.active, r)
	b.changed.Broadcast()
}

func (b *Budget) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed.Broadcast()
}
