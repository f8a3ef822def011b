package chaos

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// judge holds fleetsweep to docs/safety.md, by what the member had before and after each write, and by its audit log.
// The world's lock guards it.
type judge struct {
	*world
	archives archives
	// command is nil between commands.
	command *command
	// approved has the objects that the plan may have approved. It is nil where nothing is pinned.
	approved []*sandbox.Object
	// deleted has the objects that fleetsweep has deleted, and doomed their dependents that it could know of.
	deleted, doomed sets.Set[types.UID]
	// edits has the patches that the server accepted.
	edits []edit
	// exact has the names of the lost objects whose labels and finalizers are known to be the saved ones.
	exact sets.Set[string]
	// bypassed says that the last run left a bypass for the next to take out, with force or without.
	bypassed bool
}

// edit is an object as it was before a patch, and the decision that has to stand in the report.
type edit struct {
	*sandbox.Object
	action result.Action
}

// command is what the judge knows of one start of fleetsweep.
type command struct {
	force, restores bool
	started         time.Time
	// accepted has the writes that the server accepted, in order.
	accepted []write
	// conflicts says when writes got a 409, by the name of their object.
	conflicts map[string][]time.Time
}

// write is a delete or a patch.
type write struct {
	sandbox.Call
	// after is nil if the object has gone.
	before, after *sandbox.Object
	at            time.Time
}

func newJudge(w *world, cli *sandbox.CLI) *judge {
	return &judge{
		world: w, archives: archives{t: w.t, home: cli.Home},
		deleted: sets.Set[types.UID]{}, doomed: sets.Set[types.UID]{}, exact: sets.Set[string]{},
	}
}

// forward passes a request on, and judges it if it changes an object. It calls then before the client hears the answer.
func (j *judge) forward(x *sandbox.Exchange, then func()) {
	if !x.IsWrite() || x.Verb == "create" {
		x.ForwardThen(func(int) { then() })
		return
	}
	body, err := io.ReadAll(x.Request.Body)
	j.mu.Lock()
	defer j.mu.Unlock()
	if err != nil || x.Request.Context().Err() != nil || j.command == nil {
		x.Reset()
		return
	}
	// From here on the write is seen through, even if the client goes. Given a context that cannot end, the proxy
	// would watch the connection instead.
	ctx, cancel := context.WithCancel(context.WithoutCancel(x.Request.Context()))
	defer cancel()
	x.Request = x.Request.WithContext(ctx)
	x.Request.Body = io.NopCloser(bytes.NewReader(body))
	w := write{Call: x.Call, before: j.get(j.clientFor(x.Call), x.Name)}
	x.ForwardThen(func(code int) {
		if code == http.StatusConflict {
			j.command.noteConflict(x.Name)
		}
		if code/100 == 2 {
			w.after, w.at = j.reread(w.before), time.Now()
			j.judgeWrite(w)
			j.command.accepted = append(j.command.accepted, w)
			j.reconcile(w.before)
		}
		then()
	})
}

// noteConflict is for a 409 that the server did not send.
func (j *judge) noteConflict(call sandbox.Call) {
	j.alone(func() {
		if j.command != nil && call.IsWrite() {
			j.command.noteConflict(call.Name)
		}
	})
}

func (c *command) noteConflict(name string) {
	c.conflicts[name] = append(c.conflicts[name], time.Now())
}

// since returns the time of the last accepted write that matches, or else that of the start.
func (c *command) since(matches func(write) bool) time.Time {
	for _, w := range slices.Backward(c.accepted) {
		if w.Resource != webhookConfigurations && matches(w) {
			return w.at
		}
	}
	return c.started
}

// knew reports whether an object has been as it is, for what bears on its fate, since before a moment.
func (j *judge) knew(o *sandbox.Object, moment time.Time) bool {
	return j.changed[o.GetUID()].Before(moment)
}

// isSelected includes what has lost its label since it was deleted.
func (j *judge) isSelected(o *sandbox.Object) bool {
	return j.workload.selects(o) || j.deleted.Has(o.GetUID())
}

func (j *judge) isReleased(o *sandbox.Object) bool {
	return j.workload.releases != nil && j.workload.releases(o)
}

func (j *judge) holds(marked, o *sandbox.Object) bool {
	return j.workload.holds != nil && j.workload.holds(marked, o)
}

// mustGo reports whether an object is selected, and no mark has been a reason to leave it.
func (j *judge) mustGo(o *sandbox.Object) bool {
	return j.isSelected(o) && !isMarked(o) && j.namespaceMarked.IsZero() &&
		!slices.ContainsFunc(j.marked, func(marked *sandbox.Object) bool { return j.holds(marked, o) })
}

func (j *judge) isApproved(o *sandbox.Object) bool {
	return j.approved == nil || slices.ContainsFunc(j.approved, func(planned *sandbox.Object) bool {
		return planned.GetUID() == o.GetUID() || j.workload.pinsNames && planned.GetName() == o.GetName()
	})
}
