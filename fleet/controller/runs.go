package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// shutdownRecordTimeout is how long a controller that is stopping may take to record the orphans of a run.
const shutdownRecordTimeout = 15 * time.Second

// execution is a run that this process has started, and whose end is not in the status yet.
type execution struct {
	report   string
	stop     context.CancelFunc
	progress progress
	ended    atomic.Pointer[runResult]
	// began is the spec with which it was started, and latest the one that the Sweep has now.
	began  *v1.SweepSpec
	latest atomic.Pointer[v1.SweepSpec]
}

// follow lets an edit take members out of the run. Which ones another inventory takes out is unknown, so that stops it.
func (x *execution) follow(spec *v1.SweepSpec) {
	x.latest.Store(spec.DeepCopy())
	if spec.From != x.began.From || spec.SecretSelector != x.began.SecretSelector || !slices.Equal(spec.InventoryNamespaces, x.began.InventoryNamespaces) {
		x.stop()
	}
}

func (r *reconciler) folderOf(sweep *v1.Sweep) folder {
	return folder(filepath.Join(r.opts.StateDir, sweep.Namespace, sweep.Name))
}

// launch starts the Sweep's current run, which must be in the stored status by now.
func (r *reconciler) launch(sweep *v1.Sweep, j *job) {
	sweep = sweep.DeepCopy()
	run := sweep.Status.CurrentRun
	life := zerolog.Ctx(r.background.life).With().Str("sweep", sweep.Name).Int64("number", run.Number).Logger().WithContext(r.background.life)
	ctx, stop := context.WithCancel(life)
	x := &execution{report: run.Report, stop: stop, progress: progress{log: zerolog.Ctx(life)}, began: &sweep.Spec}
	x.latest.Store(x.began)
	r.executions[sweep.Name] = x

	r.background.run(func() {
		defer stop()
		res := r.execute(ctx, sweep, j, x)
		if life.Err() != nil {
			r.recordBeforeShutdown(life, sweep)
			return // The run stays the current one, for the next controller to finish.
		}
		r.archiveResult(life, sweep, res)
		x.ended.Store(res)
		select {
		case r.wake <- event.GenericEvent{Object: sweep}:
		case <-life.Done():
		}
		// The next run may be a day away. It takes two collections to empty the pools of buffers.
		runtime.GC()
		debug.FreeOSMemory()
	})
}

func (r *reconciler) execute(ctx context.Context, sweep *v1.Sweep, j *job, x *execution) *runResult {
	run, reports, began := sweep.Status.CurrentRun, r.folderOf(sweep), time.Now()
	members := loadSelected(ctx, reports, sweep)
	options := j.options
	options.Progress = x.progress.update
	options.LatestSelection = func() inventory.Selection { return selectionOf(x.latest.Load()) }
	if notice := sweep.Spec.Notice.Or(0); notice > 0 {
		options.NoticeUntil = members.noticeUntil(notice, began)
	}
	options.Reason = sentences(
		fmt.Sprintf("Sweep %s/%s, generation %d, run %d (%s)", sweep.Namespace, sweep.Name, run.Generation, run.Number, run.Trigger),
		describeRequest(run, len(run.Clusters)))

	stillPending := undoEarlier(ctx, r.opts, reports, &sweep.Status)
	written, err := j.execute(ctx, r.opts, reports, run, options)
	res := &runResult{at: time.Now()}
	if written != nil {
		res = r.summarize(ctx, sweep, written, members, began)
	}
	res.err, res.earlierUndo = err, stillPending
	return res
}

// summarize sums up the report of the current run, and remembers its members.
func (r *reconciler) summarize(ctx context.Context, sweep *v1.Sweep, written *report.Report, members *selected, began time.Time) *runResult {
	run := sweep.Status.CurrentRun
	res := resultOf(run.Report, written, 1+int(run.Restarts))
	res.newMembers = members.update(written, run.Number, began)
	res.underNotice = members.underNotice(written, sweep.Spec.Notice.Or(0))
	if err := members.save(r.folderOf(sweep)); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot remember the selected members, so the new ones will be new again")
	}
	return res
}

// archiveResult comes before the status says that the run has ended, so that whoever waits for that finds the report.
func (r *reconciler) archiveResult(ctx context.Context, sweep *v1.Sweep, res *runResult) {
	after := sweep.DeepCopy()
	conclude(&after.Status, res)
	res.archived = r.archive(ctx, after)
}

// recordBeforeShutdown saves the orphans of an interrupted run, because the next controller may lack this volume.
func (r *reconciler) recordBeforeShutdown(life context.Context, sweep *v1.Sweep) {
	if errors.Is(context.Cause(life), executor.ErrAbandon) {
		return // Another controller may be using the folder.
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(life), shutdownRecordTimeout)
	defer cancel()
	if err := r.recordOrphans(ctx, sweep); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the orphans are left for the next controller to record")
	}
}

// recoverRun deals with a current run that an earlier process started. It returns the run's result if it has ended or
// is withdrawn, and otherwise prepares it to go on from its journal. The job is nil if the spec is invalid.
func (r *reconciler) recoverRun(ctx context.Context, sweep *v1.Sweep, j *job, withdrawn bool) (_ *runResult, resume bool, _ error) {
	run, reports := sweep.Status.CurrentRun, r.folderOf(sweep)
	if report.InProgress(reports.path(run.Report)) {
		return nil, false, fmt.Errorf("another process is still writing %s", run.Report)
	}
	res := &runResult{at: time.Now()}
	left, err := report.Load(reports.path(run.Report))
	interrupted := err == nil && (left.LastRun().Finished.IsZero() || left.LastRun().Stopped == result.CauseInterrupted)
	// It had not begun, or its journal is on a volume that this controller lacks.
	missing := errors.Is(err, fs.ErrNotExist)
	switch {
	case (interrupted || missing) && !withdrawn:
		if j != nil {
			prepareResume(sweep, reports, interrupted)
		}
		return nil, j != nil, nil
	case missing:
		res.err = errors.New("it was stopped before it had begun")
	case err != nil:
		res.err = fmt.Errorf("its journal cannot be read, so start another run: %w", err)
	default:
		res = r.summarize(ctx, sweep, left, loadSelected(ctx, reports, sweep), res.at)
		if interrupted {
			res.stopped = result.CauseInterrupted
		} else {
			res.at = left.LastRun().Finished
		}
	}
	res.earlierUndo = earlierUndo(reports, &sweep.Status)
	r.archiveResult(ctx, sweep, res)
	return res, false, nil
}

func prepareResume(sweep *v1.Sweep, reports folder, hasJournal bool) {
	switch run := sweep.Status.CurrentRun; {
	case hasJournal:
		run.Continues = run.Report
		run.Restarts++
	case run.Trigger != v1.TriggerRetryRequest && !reports.has(run.Continues):
		// There is nothing to go on from, so it starts afresh, with the spec as it is now.
		run.Continues, run.Restarts = "", 0
		run.Generation, run.Mode, run.Force = sweep.Generation, sweep.Spec.Mode, sweep.Spec.Force
		sweep.Status.Handled.Generation = sweep.Generation
	}
}
