// Package executor carries out steps on one member. It is the only package that writes to a cluster, it
// knows no product, and it never prints.
//
// It works in passes. Each pass reads afresh, and acts on the first step that still has something to do;
// any write or wait ends the pass. So no decision rests on a stale read, earlier steps are checked again
// before each later one, and the pass that finds nothing to do is the proof that all is gone.
package executor

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ErrAbandon is the cause to end a context with when a process has lost the right to act. It stops every
// write, even those that would undo a bypass.
var ErrAbandon = errors.New("the run was abandoned")

// Journal stores a member's events.
type Journal interface {
	// Commit returns once the event is durable. No write follows an error.
	Commit(result.Event) error
	// Append stores an event that may be lost in a crash.
	Append(result.Event) error
}

// Job is one member's teardown.
type Job struct {
	// Record has the member's name and its steps, which have passed step.Validate, and whatever an
	// earlier run found and decided.
	Record result.Cluster
	// Member and Hub may be nil where no step needs them.
	Member, Hub *kube.Cluster
	// Journal is required unless DryRun is set.
	Journal Journal

	// DryRun plans, and writes nothing.
	DryRun bool
	// Force lets the steps' force rules act once the wait is over.
	Force bool
	// Wait overrides the wait of every step.
	Wait *step.Duration
	// MaxObjects blocks a member that has more targets. Zero means no limit.
	MaxObjects int
	// PinObjects allows only the objects of Record.Approval to be touched.
	PinObjects bool
	// From is the index of the first step to take up, where those before it can no longer be checked.
	From int
	// Trust and Connection apply to the clusters that guards reach through a Secret.
	Trust      kube.Trust
	Connection kube.Options

	// Admit, if set, checks the member's identity while the first lists are under way. Nothing is judged
	// before it returns. If it had to wait, what was read meanwhile is dropped.
	Admit func(context.Context) (id types.UID, waited bool, err error)
	// Idle, if set, is given each wait to run, so that the caller can put the time to other use.
	Idle func(ctx context.Context, wait func()) error
	// Changed, if set, is called for each write that the server accepted, or may have. It must not block.
	Changed func()
	// Progress, if set, must not block.
	Progress func(result.Progress)
}

// run is the state of one Job.
type run struct {
	Job
	tasks []*task
	// background counts the reads that were started ahead of need.
	background sync.WaitGroup

	// mu guards the fields below while objects are written in parallel.
	mu     sync.Mutex
	ledger *result.Ledger
	// opened says that the journal has the member's ID and steps.
	opened bool
	// forced has the objects with a force decision, of this run or an earlier one.
	forced map[types.UID]bool
	// bypassed has the times at which each webhook was bypassed.
	bypassed map[webhookKey][]time.Time

	notes      []string
	absent     map[string]bool
	approved   map[types.UID]bool
	editable   map[types.UID]bool
	touched    map[types.UID]bool
	noted      map[*selector]bool
	dependents map[types.UID]*dependent
	access     map[*kube.Cluster]*ownAccess
	via        map[viaKey]*kube.Cluster
	// keptByPolicy has the objects that a step lists only to keep them. They block any cascade.
	keptByPolicy map[types.UID]finding
	// apiServices has, for each APIService that a step deletes, the index of that step.
	apiServices map[string]int
	// surveyed says that every step has been looked at once.
	surveyed bool
	// releaseBudget is set while the member has a share of the budget for what it reads.
	releaseBudget func()
	// readAhead is how many tasks a pass reads at its start.
	readAhead int
	// quietUntil is when the last deleted object has stayed away long enough to count as gone.
	quietUntil time.Time
	// farewell is a task that deletes on the hub, and found the member done with and nothing kept.
	farewell *task
	// lastCollected is when the garbage collector was last seen to have got on.
	lastCollected time.Time
}

// Run carries out a job, and returns the member's record. Failure is an outcome, not an error. When ctx
// ends, Run undoes its bypasses and returns the member as pending.
func Run(ctx context.Context, job Job) result.Cluster {
	r := newRun(job)
	last, err := r.passes(ctx)
	if undoErr := r.undo(ctx, step.Member, step.Hub); undoErr != nil {
		err = undoErr
	}
	return r.conclude(last, err)
}

// Undo puts back the webhooks that an earlier run bypassed, and does nothing else.
func Undo(ctx context.Context, job Job) (result.Cluster, error) {
	r := newRun(job)
	err := r.undo(ctx, step.Member, step.Hub)
	return r.ledger.Cluster(), err
}

func newRun(job Job) *run {
	r := &run{
		Job:          job,
		ledger:       result.NewLedger(job.Record),
		forced:       map[types.UID]bool{},
		bypassed:     map[webhookKey][]time.Time{},
		absent:       map[string]bool{},
		approved:     map[types.UID]bool{},
		editable:     map[types.UID]bool{},
		touched:      map[types.UID]bool{},
		noted:        map[*selector]bool{},
		dependents:   map[types.UID]*dependent{},
		access:       map[*kube.Cluster]*ownAccess{},
		via:          map[viaKey]*kube.Cluster{},
		keptByPolicy: map[types.UID]finding{},
		apiServices:  map[string]int{},
	}
	if job.Record.Approval != nil {
		for _, uid := range job.Record.Approval.UIDs {
			r.approved[uid] = true
		}
		for _, uid := range job.Record.Approval.Edits {
			r.editable[uid] = true
		}
	}
	for _, d := range job.Record.Decisions {
		if d.Action == result.ActionForced {
			r.forced[d.UID] = true
		}
	}
	return r
}

// passes repeats until a pass has nothing to do, or stops the member. It returns that last pass.
func (r *run) passes(ctx context.Context) (_ *pass, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		// A defect must not end the process while this member, or another, has a webhook bypassed.
		if defect := recover(); defect != nil {
			zerolog.Ctx(ctx).Error().Str("member", r.Record.Name).Bytes("stack", debug.Stack()).Msgf("panic: %v", defect)
			err = fmt.Errorf("internal error, please report it with the log: %v", defect)
		}
		cancel()
		r.unreserve()
		r.background.Wait()
		for _, cluster := range r.via {
			cluster.Close()
		}
	}()
	if err := r.prepare(); err != nil {
		return nil, err
	}
	for {
		p := r.newPass(ctx)
		err := p.walk(ctx)
		if r.surveyed { // a survey that had to wait for the budget keeps its share
			r.unreserve()
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return p, Interrupted(ctx)
		case !errors.Is(err, errReadAgain) && !r.letMemberGo(err):
			return p, err
		}
	}
}

func (r *run) cluster(side step.Side) *kube.Cluster {
	if side == step.Hub {
		return r.Hub
	}
	return r.Member
}
