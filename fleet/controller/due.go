package controller

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

const (
	defaultRetryInterval = time.Minute
	maxRetryInterval     = time.Hour
)

// The functions of this file decide when a Sweep runs. They work on its status alone, and are given the time.

// setTimers brings nextRun and nextRetry up to date. The schedule is nil if the Sweep has none, or is invalid.
func setTimers(sweep *v1.Sweep, sched *schedule, now time.Time) {
	status := &sweep.Status
	status.NextRetry = nextRetry(sweep)
	switch {
	case sweep.Spec.Suspend:
		status.NextRun, status.Handled.Schedule = nil, ""
	case sched == nil:
		status.NextRun, status.Handled.Schedule = nil, ""
		// Without one more run, the members under notice would never be swept.
		if status.CurrentRun == nil && status.Handled.Notice != sweep.Generation {
			status.NextRun = status.NoticeEnds
		}
	case status.Handled.Schedule != sched.text:
		if sweep.Generation == 1 {
			now = sweep.CreationTimestamp.Time // The controller may have been down since.
		}
		status.NextRun, status.Handled.Schedule = &metav1.Time{Time: sched.next(now)}, sched.text
	}
}

func nextRetry(sweep *v1.Sweep) *metav1.Time {
	last := sweep.Status.LastRun
	switch {
	case last == nil, sweep.Status.CurrentRun != nil, last.Retry >= sweep.Spec.Retries:
		return nil
	case last.Error == "" && sweep.Status.Unfinished == 0:
		return nil
	case sweep.Status.Handled.Generation != sweep.Generation: // The report's policy and members may be out of date.
		return nil
	case last.Trigger == v1.TriggerRetryRequest, last.Stopped == result.CauseMaxFailures, last.Stopped == result.CauseWaveFailed:
		return nil // It takes a person to go on.
	}
	first := sweep.Spec.RetryInterval.Or(defaultRetryInterval)
	pause := max(first, min(min(first, maxRetryInterval)<<last.Retry, maxRetryInterval))
	return new(metav1.NewTime(last.Finished.Add(pause)).Rfc3339Copy())
}

// takeDueRun returns the run that is due, or nil, and marks its trigger as handled. One fresh run handles every
// trigger that is due, so missed ticks lead to one run.
func takeDueRun(sweep *v1.Sweep, sched *schedule, now time.Time) *v1.Run {
	status := &sweep.Status
	if sweep.Spec.Suspend || status.CurrentRun != nil {
		return nil
	}
	run := newRun(sweep, now)
	runRequest, retryRequest := sweep.Annotations[v1.RunAnnotation], sweep.Annotations[v1.RetryAnnotation]
	switch {
	case runRequest != "" && runRequest != status.Handled.Run:
		run.Trigger, run.Request, status.Handled.Run = v1.TriggerRunRequest, runRequest, runRequest
	case sched == nil && status.Handled.Generation != sweep.Generation:
		run.Trigger = v1.TriggerSpec
	case sched == nil && hasCome(status.NextRun, now):
		run.Trigger, status.Handled.Notice = v1.TriggerNotice, sweep.Generation
	case hasCome(status.NextRun, now):
		run.Trigger = v1.TriggerSchedule
	case retryRequest != "" && retryRequest != status.Handled.Retry:
		run.Trigger, run.Request, status.Handled.Retry = v1.TriggerRetryRequest, retryRequest, retryRequest
		run.Clusters = retryClusters(sweep)
		return continuing(run, status.LastRun)
	case hasCome(status.NextRetry, now):
		run.Trigger, run.Retry = v1.TriggerRetries, status.LastRun.Retry+1
		return continuing(run, status.LastRun)
	default:
		return nil
	}
	status.Handled.Generation = sweep.Generation
	if sched == nil {
		status.NextRun = nil
	} else if hasCome(status.NextRun, now) {
		status.NextRun = &metav1.Time{Time: sched.next(now)}
	}
	return run
}

// newRun returns the Sweep's next run, as the spec has it.
func newRun(sweep *v1.Sweep, now time.Time) *v1.Run {
	run := &v1.Run{Number: 1, Generation: sweep.Generation, Mode: sweep.Spec.Mode, Force: sweep.Spec.Force, Started: metav1.NewTime(now)}
	if last := sweep.Status.LastRun; last != nil {
		run.Number = last.Number + 1
	}
	return run
}

// retryClusters returns the names in the annotation. An empty annotation gives an empty name, which fits no member.
func retryClusters(sweep *v1.Sweep) (names []string) {
	if list, ok := sweep.Annotations[v1.RetryClustersAnnotation]; ok {
		for name := range strings.SplitSeq(list, ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// continuing makes run a retry of the last report. It acts only if both that report and the spec are in run mode.
func continuing(run, last *v1.Run) *v1.Run {
	if last != nil && last.Report != "" {
		run.Continues = last.Report
		if last.Mode != v1.ModeRun {
			run.Mode = v1.ModePlan
		}
	}
	return run
}

// isWithdrawn reports whether the Sweep no longer allows what the run does.
func isWithdrawn(sweep *v1.Sweep, run *v1.Run) bool {
	spec := &sweep.Spec
	return !sweep.DeletionTimestamp.IsZero() || spec.Suspend ||
		run.Mode == v1.ModeRun && (spec.Mode != v1.ModeRun || run.Force && !spec.Force && run.RequestUID == "")
}

// untilNext returns how long it is until a run is due, or zero if only an event can make one due.
func untilNext(status *v1.SweepStatus, now time.Time) time.Duration {
	next := status.NextRun
	if next == nil || status.NextRetry.Before(next) {
		next = status.NextRetry
	}
	if next == nil || status.CurrentRun != nil {
		return 0
	}
	return max(next.Sub(now), time.Millisecond)
}

func hasCome(t *metav1.Time, now time.Time) bool { return t != nil && !t.After(now) }
