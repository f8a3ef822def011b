package fleet

import (
	"cmp"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// brakes decide when the next member may start.
type brakes struct {
	maxOpen, maxFailures int
	// waves has the running totals of this wave and those after it. Beyond them there is no limit.
	waves []int

	open, failures, tried int
}

func newBrakes(options Options, members int, writes bool) *brakes {
	b := &brakes{maxOpen: cmp.Or(options.MaxOpen, DefaultMaxOpen)}
	if writes {
		b.maxFailures = options.MaxFailures.Of(members)
		for _, wave := range options.Waves {
			b.waves = append(b.waves, wave.Of(members))
		}
	}
	return b
}

func (b *brakes) stopped() bool { return b.maxFailures > 0 && b.failures >= b.maxFailures }

// admit counts one more member as open, if there is room. If there is none, and the brakes have not
// stopped the run, some member is open.
func (b *brakes) admit() bool {
	for len(b.waves) > 0 && b.open == 0 && b.tried >= b.waves[0] {
		b.waves = b.waves[1:]
	}
	if b.open >= b.maxOpen || b.maxFailures > 0 && b.open+b.failures >= b.maxFailures || len(b.waves) > 0 && b.open+b.tried >= b.waves[0] {
		return false
	}
	b.open++
	return true
}

func (b *brakes) settle(c *result.Cluster) {
	b.open--
	if !c.Outcome.Finished() {
		b.failures++
	}
	// A canary proves nothing unless something was attempted in it.
	attempted := c.Has(result.ObjectDeleted, result.ObjectForced, result.ObjectReleased, result.ObjectMarked, result.ObjectStuck, result.ObjectBlocked)
	if attempted && c.Outcome != result.Unreachable && c.Outcome != result.Skipped || c.Outcome == result.Failed {
		b.tried++
	}
}
