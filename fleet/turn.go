package fleet

import (
	"context"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// turn is one member, from the reading of its credentials to its outcome.
type turn struct {
	*sweep
	slot   *slot
	record result.Cluster
	entry  inventory.Entry
	// gone says that the inventory no longer has the member.
	gone bool
	// changed says that this run wrote to the member, or to the hub for it, or may have. The brakes count only those.
	changed atomic.Bool

	// stop ends the member's turn early, with a *result.Stop.
	stop context.CancelCauseFunc

	connection connection
	// backup is shared by the turn's jobs, since it numbers the member's parts of the archive.
	backup *backup.Saver
}

func (s *sweep) takeTurn(ctx context.Context, slot *slot, record result.Cluster) (_ result.Cluster, changed bool) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if record.UnderNotice() {
		forgetPlan(&record)
	}
	t := &turn{sweep: s, slot: slot, record: record, stop: stop}
	defer t.disconnect()
	t.record.Started, t.record.Notes = now(), record.Remarks
	s.progress(result.Progress{Cluster: record.Name, State: result.Working})

	if err := t.take(ctx); err != nil {
		stop := executor.Explain(err)
		if ctx.Err() != nil {
			stop = executor.Interrupted(ctx)
		}
		t.record.Outcome, t.record.Reason, t.record.Message = stop.Outcome, stop.Cause, stop.Message
	}
	if t.record.Reason == result.CauseUnplanned && t.record.Approval == nil {
		t.record.Reason = result.CauseNotApproved
		t.record.Message = "it was unfinished in the plan, so nothing in it is approved; retry --dry-run plans it anew"
	}
	if t.record.UnderNotice() {
		markAsPlanned(&t.record)
	}
	t.record.Finished = now()
	return t.record, t.changed.Load()
}

// take returns what stopped the member before the executor could give it an outcome.
func (t *turn) take(ctx context.Context) error {
	if t.restoring != nil {
		return t.restore(ctx)
	}
	if err := t.load(ctx); err != nil {
		return err
	}
	// A bypass is put back even in a member that is then passed over.
	if err := t.undo(ctx); err != nil {
		return err
	}
	resumed := len(t.record.Steps) > 0
	if stop := t.passOver(t.entry.Member); stop != nil && !t.gone {
		return stop
	} else if stop != nil && !resumed {
		return t.entry.Err
	}
	// What was begun is finished without the entry, unless the selection has been narrowed since.
	if t.gone {
		if stop := t.deselectedGone(); stop != nil {
			return stop
		}
	}

	var resolution policies.Resolution
	if resumed {
		if errs := step.Validate(t.record.Steps, field.NewPath("steps")); len(errs) > 0 {
			return fmt.Errorf("the report's steps are not valid: %w", errs[0])
		}
	} else {
		var err error
		if resolution, err = t.resolve(ctx); err != nil {
			return err
		}
		t.record.Steps, t.record.Remarks, t.record.Notes = resolution.Steps, resolution.Notes, resolution.Notes
	}

	t.backup = t.saver(t.record.Name)
	var err error
	if canDoWithoutMember(t.record.Steps) {
		err = t.executeAsFarAsReached(ctx)
	} else {
		err = t.execute(ctx, t.job())
	}
	if err == nil && t.record.Outcome == result.Clean {
		t.record.Reason, t.record.Message = result.Cause(resolution.Reason), resolution.Message
	}
	return err
}

// execute plans or runs the steps.
func (t *turn) execute(ctx context.Context, job executor.Job) error {
	if t.gone {
		job.From = t.record.Reached
	}
	for i := job.From; i < len(t.record.Steps) && job.Member == nil && !job.WithoutMember; i++ {
		if t.record.Steps[i].Needs(step.Member) {
			var err error
			if job.Member, err = t.dial(); err != nil {
				return err
			}
			if job.Admit = t.admit; len(t.queue) == 1 {
				job.Admit = t.admitAlone
			}
		}
	}
	if t.report.Mode == report.ModePlan || t.record.UnderNotice() {
		t.record = executor.Plan(ctx, job)
	} else {
		t.record = executor.Run(ctx, job)
	}
	return nil
}

func (t *turn) undo(ctx context.Context) (err error) {
	if !t.record.NeedsUndo() || t.report.Mode == report.ModePlan {
		return nil
	}
	var member *kube.Cluster
	for _, d := range t.record.Decisions {
		if member == nil && d.NeedsUndo() && d.On != step.Hub {
			if member, err = t.dial(); err == nil {
				_, err = t.identify(ctx)
			}
			if err != nil {
				return err
			}
		}
	}
	job := t.job()
	job.Member = member
	t.record, err = executor.Undo(ctx, job)
	return err
}

func (t *turn) job() executor.Job {
	return executor.Job{
		Record: t.record, Hub: t.Inventory.Hub, Journal: t.journal,
		PinObjects: t.pinsObjects(), Force: t.Options.Force, Wait: t.Options.Wait, MaxObjects: t.Options.MaxObjects,
		Trust: t.Inventory.Trust, Connection: t.Options.Connection, Check: t.check, Recheck: t.recheck,
		ExpectWork: t.connection.system != nil, Backup: t.backup,
		Idle: t.slot.idle, Progress: t.Options.Progress, Changed: func() { t.changed.Store(true) },
	}
}

// pinsObjects reports whether only approved objects may be touched. A member without an approval is looked
// at all the same, for its true outcome, but has none; a dry run plans it anew.
func (t *turn) pinsObjects() bool {
	if t.record.Approval == nil {
		return t.pinned && t.report.Mode == report.ModeRun
	}
	return t.pinned && t.report.Pin == report.PinObjects
}
