package kube

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const readTime = 100 * time.Millisecond

// readAll has n clusters of one size ask at once. It returns the most that read together, and how long all took.
func readAll(t *testing.T, b *MemoryLimiter, n int, size int64) (peak int, took time.Duration) {
	t.Helper()
	var (
		mu      sync.Mutex
		reading int
		readers sync.WaitGroup
	)
	count := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		reading += change
		peak = max(peak, reading)
	}
	started := time.Now()
	for range n {
		readers.Go(func() {
			r := &reservation{}
			if release, _, err := b.reserve(t.Context(), r); assert.NoError(t, err) {
				defer release()
				count(1)
				defer count(-1)
				time.Sleep(readTime)
				r.listed.Add(size)
			}
		})
	}
	readers.Wait()
	return peak, time.Since(started)
}

func TestMemoryLimiterLearnsInOneRoundThatClustersAreSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, took := readAll(t, NewMemoryLimiter(128_000), 128, 400)
		assert.Equal(t, 2*readTime, took)
	})
}

func TestMemoryLimiterAdmitsFewLargeClustersAndAnyOneAlone(t *testing.T) {
	for size, want := range map[int64]int{500: 2, 5000: 1} {
		synctest.Test(t, func(t *testing.T) {
			memory := NewMemoryLimiter(1000)
			peak, _ := readAll(t, memory, 20, size)
			assert.Equal(t, firstReaders, peak, "before any size is known")

			peak, _ = readAll(t, memory, 20, size)
			assert.Equal(t, want, peak)
		})
	}
}

func TestMemoryLimiterIsNotHeldUpBySilentClusters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var admitted atomic.Int64
		memory := NewMemoryLimiter(800)
		for range firstReaders + 3 {
			go func() {
				if release, _, err := memory.reserve(t.Context(), &reservation{}); err == nil {
					defer release()
					admitted.Add(1)
					<-t.Context().Done()
				}
			}()
		}
		synctest.Wait()
		require.EqualValues(t, firstReaders, admitted.Load())

		time.Sleep(slowRead)
		synctest.Wait()
		assert.EqualValues(t, firstReaders+3, admitted.Load())
	})
}

func TestMemoryLimiterThatIsOverrunKeepsOutOnlyOthersUntilTheirContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory, r := NewMemoryLimiter(100), &reservation{}
		release, _, err := memory.reserve(t.Context(), r)
		require.NoError(t, err)
		defer release()
		r.listed.Add(100)

		releaseAgain, waited, err := memory.reserve(t.Context(), r)
		require.NoError(t, err)
		assert.False(t, waited)
		releaseAgain()

		ctx, cancel := context.WithTimeout(t.Context(), slowRead/2)
		defer cancel()
		_, _, err = memory.reserve(ctx, &reservation{})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestMemoryLimiterLetsAClusterGoOnThatIsBackAtOnce(t *testing.T) {
	for away, wantWait := range map[time.Duration]bool{quickReturn / 2: false, quickReturn: true} {
		synctest.Test(t, func(t *testing.T) {
			memory, back, other := NewMemoryLimiter(100), &reservation{}, &reservation{}
			release, _, err := memory.reserve(t.Context(), back)
			require.NoError(t, err)
			release()
			release, _, err = memory.reserve(t.Context(), other)
			require.NoError(t, err)
			defer release()
			other.listed.Add(100)

			time.Sleep(away)
			release, waited, err := memory.reserve(t.Context(), back)
			require.NoError(t, err)
			release()
			assert.Equal(t, wantWait, waited)
		})
	}
}

func TestMemoryLimiterIsNotHeldByOneSlowClusterButByTwo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		memory := NewMemoryLimiter(1000)
		stall := func() {
			r := &reservation{}
			release, _, err := memory.reserve(t.Context(), r)
			require.NoError(t, err)
			t.Cleanup(release)
			r.listed.Add(5000)
		}
		stall()
		_, took := readAll(t, memory, firstReaders, 10)
		assert.Equal(t, slowRead+readTime, took)

		stall()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, _, err := memory.reserve(ctx, &reservation{})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
