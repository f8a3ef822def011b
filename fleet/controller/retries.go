package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// retriesKept is how many SweepRetries that have ended are kept for each Sweep.
const retriesKept = 30

// retries are a Sweep's SweepRetries, oldest first.
//
// Each acts once. Its run is stored in the Sweep's status first, and syncRetries copies that to the request before
// the run starts, and again before any other run can take its place.
type retries []*v1.SweepRetry

func (r *reconciler) listRetries(ctx context.Context, sweep client.ObjectKey) (found retries, _ error) {
	var all v1.SweepRetryList
	if err := r.client.List(ctx, &all, client.InNamespace(sweep.Namespace)); err != nil {
		return nil, err
	}
	for i := range all.Items {
		if request := &all.Items[i]; request.Spec.Sweep == sweep.Name && request.DeletionTimestamp.IsZero() {
			found = append(found, request)
		}
	}
	slices.SortStableFunc(found, func(a, b *v1.SweepRetry) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return found, nil
}

// withdraws reports whether the request for a run has been deleted.
func (requests retries) withdraws(run *v1.Run) bool {
	return run.RequestUID != "" && !slices.ContainsFunc(requests, func(request *v1.SweepRetry) bool { return request.UID == run.RequestUID })
}

// syncRetries brings the requests up to date with the Sweep's stored status, and removes the oldest that have ended.
func (r *reconciler) syncRetries(ctx context.Context, requests retries, sweep *v1.SweepStatus) error {
	var ended int
	for _, request := range slices.Backward(requests) {
		if request.Status.Finished == nil {
			if err := r.setRetryStatus(ctx, request, retryStatus(request, sweep)); err != nil {
				return err
			}
		} else if ended++; ended > retriesKept {
			if err := r.client.Delete(ctx, request, client.Preconditions{UID: &request.UID}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func retryStatus(request *v1.SweepRetry, sweep *v1.SweepStatus) v1.SweepRetryStatus {
	switch current, last := sweep.CurrentRun, sweep.LastRun; {
	case current != nil && current.RequestUID == request.UID:
		return v1.SweepRetryStatus{State: v1.RetryRunning, Run: current.Number, Message: fmt.Sprintf("Run %d is under way", current.Number)}
	case last != nil && last.RequestUID == request.UID:
		status := v1.SweepRetryStatus{State: v1.RetryFinished, Run: last.Number, Message: describeOutcome(sweep), Finished: last.Finished}
		if last.Error != "" {
			status.State = v1.RetryFailed
		}
		return status
	case request.Status.State == v1.RetryRunning:
		return failedRetry(errors.New("the Sweep was removed during the run"))
	default:
		return request.Status
	}
}

func failedRetry(why error) v1.SweepRetryStatus {
	return v1.SweepRetryStatus{State: v1.RetryFailed, Message: oneLine(why.Error()), Finished: new(metav1.Now())}
}

func (r *reconciler) setRetryStatus(ctx context.Context, request *v1.SweepRetry, status v1.SweepRetryStatus) error {
	if equality.Semantic.DeepEqual(request.Status, status) {
		return nil
	}
	patch := client.MergeFromWithOptions(request.DeepCopy(), client.MergeFromWithOptimisticLock{})
	request.Status = status
	return client.IgnoreNotFound(r.client.Status().Patch(ctx, request, patch, client.FieldOwner(fieldOwner)))
}

// refuseRetries fails every request that waits, so that none acts by surprise at a later time.
func (r *reconciler) refuseRetries(ctx context.Context, requests retries, why error) (err error) {
	for _, request := range requests {
		if request.Status.State == "" {
			err = errors.Join(err, r.setRetryStatus(ctx, request, failedRetry(why)))
		}
	}
	return err
}

// takeRetry returns the run for the oldest request that can be carried out now, or nil. It refuses those before it.
func (r *reconciler) takeRetry(ctx context.Context, requests retries, sweep *v1.Sweep, now time.Time) (*v1.Run, error) {
	if sweep.Spec.Suspend {
		return nil, r.refuseRetries(ctx, requests, errors.New("the Sweep is suspended: set spec.suspend to false, and ask again"))
	}
	for _, request := range requests {
		if request.Status.State != "" || sweep.Status.CurrentRun != nil {
			continue
		}
		run, refusal := runForRetry(request, sweep, r.folderOf(sweep), now)
		if refusal == nil {
			return run, nil
		}
		if err := r.setRetryStatus(ctx, request, failedRetry(refusal)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// runForRetry checks a request before it becomes a run, so that a mistake in it leaves the Sweep's state alone.
func runForRetry(request *v1.SweepRetry, sweep *v1.Sweep, reports folder, now time.Time) (*v1.Run, error) {
	spec, run := &request.Spec, continuing(newRun(sweep, now), sweep.Status.LastRun)
	run.Trigger, run.Request, run.RequestUID = v1.TriggerRetryRequest, request.Name, request.UID
	run.Clusters, run.Exclude, run.Force, run.Reason = spec.Clusters, spec.Exclude, spec.Force, spec.Reason
	if spec.Wait != "" {
		wait, err := step.ParseDuration(spec.Wait)
		if err != nil {
			return nil, fmt.Errorf("spec.wait: %w", err)
		}
		run.Wait = step.NewDuration(wait)
	}
	switch {
	case !reports.has(run.Continues):
		return nil, errNoReport
	case run.Force && run.Mode != v1.ModeRun:
		return nil, errors.New("force needs the Sweep and its last report to be in run mode")
	}
	previous, err := report.Load(reports.path(run.Continues))
	if err != nil {
		return nil, err
	}
	for _, name := range spec.Clusters {
		at, found := slices.BinarySearchFunc(previous.Clusters, name, func(c result.Cluster, name string) int { return cmp.Compare(c.Name, name) })
		if !found {
			return nil, fmt.Errorf("the last report has no member %q: `fleetsweep report sweep/%s` lists its members", name, sweep.Name)
		}
		if run.Force && previous.Clusters[at].UnderNotice() {
			return nil, fmt.Errorf("%q was under notice in the last run, so a retry only plans it: start a run once the notice has ended, or shorten spec.notice", name)
		}
	}
	return run, nil
}

// describeRequest says what a retry was asked for, and why. It is empty for any other run, and for a plain annotation.
func describeRequest(run *v1.Run, namesShown int) string {
	if run.RequestUID == "" && len(run.Clusters) == 0 {
		return ""
	}
	who, verb, whom := "The annotation "+v1.RetryClustersAnnotation, "retry", "the unfinished members"
	if run.RequestUID != "" {
		who = "SweepRetry " + run.Request
	}
	if run.RequestUID != "" && run.Force {
		verb = "force"
	}
	if len(run.Clusters) > 0 {
		whom = listNames(run.Clusters, namesShown)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s asked to %s %s: %s", who, verb, whom, run.Reason), ": ")
}

// consumeRetryClusters removes the annotation that a starting run has taken its members from, so that it does not
// narrow a later retry.
func (r *reconciler) consumeRetryClusters(ctx context.Context, sweep *v1.Sweep) error {
	run := sweep.Status.CurrentRun
	if run.RequestUID != "" || run.Restarts > 0 || len(run.Clusters) == 0 || !slices.Equal(run.Clusters, retryClusters(sweep)) {
		return nil
	}
	return r.patchMetadata(ctx, sweep, func() bool {
		delete(sweep.Annotations, v1.RetryClustersAnnotation)
		return true
	})
}
