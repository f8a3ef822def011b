package fleet

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// fanOut is how every command works on many members. It calls work for the members from 0 to n-1, in that order and each
// on its own goroutine, until ctx ends or the brakes stop it. When all calls have returned, it says how many it made.
//
// At most concurrency members are at work, and one that waits can give its slot to another. work returns no error,
// because one member's failure must not stop the others.
func fanOut(ctx context.Context, n, concurrency int, brakes *brakes, work func(i int, slot *slot) ending) (started int) {
	var (
		group sync.WaitGroup
		slots = semaphore.NewWeighted(int64(cmp.Or(concurrency, DefaultConcurrency)))
		ended = make(chan ending, n)
	)
	for started < n && ctx.Err() == nil && brakes.stop == nil {
		if !brakes.admit() {
			e := <-ended
			brakes.finish(e.member, e.changed)
			continue
		}
		if slots.Acquire(ctx, 1) != nil {
			break
		}
		i, slot := started, &slot{slots: slots, held: true}
		started++
		group.Go(func() {
			defer slot.release()
			ended <- work(i, slot)
		})
	}
	group.Wait()
	return started
}

// forEach is fanOut for a command that has no brakes. It returns an error if ctx has ended.
func forEach(ctx context.Context, n, concurrency int, work func(i int, slot *slot)) error {
	fanOut(ctx, n, concurrency, &brakes{maxOpen: max(concurrency, DefaultMaxOpen)}, func(i int, slot *slot) ending {
		work(i, slot)
		return ending{}
	})
	return ctx.Err()
}

// ending tells the brakes how a member ended. They need the member only if it was changed.
type ending struct {
	member  *result.Cluster
	changed bool
}

// slot is one member's share of the concurrency.
type slot struct {
	slots *semaphore.Weighted
	held  bool
}

// idle gives the slot to another member for as long as wait runs.
func (s *slot) idle(ctx context.Context, wait func()) error {
	s.release()
	wait()
	err := s.slots.Acquire(ctx, 1)
	s.held = err == nil
	return err
}

// slowAnswer is how long a member may take over its first answer before it counts as waiting.
const slowAnswer = time.Second

// awaitAnswer makes a member's first request. If the answer is slow, it calls onWait and is idle until the answer comes.
func (s *slot) awaitAnswer(ctx context.Context, request, onWait func()) (waited bool, _ error) {
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		request()
	}()
	select {
	case <-answered:
		return false, nil
	case <-time.After(slowAnswer):
		onWait()
		return true, s.idle(ctx, func() { <-answered })
	}
}

func (s *slot) release() {
	if s.held {
		s.held = false
		s.slots.Release(1)
	}
}
