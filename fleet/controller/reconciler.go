package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// A timer stands still while its machine sleeps, and a schedule does not.
const longestSleep = 10 * time.Minute

// reconciler starts, stops and records runs. It has one worker, and never waits for a run.
type reconciler struct {
	hub *Options
	// client reads from the server: a stale status would start a run twice.
	client     client.Client
	events     events.EventRecorder
	metrics    *metrics
	notifier   *notifier
	background *background
	// wake says that a Sweep's run has ended.
	wake       chan event.GenericEvent
	executions map[string]*execution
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
		r.metrics.forget(req.Name)
		return reconcile.Result{}, nil
	}

	err = r.advance(ctx, sweep)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil // an edit got there first
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: min(untilNext(&sweep.Status, time.Now()), longestSleep)}, nil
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

// advance works out the Sweep's next status, stores it, and only then acts on it.
func (r *reconciler) advance(ctx context.Context, sweep *v1.Sweep) error {
	deleted := !sweep.DeletionTimestamp.IsZero()
	if !deleted {
		if err := r.patchFinalizer(ctx, sweep, controllerutil.AddFinalizer); err != nil {
			return err
		}
	}
	now, status, before := time.Now(), &sweep.Status, sweep.Status.DeepCopy()
	j, invalid := newJob(sweep, r.hub)

	ended, start, err := r.followRun(ctx, sweep, j, now)
	if err != nil {
		return err
	}
	if ended != nil {
		conclude(status, ended)
	}
	if invalid != nil || deleted {
		status.NextRun, status.NextRetry, status.Handled.Schedule = nil, nil, ""
	} else {
		setTimers(sweep, j.schedule, now)
		if run := takeDueRun(sweep, j.schedule, now); run != nil {
			status.CurrentRun, status.NextRetry, start = run, nil, true
		}
	}
	if start {
		status.CurrentRun.Report = reportName(now, status.CurrentRun.Number)
	}
	setState(sweep, invalid)
	if !equality.Semantic.DeepEqual(before, status) {
		if err := applyStatus(ctx, r.client, sweep); err != nil {
			return err
		}
	}

	if ended != nil {
		delete(r.executions, sweep.Name)
		r.announceEnd(sweep, ended)
	}
	if start {
		r.announceStart(sweep)
		r.launch(sweep, j)
	}
	if invalid != nil && before.ObservedGeneration != sweep.Generation {
		r.warn(sweep, reasonInvalidSpec, invalid.Error())
	}
	r.metrics.show(sweep)
	if deleted && status.CurrentRun == nil {
		return r.patchFinalizer(ctx, sweep, controllerutil.RemoveFinalizer)
	}
	return nil
}

// followRun returns the current run's ending if it has one, or whether the run is to be started again.
func (r *reconciler) followRun(ctx context.Context, sweep *v1.Sweep, j *job, now time.Time) (_ *ending, resume bool, _ error) {
	run, x := sweep.Status.CurrentRun, r.executions[sweep.Name]
	if run == nil {
		return nil, false, nil
	}
	if x == nil {
		return r.takeOver(ctx, sweep, j, now)
	}
	if isWithdrawn(sweep, run) {
		x.stop()
	}
	return x.ended.Load(), false, nil
}

func (r *reconciler) patchFinalizer(ctx context.Context, sweep *v1.Sweep, change func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(sweep.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !change(sweep, v1.Finalizer) {
		return nil
	}
	if err := r.client.Patch(ctx, sweep, patch, client.FieldOwner(fieldOwner)); err != nil {
		return fmt.Errorf("patch the finalizer: %w", err)
	}
	return nil
}
