package fleet

import (
	"cmp"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// brakes decide when the next member may start.
//
// Only a member that this run changed counts toward a wave or as a failure, so members that are dead, or stuck since
// an earlier run, starve nobody. But any open member may still be changed and then fail. So it holds a place in the
// wave and among the failures from its start, and gives both back if it ends unchanged. That keeps
// open + failures <= maxFailures true at all times.
type brakes struct {
	maxOpen, maxFailures int
	// waves has the running totals of this wave and those after it. Beyond them there is no limit.
	waves []int

	open, changed, failures int
	// waveFailure names a changed member of this wave that did not finish, and waveSucceeded says that one did.
	waveFailure   string
	waveSucceeded bool

	// stop is set once no further member may start.
	stop *result.Stop
}

func newBrakes(options Options, members int, writes bool) *brakes {
	b := &brakes{maxOpen: cmp.Or(options.MaxOpen, DefaultMaxOpen)}
	if writes {
		b.maxFailures = options.MaxFailures.Of(members)
		for _, wave := range options.Waves {
			if total := wave.Of(members); total > 0 {
				b.waves = append(b.waves, total)
			}
		}
	}
	return b
}

// admit counts one more member as open, if there is room. If there is none, and the brakes have not
// stopped the run, some member is open.
func (b *brakes) admit() bool {
	switch {
	case b.open >= b.maxOpen:
	case b.maxFailures > 0 && b.open+b.failures >= b.maxFailures:
	case len(b.waves) > 0 && b.open+b.changed >= b.waves[0]:
	default:
		b.open++
		return true
	}
	return false
}

// finish counts an open member as ended.
func (b *brakes) finish(c *result.Cluster, changed bool) {
	b.open--
	if !changed {
		return
	}
	b.changed++
	if c.Outcome.Finished() {
		b.waveSucceeded = true
	} else {
		b.failures++
		b.waveFailure = cmp.Or(b.waveFailure, c.Name)
	}

	waveIsOver := len(b.waves) > 0 && b.changed >= b.waves[0]
	switch {
	case b.maxFailures > 0 && b.failures >= b.maxFailures:
		b.stop = result.Stopf(result.Pending, result.CauseMaxFailures,
			"the run stopped before its turn, because --max-failures allows %d to fail; look at the failures, and retry", b.maxFailures)
	case waveIsOver && !b.waveSucceeded:
		b.stop = result.Stopf(result.Pending, result.CauseWaveFailed,
			"the run stopped before its turn, because no member that the last wave changed has finished; look at %s, and retry", b.waveFailure)
	case waveIsOver:
		b.waveFailure, b.waveSucceeded = "", false
		for len(b.waves) > 0 && b.changed >= b.waves[0] {
			b.waves = b.waves[1:]
		}
	}
}
