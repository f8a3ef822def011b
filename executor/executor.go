// Package executor carries out steps on one member. It knows no product, and it never prints.
//
// It observes, decides and acts, in one loop. A decision is a pure function of what has been read since the last write or
// wait. Run performs its actions on the clusters, and Plan on a copy in memory, so a plan cannot differ from the run.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/internal/act"
	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ErrAbandon is the cause to end a context with when a process has lost the right to act. It stops every write, even those
// that would undo a bypass.
var ErrAbandon = act.ErrAbandon

type (
	// Journal stores a member's events.
	Journal = act.Journal
	// Options are the settings of a run that bear on its decisions.
	Options = decide.Options
	// Hooks let the caller take part in a run.
	Hooks = act.Hooks
)

// Job is one member's teardown.
type Job struct {
	Options
	Hooks

	// Record has the member's name and its steps, which have passed step.Validate, and whatever an earlier run found and decided.
	Record result.Cluster
	// Member and Hub may be nil where no step needs them.
	Member, Hub *kube.Cluster
	// Journal is required, except by Plan.
	Journal Journal
	// Backup, if set, gets each object before it is deleted or changed.
	Backup *backup.Saver
	// Trust and Connection apply to the clusters that guards reach through a Secret.
	Trust      kube.Trust
	Connection kube.Options

	// Admit, if set, checks the member's identity while the first lists are under way. Nothing is judged before it
	// returns. If it had to wait, what was read meanwhile is dropped.
	Admit func(context.Context) (id types.UID, waited bool, err error)
	// Check, if set, is given the objects that the steps are to delete, before the first write. An error stops the member.
	Check func(context.Context, []*kube.Object) error
	// Recheck, if set, is called with the reads before each round of writes, and stops the member with an error.
	// member says whether the member's own marks can be read, besides its entry in the inventory.
	Recheck func(ctx context.Context, member bool) error
}

// Run carries out a job, and returns the member's record. Failure is an outcome, not an error. When ctx ends, Run undoes its
// bypasses and returns the member as pending.
func Run(ctx context.Context, job Job) result.Cluster {
	ledger := result.NewLedger(job.Record)
	if job.Journal == nil {
		return conclude(&job, ledger, ending{err: errors.New("a run needs a journal")})
	}
	r := newReader(ctx, &job, ledger)
	defer r.close()

	actor := newActor(&job, r.clusters, r.loader, ledger)
	defer actor.SaveTo(job.Backup)()
	l, err := newLoop(r, job.Options, ledger, actor)
	if err != nil {
		return conclude(&job, ledger, ending{err: err})
	}
	end := l.run(ctx)
	actor.Close()
	end.err = cmp.Or(restoreAll(ctx, actor), end.err)
	return conclude(&job, ledger, end)
}

// Undo puts back the webhooks that an earlier run bypassed, and does nothing else.
func Undo(ctx context.Context, job Job) (result.Cluster, error) {
	ledger := result.NewLedger(job.Record)
	err := restoreAll(ctx, newActor(&job, job.clusters(), nil, ledger))
	return ledger.Cluster(), err
}

func restoreAll(ctx context.Context, actor *act.Actor) error {
	return cmp.Or(actor.Restore(ctx, step.Member), actor.Restore(ctx, step.Hub))
}

func newActor(job *Job, clusters *snapshot.Clusters, loader *snapshot.Loader, ledger *result.Ledger) *act.Actor {
	hooks := job.Hooks
	if progress, name := hooks.Progress, job.Record.Name; progress != nil {
		hooks.Progress = func(p result.Progress) {
			p.Cluster = name
			progress(p)
		}
	}
	return act.New(clusters, loader, act.NewRecorder(job.Record.Name, ledger, job.Journal), hooks)
}

func (job *Job) clusters() *snapshot.Clusters {
	return &snapshot.Clusters{Member: job.Member, Hub: job.Hub, Trust: job.Trust, Options: job.Connection}
}

// check refuses steps that need a cluster which the job lacks.
func (job *Job) check() error {
	for i := job.From; i < len(job.Record.Steps); i++ {
		if s := &job.Record.Steps[i]; s.Needs(step.Hub) && job.Hub == nil || s.Needs(step.Member) && job.Member == nil && !job.WithoutMember {
			return fmt.Errorf("step %s needs a cluster that this inventory does not have, such as a hub", s.Name)
		}
	}
	return nil
}

// Explain turns an error into an outcome, a cause, and one sentence with the next step.
func Explain(err error) *result.Stop { return diagnose.Explain(err) }

// Interrupted returns the stop of a member whose context has ended: the context's cause, if that is one.
func Interrupted(ctx context.Context) *result.Stop {
	if stop, ok := errors.AsType[*result.Stop](context.Cause(ctx)); ok {
		return stop
	}
	return result.Stopf(result.Pending, result.CauseInterrupted, "the run was interrupted; retry to finish it")
}

// ConnectVia connects to the cluster whose kubeconfig a guard finds in a Secret.
func ConnectVia(ctx context.Context, on *kube.Reader, via *step.SecretKey, trust kube.Trust, options kube.Options) (*kube.Cluster, error) {
	return snapshot.ConnectVia(ctx, on, via, trust, options)
}
