package controller

import (
	"fmt"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
)

func (r *reconciler) announceStart(sweep *v1.Sweep) {
	reason := "Started"
	if sweep.Status.CurrentRun.Restarts > 0 {
		reason = "Resumed"
	}
	r.record(sweep, corev1.EventTypeNormal, reason, underWay(sweep.Status.CurrentRun))
}

func (r *reconciler) announceEnd(sweep *v1.Sweep, res *runResult) {
	status := &sweep.Status
	v := stateAfterRun(status)
	if v.reason == reasonFailed || v.reason == reasonUnfinished {
		r.warn(sweep, v.reason, v.message)
	} else {
		r.record(sweep, corev1.EventTypeNormal, reasonFinished, v.message)
	}
	if len(res.forcedOn) > 0 {
		r.warn(sweep, reasonForced, fmt.Sprintf("Objects forced: %d, webhooks bypassed: %d, on %s. `fleetsweep report sweep/%s --left-behind` lists what may live on",
			res.forcedObjects, res.bypasses, listNames(res.forcedOn, maxListed), sweep.Name))
	}
	if status.NeedUndo > 0 {
		r.warn(sweep, reasonUndoPending, describeUndo(status))
	}
	if len(res.newMembers) > 0 {
		r.record(sweep, corev1.EventTypeNormal, reasonNewMembers, "New since the last run: "+listNames(res.newMembers, maxListed))
	}
	r.metrics.count(sweep, v, res)

	if notify := sweep.Spec.Notify; notify != nil && (v.state != v1.StateReady || !notify.OnlyProblems || len(res.underNotice) > 0) {
		sweep := sweep.DeepCopy()
		r.background.run(func() {
			err := r.notifier.send(r.background.life, sweep, newNotification(sweep, v, res))
			r.metrics.countNotification(err)
			if err != nil {
				r.warn(sweep, "NotificationFailed", fmt.Sprintf("The summary of run %d was not delivered: %s", sweep.Status.LastRun.Number, err))
			}
		})
	}
}

func (r *reconciler) warn(sweep *v1.Sweep, reason, message string) {
	r.record(sweep, corev1.EventTypeWarning, reason, message)
}

// record writes an event and a log line. Neither waits for a server.
func (r *reconciler) record(sweep *v1.Sweep, eventType, reason, message string) {
	level, message := zerolog.InfoLevel, oneLine(message)
	if eventType == corev1.EventTypeWarning {
		level = zerolog.WarnLevel
	}
	zerolog.Ctx(r.background.life).WithLevel(level).Str("sweep", sweep.Name).Str("reason", reason).Msg(message)
	r.events.Eventf(sweep, nil, eventType, reason, "Sweep", "%s", message)
}
