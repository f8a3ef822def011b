package parallel_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/internal/parallel"
)

func TestMapKeepsTheOrderWhenLaterItemsFinishFirst(t *testing.T) {
	second := make(chan struct{})
	doubled := parallel.Map([]int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, func(n int) int {
		switch n {
		case 1:
			<-second
		case 2:
			close(second)
		}
		return 2 * n
	})
	var all []int
	for n, twice := range doubled {
		assert.Equal(t, 2*n, twice)
		all = append(all, n)
	}
	assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, all)
}

func TestMapWorksOnlyAFewItemsAhead(t *testing.T) {
	var converted atomic.Int64
	for range parallel.Map(make([]int, 1000), func(int) int64 { return converted.Add(1) }) {
		break
	}
	assert.EqualValues(t, parallel.Workers(), converted.Load())
}
