package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/fleetsweep/fleetsweep/fleet/api/store"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// longestSleep bounds how late a tick can be after the machine has slept, which stops timers.
const longestSleep = 10 * time.Minute

// reconciler starts, stops and records runs. It has one worker, and never waits for a run.
type reconciler struct {
	opts *Options
	// client reads from the server: a stale status would start a run twice.
	client client.Client
	// cache has the metadata of the OrphanRecords.
	cache      client.Reader
	events     events.EventRecorder
	metrics    *metrics
	notifier   *notifier
	background *background
	// wake says that a Sweep's run has ended.
	wake       chan event.GenericEvent
	executions map[string]*execution
	// archived has the Sweeps whose last report and orphans are known to be in the API server.
	archived sets.Set[string]
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	sweep := &v1.Sweep{}
	err := r.client.Get(ctx, req.NamespacedName, sweep)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if !r.stopStray(req.Name, sweep.Status.CurrentRun) {
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, r.forget(ctx, req.NamespacedName)
	}

	err = r.advance(ctx, sweep)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil // an edit got there first
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: r.pause(sweep)}, nil
}

// pause returns when to look at a Sweep again, or zero if only an event calls for that.
func (r *reconciler) pause(sweep *v1.Sweep) time.Duration {
	pause := min(untilNext(&sweep.Status, time.Now()), longestSleep)
	switch {
	case r.executions[sweep.Name] != nil:
		return progressInterval
	case r.needsArchiving(sweep) && (pause == 0 || pause > archiveRetryInterval):
		return archiveRetryInterval
	default:
		return pause
	}
}

func (r *reconciler) needsArchiving(sweep *v1.Sweep) bool {
	return sweep.Status.LastRun != nil && sweep.Status.CurrentRun == nil && !r.archived.Has(sweep.Name)
}

// forget deals with a Sweep that does not exist.
func (r *reconciler) forget(ctx context.Context, sweep client.ObjectKey) error {
	orphans, err := store.CountOrphans(ctx, r.cache, sweep)
	if err != nil {
		return err
	}
	r.metrics.forget(sweep.Name, orphans)
	r.archived.Delete(sweep.Name)
	requests, err := r.listRetries(ctx, sweep)
	if err != nil {
		return err
	}
	return errors.Join(r.refuseRetries(ctx, requests, fmt.Errorf("there is no Sweep %s", sweep)), r.syncRetries(ctx, requests, &v1.SweepStatus{}))
}

// stopStray stops an execution that is not the current run, as when the finalizer was taken off by hand. It reports
// whether there is none left.
func (r *reconciler) stopStray(name string, current *v1.Run) bool {
	x := r.executions[name]
	if x == nil || current != nil && current.Report == x.report {
		return true
	}
	if x.stop(); x.ended.Load() == nil {
		return false
	}
	delete(r.executions, name)
	return true
}

// transition is what happens to a Sweep once its new status is stored.
type transition struct {
	ended *runResult
	start bool
	// job is nil if the spec is invalid.
	job     *job
	invalid error
}

// advance works out the Sweep's next status, stores it, and only then acts on it.
func (r *reconciler) advance(ctx context.Context, sweep *v1.Sweep) error {
	deleted := !sweep.DeletionTimestamp.IsZero()
	if err := r.patchMetadata(ctx, sweep, func() bool { return !deleted && controllerutil.AddFinalizer(sweep, v1.Finalizer) }); err != nil {
		return err
	}
	requests, err := r.listRetries(ctx, client.ObjectKeyFromObject(sweep))
	if err != nil {
		return err
	}
	if err := r.syncRetries(ctx, requests, &sweep.Status); err != nil {
		return err
	}

	before := sweep.Status.DeepCopy()
	next, err := r.nextStatus(ctx, sweep, requests)
	if err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(before, &sweep.Status) {
		if err := applyStatus(ctx, r.client, sweep); err != nil {
			return err
		}
	}
	if next.invalid != nil && before.ObservedGeneration != sweep.Generation {
		r.warn(sweep, reasonInvalidSpec, inSweepTerms(next.invalid.Error()))
	}
	if err := r.act(ctx, sweep, requests, next); err != nil {
		return err
	}
	return r.patchMetadata(ctx, sweep, func() bool {
		return deleted && sweep.Status.CurrentRun == nil && controllerutil.RemoveFinalizer(sweep, v1.Finalizer)
	})
}

