package fleet

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

func TestBrakesHoldTheirBoundsAndNeverStall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, canaries := rapid.IntRange(1, 40).Draw(t, "members"), rapid.IntRange(1, 3).Draw(t, "canaries")
		options := Options{
			MaxOpen:     rapid.IntRange(1, 10).Draw(t, "maxOpen"),
			MaxFailures: Share{N: rapid.IntRange(0, 5).Draw(t, "maxFailures")},
			Waves:       []Share{{N: canaries}, {N: 50, Percent: true}},
		}
		outcomes := rapid.SampledFrom([]result.Outcome{result.Clean, result.Deleted, result.Stuck, result.Unreachable})
		b := newBrakes(options, members, true)
		var started, open, failed, succeeded int
		for started < members && b.stop == nil {
			if b.admit() {
				started, open = started+1, open+1
				require.LessOrEqual(t, open, options.MaxOpen)
				if options.MaxFailures.N > 0 {
					require.LessOrEqual(t, open+failed, options.MaxFailures.N)
				}
				if succeeded == 0 {
					require.LessOrEqual(t, open+failed, canaries, "only canaries are changed until one has finished")
				}
				continue
			}
			require.Positive(t, open, "nothing would ever make room")
			outcome, changed := outcomes.Draw(t, "outcome"), rapid.Bool().Draw(t, "changed")
			b.finish(&result.Cluster{Outcome: outcome}, changed)
			switch open--; {
			case !changed:
				require.Nil(t, b.stop, "a member that was not changed stops nothing")
			case outcome.Finished():
				succeeded++
			default:
				failed++
			}
		}
	})
}

func TestALaterWaveIsJudgedByItsOwnMembers(t *testing.T) {
	for last, stops := range map[result.Outcome]bool{result.Deleted: false, result.Stuck: true} {
		b := newBrakes(Options{Waves: []Share{{N: 1}, {N: 3}}}, 10, true)
		for _, outcome := range []result.Outcome{result.Deleted, result.Stuck, last} {
			require.True(t, b.admit())
			b.finish(&result.Cluster{Outcome: outcome}, true)
		}
		require.Equal(t, stops, b.stop != nil, last)
	}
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
