package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

func member(outcome result.Outcome) *result.Cluster {
	c := &result.Cluster{Outcome: outcome}
	if outcome == result.Deleted || outcome == result.Stuck {
		c.Objects = []result.Object{{Outcome: result.ObjectOutcome(outcome)}}
	}
	return c
}

func TestBrakesHoldTheirBoundsAndNeverStall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.IntRange(1, 40).Draw(t, "members")
		options := Options{
			MaxOpen:     rapid.IntRange(1, 10).Draw(t, "maxOpen"),
			MaxFailures: Share{N: rapid.IntRange(0, 5).Draw(t, "maxFailures")},
			Waves:       []Share{{N: rapid.IntRange(1, 3).Draw(t, "canaries")}, {N: 50, Percent: true}},
		}
		outcomes := rapid.SampledFrom([]result.Outcome{result.Clean, result.Deleted, result.Stuck, result.Unreachable})
		b := newBrakes(options, members, true)
		var started, open, failed, tried int
		for started < members && !b.stopped() {
			if b.admit() {
				started, open = started+1, open+1
				require.LessOrEqual(t, open, options.MaxOpen)
				if options.MaxFailures.N > 0 {
					require.LessOrEqual(t, open+failed, options.MaxFailures.N)
				}
				if canaries := options.Waves[0].N; tried < canaries {
					require.LessOrEqual(t, open+tried, canaries)
				}
				continue
			}
			require.Positive(t, open, "nothing would ever make room")
			c := member(outcomes.Draw(t, "outcome"))
			b.settle(c)
			open, tried = open-1, tried+len(c.Objects)
			if !c.Outcome.Finished() {
				failed++
			}
		}
	})
}

func TestACleanMemberIsNoCanary(t *testing.T) {
	b := newBrakes(Options{Waves: []Share{{N: 1}}}, 10, true)
	require.True(t, b.admit())
	b.settle(member(result.Clean))
	require.True(t, b.admit())
	require.False(t, b.admit())
	b.settle(member(result.Deleted))
	require.True(t, b.admit())
	require.True(t, b.admit())
}

func TestParseWaves(t *testing.T) {
	waves, err := ParseWaves("1, 10%,100%")
	require.NoError(t, err)
	require.Equal(t, []Share{{N: 1}, {N: 10, Percent: true}, {N: 100, Percent: true}}, waves)
	require.Equal(t, 1, waves[1].Of(3), "a share is rounded up")
	for _, bad := range []string{"", "0", "1,,2", "101%", "5,5", "50%,10%", "-1", "1.5"} {
		_, err := ParseWaves(bad)
		require.Error(t, err, bad)
	}
}
