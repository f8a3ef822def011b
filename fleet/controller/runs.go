package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// execution is a run that this process has started, and whose end is not in the status yet.
type execution struct {
	report string
	stop   context.CancelFunc
	ended  atomic.Pointer[ending]
}

func (r *reconciler) folderOf(sweep *v1.Sweep) folder {
	return folder(filepath.Join(r.hub.StateDir, sweep.Namespace, sweep.Name))
}

// launch starts the Sweep's current run, which must be in the stored status by now.
func (r *reconciler) launch(sweep *v1.Sweep, j *job) {
	sweep = sweep.DeepCopy()
	run := sweep.Status.CurrentRun
	ctx, stop := context.WithCancel(r.background.life)
	ctx = zerolog.Ctx(ctx).With().Str("sweep", sweep.Name).Int64("number", run.Number).Logger().WithContext(ctx)
	x := &execution{report: run.Report, stop: stop}
	r.executions[sweep.Name] = x

	r.background.run(func() {
		defer stop()
		e := r.execute(ctx, sweep, j)
		if r.background.life.Err() != nil {
			return // The run stays the current one, for the next hub to finish.
		}
		r.keepHistory(ctx, sweep, e)
		x.ended.Store(e)
		select {
		case r.wake <- event.GenericEvent{Object: sweep}:
		case <-r.background.life.Done():
		}
		// The next run may be a day away. It takes two collections to empty the pools of buffers.
		runtime.GC()
		debug.FreeOSMemory()
	})
}

func (r *reconciler) execute(ctx context.Context, sweep *v1.Sweep, j *job) *ending {
	run := sweep.Status.CurrentRun
	reason := fmt.Sprintf("Sweep %s/%s, generation %d, run %d (%s)", sweep.Namespace, sweep.Name, run.Generation, run.Number, run.Trigger)
	undone := undoEarlier(ctx, r.hub, r.folderOf(sweep), &sweep.Status)
	written, err := j.execute(ctx, r.hub, r.folderOf(sweep), run, reason)
	e := &ending{at: time.Now()}
	if written != nil {
		e = endingOf(run.Report, written, 1+int(run.Restarts))
	}
	e.err, e.undone = err, undone
	return e
}

func (r *reconciler) keepHistory(ctx context.Context, sweep *v1.Sweep, e *ending) {
	if e.report == "" {
		return
	}
	if err := r.folderOf(sweep).settle(e.report, int(sweep.Spec.History)); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not tidy the reports")
	}
}

// takeOver deals with a current run that an earlier process started. It returns the run's ending, or else prepares
// the run to go on from its journal. The job is nil if the spec is invalid.
func (r *reconciler) takeOver(ctx context.Context, sweep *v1.Sweep, j *job, now time.Time) (_ *ending, resume bool, _ error) {
	run, reports := sweep.Status.CurrentRun, r.folderOf(sweep)
	if report.InProgress(reports.path(run.Report)) {
		return nil, false, fmt.Errorf("another process is still writing %s", run.Report)
	}
	e, over := &ending{at: now, err: errors.New("it was stopped before it had begun")}, isWithdrawn(sweep, run)
	switch left, err := report.Load(reports.path(run.Report)); {
	case errors.Is(err, fs.ErrNotExist): // It had not begun, or its journal is on a volume that this hub lacks.
	case err != nil:
		return &ending{at: now, err: fmt.Errorf("its journal cannot be read, so start another run: %w", err)}, false, nil
	default:
		e = endingOf(run.Report, left, 1+int(run.Restarts))
		if last := left.LastRun(); last.Finished.IsZero() || last.Stopped == result.CauseInterrupted {
			e.stopped = result.CauseInterrupted
		} else {
			e.at, over = last.Finished, true
		}
	}
	if over {
		r.keepHistory(ctx, sweep, e)
		return e, false, nil
	}
	if j == nil {
		return nil, false, nil
	}
	switch {
	case e.report != "":
		run.Continues = e.report
		run.Restarts++
	case run.Trigger != v1.TriggerRetryRequest && !reports.has(run.Continues):
		// With nothing to go on from, it looks afresh, by the spec as it is now.
		run.Continues, run.Restarts = "", 0
		run.Generation, run.Mode, run.Force = sweep.Generation, sweep.Spec.Mode, sweep.Spec.Force
		sweep.Status.Handled.Generation = sweep.Generation
	}
	return nil, true, nil
}
