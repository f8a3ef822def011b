package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// traffic is a class of requests, which are counted apart so that the few writes get their share of a schedule.
type traffic string

const (
	writes  traffic = "write"
	watches traffic = "watch"
	targets traffic = "list"
	others  traffic = "other"
	toHub   traffic = "hub"
)

func classOf(call sandbox.Call) traffic {
	switch {
	case call.IsWrite():
		return writes
	case call.Verb == "watch":
		return watches
	case call.Group == domain:
		return targets
	default:
		return others
	}
}

// event is a fault or a change. It comes with the requests of one class, from the nth, so many times in a row.
type event[Kind ~string] struct {
	kind       Kind
	class      traffic
	nth, times int
}

func (e event[Kind]) String() string {
	return fmt.Sprintf("%s@%s#%d×%d", e.kind, e.class, e.nth, e.times)
}

func (e event[Kind]) isDue(class traffic, nth int) bool {
	return e.class == class && e.nth <= nth && nth < e.nth+e.times
}

func newEvent[Kind ~string](rng *rand.Rand, weights map[Kind]int, persistent ...Kind) event[Kind] {
	spans := map[traffic]int{writes: 8, targets: 8, watches: 2, others: 40, toHub: 4}
	e := event[Kind]{kind: draw(rng, weights), class: oneOf(rng, writes, writes, writes, writes, targets, targets, watches, others, toHub), times: 1}
	e.nth = 1 + rng.IntN(spans[e.class])
	if slices.Contains(persistent, e.kind) && rng.IntN(4) == 0 {
		e.times = 2 + rng.IntN(8) // enough to outlast the retries
	}
	return e
}

// schedule is what happens during one command.
type schedule struct {
	faults  []event[fault]
	changes []event[change]
}

func newSchedule(rng *rand.Rand, changes map[change]int) (s schedule) {
	for range 1 + rng.IntN(4) {
		s.faults = append(s.faults, newEvent(rng, faultWeights, reset, conflict, expired, internal, lostResponse))
	}
	for range rng.IntN(6) {
		s.changes = append(s.changes, newEvent(rng, changes, touch, keep))
	}
	return s
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func draw[Kind ~string](rng *rand.Rand, weights map[Kind]int) Kind {
	var kinds []Kind
	for _, kind := range slices.Sorted(maps.Keys(weights)) {
		kinds = append(kinds, slices.Repeat([]Kind{kind}, weights[kind])...)
	}
	return oneOf(rng, kinds...)
}

// tally counts what did happen, since a schedule may name requests that never come.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what]++
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var counts []string
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		counts = append(counts, fmt.Sprintf("%s %d", what, t.counts[what]))
	}
	return strings.Join(counts, ", ")
}