// nextStatus changes the status in memory.
func (r *reconciler) nextStatus(ctx context.Context, sweep *v1.Sweep, requests retries) (next transition, err error) {
	now, status := time.Now(), &sweep.Status
	next.job, next.invalid = newJob(sweep, r.opts)
	if next.ended, next.start, err = r.followRun(ctx, sweep, next.job, requests); err != nil {
		return next, err
	}
	if next.ended != nil {
		conclude(status, next.ended)
	}

	var run *v1.Run
	if next.invalid != nil || !sweep.DeletionTimestamp.IsZero() {
		status.NextRun, status.NextRetry, status.Handled.Schedule = nil, nil, ""
		err = r.refuseRetries(ctx, requests, errors.New("the Sweep is invalid, or is being deleted: see its status"))
	} else {
		setTimers(sweep, next.job.schedule, now)
		if run, err = r.takeRetry(ctx, requests, sweep, now); run == nil {
			run = takeDueRun(sweep, next.job.schedule, now)
		}
	}
	if err != nil {
		return next, err
	}
	if run != nil {
		status.CurrentRun, status.NextRetry, next.start = run, nil, true
	}
	if next.start {
		status.CurrentRun.Report, status.Progress = reportName(now, status.CurrentRun.Number), v1.Progress{}
	}
	setState(sweep, next.invalid)
	setBackupCondition(sweep, next.job)
	status.Orphans, err = store.CountOrphans(ctx, r.cache, client.ObjectKeyFromObject(sweep))
	return next, err
}

// followRun returns the current run's result if it has ended, or whether the run is to be started again.
func (r *reconciler) followRun(ctx context.Context, sweep *v1.Sweep, j *job, requests retries) (_ *runResult, resume bool, _ error) {
	run, x := sweep.Status.CurrentRun, r.executions[sweep.Name]
	if run == nil {
		return nil, false, nil
	}
	withdrawn := isWithdrawn(sweep, run) || requests.withdraws(run)
	if x == nil {
		return r.recoverRun(ctx, sweep, j, withdrawn)
	}
	if x.follow(&sweep.Spec); withdrawn {
		x.stop()
	}
	sweep.Status.Progress = x.progress.read()
	return x.ended.Load(), false, nil
}

// act follows the status that has just been stored. If it fails before the run starts, recoverRun starts it later.
func (r *reconciler) act(ctx context.Context, sweep *v1.Sweep, requests retries, next transition) error {
	r.metrics.show(sweep)
	if next.ended != nil {
		delete(r.executions, sweep.Name)
		if r.archived.Delete(sweep.Name); next.ended.archived {
			r.archived.Insert(sweep.Name)
		}
		r.announceEnd(sweep, next.ended)
	} else if r.needsArchiving(sweep) && r.archive(ctx, sweep) {
		r.archived.Insert(sweep.Name)
	}
	if err := r.syncRetries(ctx, requests, &sweep.Status); err != nil || !next.start {
		return err
	}
	if err := r.consumeRetryClusters(ctx, sweep); err != nil {
		return err
	}
	r.announceStart(sweep)
	r.launch(sweep, next.job)
	return nil
}

// patchMetadata stores what change does to the Sweep, if it reports a change.
func (r *reconciler) patchMetadata(ctx context.Context, sweep *v1.Sweep, change func() bool) error {
	patch := client.MergeFromWithOptions(sweep.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !change() {
		return nil
	}
	if err := r.client.Patch(ctx, sweep, patch, client.FieldOwner(fieldOwner)); err != nil {
		return fmt.Errorf("patch the Sweep's metadata: %w", err)
	}
	return nil
}
