package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// timeline takes a Sweep through time as the reconciler does, with a clock that the test sets.
type timeline struct {
	*v1.Sweep
	t   *testing.T
	now time.Time
}

// newTimeline starts at noon, with a Sweep that the hub has not seen yet.
func newTimeline(t *testing.T, spec v1.SweepSpec) *timeline {
	now := at(t, "2027-01-01T12:00:00Z")
	spec.Mode = v1.ModeRun
	return &timeline{t: t, now: now, Sweep: &v1.Sweep{
		Generation: 1, CreationTimestamp: metav1.NewTime(now), Annotations: map[string]string{},
		Spec: spec,
	}}
}

// after lets time pass, and returns the trigger of the run that starts then, if one does.
func (l *timeline) after(d time.Duration) v1.Trigger {
	l.now = l.now.Add(d)
	var sched *schedule
	if l.Spec.Schedule != "" {
		var err error
		sched, err = parseSchedule(l.Spec.Schedule, l.Spec.TimeZone)
		require.NoError(l.t, err)
	}
	setTimers(l.Sweep, sched, l.now)
	run := takeDueRun(l.Sweep, sched, l.now)
	if run == nil {
		return ""
	}
	run.Report, l.Status.CurrentRun = reportName(l.now, run.Number), run
	return run.Trigger
}

func (l *timeline) starts(d time.Duration, want v1.Trigger) {
	l.t.Helper()
	require.Equal(l.t, want, l.after(d))
}

func (l *timeline) rests(d time.Duration) {
	l.t.Helper()
	require.Empty(l.t, l.after(d))
}

func (l *timeline) end(unfinished int32) {
	conclude(&l.Status, &runResult{at: l.now, report: l.Status.CurrentRun.Report, tally: v1.Tally{Unfinished: unfinished}})
}

func (l *timeline) edit(change func(*v1.SweepSpec)) {
	change(&l.Spec)
	l.Generation++
}

const (
	nightly = "0 2 * * *"
	day     = 24 * time.Hour
)

func TestAScheduledSweepWaitsForItsTick(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Schedule: nightly})
	l.rests(0)
	assert.Equal(t, 14*time.Hour, untilNext(&l.Status, l.now))
	l.rests(14*time.Hour - time.Second)
	l.starts(time.Second, v1.TriggerSchedule)
	l.end(0)
	l.rests(0)
	l.starts(day, v1.TriggerSchedule)
	assert.EqualValues(t, 2, l.Status.CurrentRun.Number)
}

func TestMissedTicksCollapseIntoOneRun(t *testing.T) {
	for _, seenBefore := range []bool{true, false} {
		l := newTimeline(t, v1.SweepSpec{Schedule: nightly})
		if seenBefore {
			l.rests(0)
		}
		l.starts(1000*day, v1.TriggerSchedule)
		l.end(0)
		l.rests(0)
		assert.Equal(t, 14*time.Hour, untilNext(&l.Status, l.now))
	}
}

func TestTicksDuringARunWaitForIt(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Schedule: "@hourly"})
	l.starts(time.Hour, v1.TriggerSchedule)
	l.rests(5 * time.Hour)
	l.end(0)
	l.starts(0, v1.TriggerSchedule)
	l.end(0)
	l.rests(0)
}

func TestTicksWhileSuspendedAreDropped(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Schedule: nightly})
	l.rests(0)
	l.edit(func(s *v1.SweepSpec) { s.Suspend = true })
	l.rests(3 * day)
	assert.Nil(t, l.Status.NextRun)
	l.edit(func(s *v1.SweepSpec) { s.Suspend = false })
	l.rests(0)
	l.starts(14*time.Hour, v1.TriggerSchedule)
}

func TestOnlyANewScheduleMovesTheNextTick(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Schedule: "@every 24h"})
	l.rests(0)
	l.edit(func(s *v1.SweepSpec) { s.Selector = "env=dev" })
	l.rests(20 * time.Hour)
	assert.Equal(t, 4*time.Hour, untilNext(&l.Status, l.now))
	l.edit(func(s *v1.SweepSpec) { s.Schedule = "0 7 * * *" })
	l.rests(0) // although seven o'clock has just passed
	assert.Equal(t, 23*time.Hour, untilNext(&l.Status, l.now))
}

func TestEditsDuringARunBringOneMoreRun(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{})
	l.starts(0, v1.TriggerSpec)
	for range 3 {
		l.edit(func(s *v1.SweepSpec) { s.MaxClusters++ })
		l.rests(time.Minute)
	}
	l.end(0)
	l.starts(0, v1.TriggerSpec)
	assert.EqualValues(t, 4, l.Status.CurrentRun.Generation)
	l.end(0)
	l.rests(day)
}

