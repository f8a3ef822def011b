// Package parallel spreads work over the cores, and keeps its order.
package parallel

import (
	"iter"
	"runtime"
	"sync"
)

// Workers is how many items are worked on at once. More would hold more memory, and only wait for the one consumer.
func Workers() int { return min(2*runtime.GOMAXPROCS(0), 8) }

// Map yields each item with what convert returns for it, in order. It converts a few items ahead, concurrently.
func Map[T, R any](items []T, convert func(T) R) iter.Seq2[T, R] {
	return func(yield func(T, R) bool) {
		var running sync.WaitGroup
		defer running.Wait()
		var ahead []chan R
		workers := Workers()
		for i, item := range items {
			for _, next := range items[i+len(ahead) : min(i+workers, len(items))] {
				done := make(chan R, 1)
				running.Go(func() { done <- convert(next) })
				ahead = append(ahead, done)
			}
			if !yield(item, <-ahead[0]) {
				return
			}
			ahead = ahead[1:]
		}
	}
}
