package kube

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// firstGuests is how many clusters a Room lets in before it has learnt the size of any.
	firstGuests = 16
	// slowStay is how long space is kept for what a cluster has yet to send.
	slowStay = 5 * time.Second
	// requestWeight is how many objects take as much memory as a request that is under way.
	requestWeight = 10
)

// Room bounds how many objects the connections that share it read at once, and so their memory. A census
// holds every object of its cluster, so a bound on the number of clusters would not do.
//
// Sizes are not known in advance. A cluster is let in on an estimate and, if the room then overflows, asks for no
// further page until it is the one that has been in longest. So one of any size gets through.
type Room struct {
	limit int

	mu      sync.Mutex
	changed *sync.Cond
	// guests are in the order of their coming.
	guests []*guest
	// usual is the size of the largest guest of late.
	usual int
}

// NewRoom returns a room for so many objects.
func NewRoom(objects int) *Room {
	r := &Room{limit: objects, usual: objects / firstGuests}
	r.changed = sync.NewCond(&r.mu)
	return r
}

// guest is a connection as its Room knows it. The room's lock guards it.
type guest struct {
	holds int
	since time.Time
	slow  *time.Timer
	// listed counts the objects of this stay, and size those of the largest so far.
	listed, size int
}

// Reserve waits until the connection's Room lets it in. A census does so by itself: call Reserve first to keep
// other reads from growing old meanwhile. Reservations of one connection share a stay.
func (c *Cluster) Reserve(ctx context.Context) (release func(), waited bool, _ error) {
	return c.room.enter(ctx, &c.guest)
}

func (r *Room) enter(ctx context.Context, g *guest) (leave func(), waited bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if waited, err = r.await(ctx, func() bool { return g.holds > 0 || len(r.guests) == 0 || r.sum(r.expected) < r.limit }); err != nil {
		return nil, waited, err
	}
	if g.holds++; g.holds == 1 {
		g.listed, g.since, g.slow = 0, time.Now(), time.AfterFunc(slowStay, r.wake)
		r.guests = append(r.guests, g)
	}
	return sync.OnceFunc(func() { r.leave(g) }), waited, nil
}

func (r *Room) leave(g *guest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if g.holds--; g.holds > 0 {
		return
	}
	g.slow.Stop()
	g.size = max(g.size, g.listed)
	r.usual = max(g.size, r.usual*7/8)
	r.guests = slices.DeleteFunc(r.guests, func(other *guest) bool { return other == g })
	r.changed.Broadcast()
}

// count adds a page to what a guest holds and, if more are to come, waits until there is space for them.
func (r *Room) count(ctx context.Context, g *guest, objects int, more bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	g.listed += objects
	_, err := r.await(ctx, func() bool {
		return !more || g.holds == 0 || g == r.guests[0] || r.sum(func(g *guest) int { return g.listed }) < r.limit
	})
	return err
}

func (r *Room) expected(g *guest) int {
	if time.Since(g.since) >= slowStay {
		return g.listed
	}
	return max(g.listed, g.size, r.usual)
}

func (r *Room) sum(size func(*guest) int) (total int) {
	for _, g := range r.guests {
		total += size(g)
	}
	return total
}

// await is called with the lock held.
func (r *Room) await(ctx context.Context, ready func() bool) (waited bool, _ error) {
	if ready() {
		return false, nil
	}
	defer context.AfterFunc(ctx, r.wake)()
	for ctx.Err() == nil && !ready() {
		r.changed.Wait()
	}
	return true, ctx.Err()
}

func (r *Room) wake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed.Broadcast()
}