func TestOnlyTakingBackAPermissionStopsARun(t *testing.T) {
	for name, tc := range map[string]struct {
		edit  func(*v1.SweepSpec)
		stops bool
	}{
		"selector": {func(s *v1.SweepSpec) { s.Selector = "env=dev" }, false},
		"suspend":  {func(s *v1.SweepSpec) { s.Suspend = true }, true},
		"mode":     {func(s *v1.SweepSpec) { s.Mode = v1.ModePlan }, true},
		"force":    {func(s *v1.SweepSpec) { s.Force = false }, true},
	} {
		l := newTimeline(t, v1.SweepSpec{Force: true})
		l.starts(0, v1.TriggerSpec)
		l.edit(tc.edit)
		assert.Equal(t, tc.stops, isWithdrawn(l.Sweep, l.Status.CurrentRun), name)
	}
}

func TestRetriesBackOffAndRunOut(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Retries: 8})
	l.starts(0, v1.TriggerSpec)
	for _, minutes := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		l.end(1)
		l.rests(time.Duration(minutes)*time.Minute - time.Second)
		assert.Equal(t, time.Second, untilNext(&l.Status, l.now))
		l.starts(time.Second, v1.TriggerRetries)
		assert.Equal(t, l.Status.LastRun.Report, l.Status.CurrentRun.Continues)
	}
	l.end(1)
	l.rests(day)
}

func TestARunThatCouldNotStartIsTriedAfresh(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Retries: 1})
	l.starts(0, v1.TriggerSpec)
	conclude(&l.Status, &runResult{at: l.now, err: errors.New("the hub did not answer")})
	l.starts(time.Minute, v1.TriggerRetries)
	assert.Empty(t, l.Status.CurrentRun.Continues)
}

func TestNoRetryFollowsABrakeOrAnEdit(t *testing.T) {
	for _, then := range []func(*timeline){
		func(l *timeline) { l.Status.LastRun.Stopped = result.CauseMaxFailures },
		func(l *timeline) { l.Status.LastRun.Stopped = result.CauseWaveFailed },
		func(l *timeline) { l.edit(func(s *v1.SweepSpec) { s.Exclude = []string{"precious"} }) },
	} {
		l := newTimeline(t, v1.SweepSpec{Schedule: nightly, Retries: 2})
		l.starts(14*time.Hour, v1.TriggerSchedule)
		l.end(1)
		then(l)
		l.rests(time.Hour)
	}
}

func TestEachRequestActsOnce(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{Schedule: nightly})
	l.Annotations[v1.RunAnnotation] = "1"
	l.starts(0, v1.TriggerRunRequest)
	l.end(2)
	l.rests(0)

	l.Annotations[v1.RetryAnnotation], l.Annotations[v1.RetryClustersAnnotation] = "1", "a, b"
	l.starts(0, v1.TriggerRetryRequest)
	assert.Equal(t, []string{"a", "b"}, l.Status.CurrentRun.Clusters)
	l.end(0)
	l.rests(0)
}

func TestARetryActsOnlyIfBothReportAndSpecDo(t *testing.T) {
	for _, modes := range [][2]v1.Mode{{v1.ModePlan, v1.ModeRun}, {v1.ModeRun, v1.ModePlan}} {
		l := newTimeline(t, v1.SweepSpec{Schedule: nightly})
		l.Spec.Mode = modes[0]
		l.starts(14*time.Hour, v1.TriggerSchedule)
		l.end(1)
		l.edit(func(s *v1.SweepSpec) { s.Mode = modes[1] })
		l.Annotations[v1.RetryAnnotation] = "1"
		l.starts(0, v1.TriggerRetryRequest)
		assert.Equal(t, v1.ModePlan, l.Status.CurrentRun.Mode)
	}
}

func TestASweepWithoutAScheduleRunsOnceMoreWhenItsNoticeEnds(t *testing.T) {
	l := newTimeline(t, v1.SweepSpec{})
	endUnderNotice := func() {
		conclude(&l.Status, &runResult{at: l.now, report: l.Status.CurrentRun.Report, underNotice: []noticedMember{{Until: l.now.Add(day)}}})
	}
	l.starts(0, v1.TriggerSpec)
	endUnderNotice()
	l.rests(day - time.Second)
	l.starts(time.Second, v1.TriggerNotice)
	endUnderNotice() // Another member has joined meanwhile.
	l.rests(9 * day)
}
