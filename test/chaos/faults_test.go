package chaos

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

type faultKind string

const (
	reset        faultKind = "reset"
	stall        faultKind = "stall"
	conflict     faultKind = "409"
	expired      faultKind = "410"
	throttle     faultKind = "429"
	internal     faultKind = "500"
	lostResponse faultKind = "lost-response"
	rotation     faultKind = "token-rotation"
	restart      faultKind = "server-restart"
	kill         faultKind = "sigkill"
	terminate    faultKind = "sigterm"
)

// The dear ones, a restart above all, come up less often.
var weights = map[faultKind]int{
	reset: 12, stall: 4, conflict: 12, expired: 8, throttle: 6, internal: 12, lostResponse: 16, rotation: 8, restart: 1, kill: 16, terminate: 6,
}

// traffic is a class of requests, which are counted apart so that the few writes get their share of faults.
type traffic string

const (
	writes  traffic = "write"
	watches traffic = "watch"
	targets traffic = "list"
	others  traffic = "other"
	toHub   traffic = "hub"
)

// fault strikes the requests of one class, from the nth, so many times in a row.
type fault struct {
	kind       faultKind
	class      traffic
	nth, times int
}

func (f fault) String() string { return fmt.Sprintf("%s@%s#%d×%d", f.kind, f.class, f.nth, f.times) }

func newSchedule(rng *rand.Rand) []fault {
	var kinds []faultKind
	for _, kind := range slices.Sorted(maps.Keys(weights)) {
		kinds = append(kinds, slices.Repeat([]faultKind{kind}, weights[kind])...)
	}
	classes := []traffic{writes, writes, writes, writes, targets, targets, watches, others, toHub}
	spans := map[traffic]int{writes: 8, targets: 8, watches: 2, others: 40, toHub: 4}
	schedule := make([]fault, 1+rng.IntN(4))
	for i := range schedule {
		f := fault{kind: kinds[rng.IntN(len(kinds))], class: classes[rng.IntN(len(classes))], times: 1}
		f.nth = 1 + rng.IntN(spans[f.class])
		if slices.Contains([]faultKind{reset, conflict, expired, internal, lostResponse}, f.kind) && rng.IntN(4) == 0 {
			f.times = 2 + rng.IntN(8) // enough to outlast the retries
		}
		schedule[i] = f
	}
	return schedule
}

// faults stands between fleetsweep and both clusters.
type faults struct {
	hub, member   *sandbox.Cluster
	hubLink, link *sandbox.Link
	users         [2]sandbox.Access
	tally         *tally

	mu       sync.Mutex
	schedule []fault
	seen     map[traffic]int
	process  *sandbox.Process
	// busy counts the faults that go on in the background.
	busy sync.WaitGroup
}

func newFaults(hub, member *sandbox.Cluster, users [2]sandbox.Access, tally *tally) *faults {
	f := &faults{hub: hub, member: member, users: users, tally: tally}
	f.hubLink = hub.Link(func(x *sandbox.Exchange) { f.strike(x, toHub) })
	f.link = member.Link(func(x *sandbox.Exchange) {
		f.mu.Lock()
		revoked := x.Token() != f.users[0].Token
		f.mu.Unlock()
		switch {
		case revoked:
			x.Fail(http.StatusUnauthorized)
		case x.IsWrite():
			f.strike(x, writes)
		case x.Verb == "watch":
			f.strike(x, watches)
		case x.Group == "example.com":
			f.strike(x, targets)
		default:
			f.strike(x, others)
		}
	})
	hub.Register(member.Name, users[0].Via(f.link))
	return f
}

// run runs fleetsweep under a schedule. That it ends at all is checked by Wait.
func (f *faults) run(cli *sandbox.CLI, args []string, schedule []fault) sandbox.Result {
	f.mu.Lock()
	f.schedule, f.seen, f.process = schedule, map[traffic]int{}, cli.Start(args...)
	f.mu.Unlock()
	ended := f.process.Wait()
	f.mu.Lock()
	f.schedule = nil
	f.mu.Unlock()
	f.busy.Wait()
	return ended
}

func (f *faults) strike(x *sandbox.Exchange, class traffic) {
	kind, process := f.next(class)
	switch kind {
	case reset:
		x.Reset()
	case stall:
		if class == watches {
			x.Mute()
		} else {
			x.Hang()
		}
	case conflict:
		x.Fail(http.StatusConflict)
	case expired:
		x.Fail(http.StatusGone)
	case throttle:
		x.Throttle(1)
	case internal:
		x.Fail(http.StatusInternalServerError)
	case lostResponse:
		x.LoseResponse()
	case kill:
		x.ForwardThen(func(int) { process.Kill() })
	case terminate:
		x.ForwardThen(func(int) { process.Signal(syscall.SIGTERM) })
	case rotation, restart:
	}
}

// next returns the fault that is due, if any, and starts those that are not about one request.
func (f *faults) next(class traffic) (faultKind, *sandbox.Process) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.seen[class]++
	i := slices.IndexFunc(f.schedule, func(due fault) bool {
		return due.class == class && due.nth <= f.seen[class] && f.seen[class] < due.nth+due.times
	})
	if i < 0 {
		return "", nil
	}
	kind := f.schedule[i].kind
	f.tally.add(kind)
	if kind == rotation {
		f.users[0], f.users[1] = f.users[1], f.users[0]
		f.hub.Register(f.member.Name, f.users[0].Via(f.link))
	}
	if kind == restart {
		f.schedule = slices.DeleteFunc(slices.Clone(f.schedule), func(other fault) bool { return other.kind == restart })
		f.busy.Go(f.member.Restart)
	}
	return kind, f.process
}

// tally counts the faults that struck, since a schedule may name requests that never come.
type tally struct {
	mu     sync.Mutex
	struck map[faultKind]int
}

func (t *tally) add(kind faultKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.struck == nil {
		t.struck = map[faultKind]int{}
	}
	t.struck[kind]++
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(t.struck)) {
		counts = append(counts, fmt.Sprintf("%s %d", kind, t.struck[kind]))
	}
	return strings.Join(counts, ", ")
}
