package kube

import (
	"context"
	"sync"
)

// batcher shares an expensive read between its callers. Unlike with singleflight, a caller never gets the
// result of a read that began before it asked.
type batcher[T any] struct {
	mu      sync.Mutex
	running bool
	next    *batch[T]
}

type batch[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func (b *batcher[T]) do(ctx context.Context, read func() (T, error)) (T, error) {
	b.mu.Lock()
	if b.next == nil {
		b.next = &batch[T]{done: make(chan struct{})}
	}
	mine := b.next
	if !b.running {
		b.running = true
		go b.drain(read)
	}
	b.mu.Unlock()

	select {
	case <-mine.done:
		return mine.value, mine.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

func (b *batcher[T]) drain(read func() (T, error)) {
	for {
		b.mu.Lock()
		current := b.next
		b.next, b.running = nil, current != nil
		b.mu.Unlock()
		if current == nil {
			return
		}
		current.value, current.err = read()
		close(current.done)
	}
}
