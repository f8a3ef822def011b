package kube

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const testPage = 100

// visit reads a cluster of the given size, a page each 100 ms, and tells of each change in what it holds.
func visit(ctx context.Context, r *Room, size int, holding func(change int)) error {
	g := &guest{}
	leave, _, err := r.enter(ctx, g)
	if err != nil {
		return err
	}
	defer leave()
	defer holding(-size)
	for left := size; left > 0 && err == nil; left -= testPage {
		time.Sleep(100 * time.Millisecond)
		holding(min(left, testPage))
		err = r.count(ctx, g, min(left, testPage), left > testPage)
	}
	return err
}

// visitAll starts all visits at once. It returns the most objects that they held together, and how long they took.
func visitAll(t *testing.T, limit int, sizes []int) (peak int, took time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var (
			mu     sync.Mutex
			held   int
			visits sync.WaitGroup
		)
		room, started := NewRoom(limit), time.Now()
		for _, size := range sizes {
			visits.Go(func() {
				assert.NoError(t, visit(t.Context(), room, size, func(change int) {
					mu.Lock()
					defer mu.Unlock()
					held += change
					peak = max(peak, held)
				}))
			})
		}
		visits.Wait()
		took = time.Since(started)
	})
	return peak, took
}

func TestRoomLetsEveryClusterThroughAndOverflowsByNoMoreThanTheLargestAndAPageEach(t *testing.T) {
	const limit = 5000
	rapid.Check(t, func(rt *rapid.T) {
		sizes := rapid.SliceOfN(rapid.IntRange(0, 2*limit), 1, 40).Draw(rt, "sizes")
		peak, _ := visitAll(t, limit, sizes)
		require.LessOrEqual(rt, peak, limit+slices.Max(sizes)+len(sizes)*testPage)
	})
}

func TestRoomLearnsThatClustersAreSmallInOneRound(t *testing.T) {
	_, took := visitAll(t, 128_000, slices.Repeat([]int{50}, 128))
	assert.Equal(t, 200*time.Millisecond, took)
}

func TestRoomKeepsLargeClustersOutOnceItHasSeenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := NewRoom(1000)
		require.NoError(t, visit(t.Context(), room, 500, func(int) {}))

		assert.EqualValues(t, 2, crowd(t, room, 10).Load())
	})
}

func TestRoomIsNotHeldUpBySilentClusters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inside := crowd(t, NewRoom(1600), firstGuests+3)
		require.EqualValues(t, firstGuests, inside.Load())

		time.Sleep(slowStay)
		synctest.Wait()
		assert.EqualValues(t, firstGuests+3, inside.Load())
	})
}

func TestRoomLetsAGuestInAgainAndEndsAWaitWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room, g := NewRoom(100), &guest{}
		leave, _, err := room.enter(t.Context(), g)
		require.NoError(t, err)
		defer leave()
		require.NoError(t, room.count(t.Context(), g, 100, true))

		leaveAgain, waited, err := room.enter(t.Context(), g)
		require.NoError(t, err)
		assert.False(t, waited)
		leaveAgain()

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, _, err = room.enter(ctx, &guest{})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

// crowd has n guests ask to come in and read nothing, and counts those that do.
func crowd(t *testing.T, room *Room, n int) *atomic.Int64 {
	t.Helper()
	var inside atomic.Int64
	for range n {
		go func() {
			if leave, _, err := room.enter(t.Context(), &guest{}); err == nil {
				defer leave()
				inside.Add(1)
				<-t.Context().Done()
			}
		}()
	}
	synctest.Wait()
	return &inside
}
