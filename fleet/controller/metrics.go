package controller

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

// metrics have a label for each Sweep, and none for a member. The gauges come from the status, so they outlast a restart.
type metrics struct {
	registry *prometheus.Registry

	runs, outcomes, forcedObjects, bypasses, notifications  *prometheus.CounterVec
	runSeconds, memberSeconds                               *prometheus.HistogramVec
	state, members, needUndo, orphans, lastSuccess, nextRun *prometheus.GaugeVec
	// perSweep has every metric with the label sweep.
	perSweep []*prometheus.MetricVec
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		m.perSweep = append(m.perSweep, vec.MetricVec)
		return vec
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		vec := factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
		m.perSweep = append(m.perSweep, vec.MetricVec)
		return vec
	}
	seconds := func(name, help string) *prometheus.HistogramVec {
		vec := factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.25, 3, 11)}, []string{"sweep"})
		m.perSweep = append(m.perSweep, vec.MetricVec)
		return vec
	}
	m.runs = counter("fleetsweep_runs_total", "Runs that have ended, by the state that they ended in.", "sweep", "mode", "state")
	m.outcomes = counter("fleetsweep_member_outcomes_total", "Members that runs have taken up, by outcome.", "sweep", "outcome")
	m.forcedObjects = counter("fleetsweep_forced_objects_total", "Objects whose finalizers were forced.", "sweep")
	m.bypasses = counter("fleetsweep_bypassed_webhooks_total", "Dead webhooks that were bypassed.", "sweep")
	m.runSeconds = seconds("fleetsweep_run_duration_seconds", "How long runs took.")
	m.memberSeconds = seconds("fleetsweep_member_duration_seconds", "How long members took.")
	m.state = gauge("fleetsweep_sweep_state", "1 for the state that a Sweep is in.", "sweep", "state")
	m.members = gauge("fleetsweep_last_run_members", "Members in the last run's report, by outcome.", "sweep", "outcome")
	m.needUndo = gauge("fleetsweep_last_run_members_needing_undo", "Members on which a webhook bypass may still be in place.", "sweep")
	m.orphans = gauge("fleetsweep_orphans", "Objects that force left behind, and that nobody has dismissed.", "sweep")
	m.lastSuccess = gauge("fleetsweep_last_success_timestamp_seconds", "When a run last ended with every member finished.", "sweep")
	m.nextRun = gauge("fleetsweep_next_run_timestamp_seconds", "The next tick of the schedule.", "sweep")
	m.notifications = factory.NewCounterVec(prometheus.CounterOpts{Name: "fleetsweep_notifications_total", Help: "Notifications, by result."}, []string{"result"})
	m.notifications.WithLabelValues("failed")
	return m
}

// show sets a Sweep's gauges.
func (m *metrics) show(sweep *v1.Sweep) {
	name, status := sweep.Name, &sweep.Status
	for _, state := range []v1.State{v1.StateProcessing, v1.StateReady, v1.StateWarning, v1.StateError, v1.StateDeleting} {
		var value float64
		if state == status.State {
			value = 1
		}
		m.state.WithLabelValues(name, string(state)).Set(value)
	}
	for _, outcome := range result.Outcomes() {
		m.members.WithLabelValues(name, string(outcome)).Set(float64(status.Summary[outcome]))
		m.outcomes.WithLabelValues(name, string(outcome)) // A counter that starts above 0 hides its first increase.
	}
	m.forcedObjects.WithLabelValues(name)
	m.bypasses.WithLabelValues(name)
	m.needUndo.WithLabelValues(name).Set(float64(status.NeedUndo))
	m.orphans.WithLabelValues(name).Set(float64(status.Orphans))
	setTime(m.lastSuccess, name, status.LastSuccess)
	setTime(m.nextRun, name, status.NextRun)
}

func setTime(gauge *prometheus.GaugeVec, name string, t *metav1.Time) {
	if t == nil {
		gauge.DeleteLabelValues(name)
	} else {
		gauge.WithLabelValues(name).Set(float64(t.Unix()))
	}
}

// count adds a run that has ended.
func (m *metrics) count(sweep *v1.Sweep, v sweepState, res *runResult) {
	name := sweep.Name
	m.runs.WithLabelValues(name, string(sweep.Status.LastRun.Mode), string(v.state)).Inc()
	m.forcedObjects.WithLabelValues(name).Add(float64(res.forcedObjects))
	m.bypasses.WithLabelValues(name).Add(float64(res.bypasses))
	observe := func(histogram *prometheus.HistogramVec, took time.Duration) {
		if took > 0 {
			histogram.WithLabelValues(name).Observe(took.Seconds())
		}
	}
	observe(m.runSeconds, res.took)
	for _, member := range res.members {
		m.outcomes.WithLabelValues(name, string(member.outcome)).Inc()
		observe(m.memberSeconds, member.took)
	}
}

func (m *metrics) countNotification(err error) {
	if err != nil {
		m.notifications.WithLabelValues("failed").Inc()
	} else {
		m.notifications.WithLabelValues("delivered").Inc()
	}
}

// forget removes the series of a deleted Sweep, but still counts its orphans.
func (m *metrics) forget(name string, orphans int32) {
	for _, vec := range m.perSweep {
		vec.DeletePartialMatch(prometheus.Labels{"sweep": name})
	}
	if orphans > 0 {
		m.orphans.WithLabelValues(name).Set(float64(orphans))
	}
}
