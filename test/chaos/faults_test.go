package chaos

import (
	"net/http"
	"slices"
	"sync"
	"syscall"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// fault breaks the network, the server or the process.
type fault string

const (
	reset        fault = "reset"
	stall        fault = "stall"
	conflict     fault = "409"
	expired      fault = "410"
	throttle     fault = "429"
	internal     fault = "500"
	lostResponse fault = "lost-response"
	rotation     fault = "token-rotation"
	restart      fault = "server-restart"
	kill         fault = "sigkill"
	terminate    fault = "sigterm"
)

// The dear ones, a restart above all, come up less often.
var faultWeights = map[fault]int{
	reset: 24, stall: 6, conflict: 24, expired: 16, throttle: 10, internal: 24, lostResponse: 32, rotation: 16, restart: 1, kill: 32, terminate: 12,
}

// network stands between fleetsweep and both clusters, and carries schedules out.
type network struct {
	stage         *stage
	hub           *sandbox.Cluster
	hubLink, link *sandbox.Link
	judge         *judge

	mu sync.Mutex
	// users take turns in the member's Secret.
	users    [2]sandbox.Access
	schedule schedule
	seen     map[traffic]int
	process  *sandbox.Process
	// busy counts the faults that go on in the background.
	busy sync.WaitGroup
}

func newNetwork(s *stage, j *judge) *network {
	n := &network{stage: s, hub: s.hub.For(j.t), users: s.users, judge: j}
	n.hubLink = n.hub.Link(func(x *sandbox.Exchange) { n.strike(x, toHub) })
	n.link = j.member.Link(func(x *sandbox.Exchange) {
		n.mu.Lock()
		revoked := x.Token() != n.users[0].Token
		n.mu.Unlock()
		if revoked {
			x.Fail(http.StatusUnauthorized)
		} else {
			n.strike(x, classOf(x.Call))
		}
	})
	n.register()
	return n
}

// register lists the member in the hub, as it is reached through the link.
func (n *network) register() { n.hub.Register(n.judge.member.Name, n.users[0].Via(n.link)) }

// run runs fleetsweep under a schedule. That it ends at all is checked by Wait.
func (n *network) run(cli *sandbox.CLI, args []string, s schedule) sandbox.Result {
	n.mu.Lock()
	n.schedule, n.seen, n.process = s, map[traffic]int{}, cli.Start(args...)
	n.mu.Unlock()
	ended := n.process.Wait()
	n.link.Cut()
	n.mu.Lock()
	n.schedule = schedule{}
	n.mu.Unlock()
	n.busy.Wait()
	return ended
}

func (n *network) strike(x *sandbox.Exchange, class traffic) {
	kind, changes, process := n.next(class)
	for _, c := range changes {
		n.judge.change(c, x.Name)
	}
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
		n.judge.noteConflict(x.Call)
		x.Fail(http.StatusConflict)
	case expired:
		x.Fail(http.StatusGone)
	case throttle:
		x.Throttle(1)
	case internal:
		x.Fail(http.StatusInternalServerError)
	case lostResponse:
		n.judge.forward(x, x.Reset)
	case kill:
		n.judge.forward(x, process.Kill)
	case terminate:
		n.judge.forward(x, func() { process.Signal(syscall.SIGTERM) })
	default:
		if class == others && x.Verb == "list" && n.stage.unused.Has(schema.GroupResource{Group: x.Group, Resource: x.Resource}) {
			x.Answer(`{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","metadata":{"resourceVersion":"1"},"items":[]}`)
		} else {
			n.judge.forward(x, func() {})
		}
	}
}

// next returns what is due with a request, and starts the faults that are not about that request.
func (n *network) next(class traffic) (kind fault, changes []change, _ *sandbox.Process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.seen[class]++
	for _, e := range n.schedule.changes {
		if e.isDue(class, n.seen[class]) {
			changes = append(changes, e.kind)
		}
	}
	if i := slices.IndexFunc(n.schedule.faults, func(e event[fault]) bool { return e.isDue(class, n.seen[class]) }); i >= 0 {
		kind = n.schedule.faults[i].kind
		n.judge.tally.add(string(kind))
	}
	if kind == rotation {
		n.users[0], n.users[1] = n.users[1], n.users[0]
		n.register()
	}
	if kind == restart {
		n.schedule.faults = slices.DeleteFunc(slices.Clone(n.schedule.faults), func(e event[fault]) bool { return e.kind == restart })
		n.busy.Go(func() { n.judge.alone(n.judge.member.Restart) })
	}
	return kind, changes, n.process
}
