package decide

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// The times that others get, however short the wait.
const (
	// controllerGrace is for Kubernetes' own controllers.
	controllerGrace = 3 * time.Second
	// collectorGrace is for the garbage collector to take the next dependent.
	collectorGrace = 10 * time.Second
	// namespaceGrace covers the namespace controller's start, and its look at contents that it waits for.
	namespaceGrace = 15 * time.Second
	// namespaceBackoff covers its longest pause after it has been refused.
	namespaceBackoff = 70 * time.Second
	// comebackWait is for a controller that has put an object back once to do so again.
	comebackWait = time.Second
	// maxGraceSeconds is how much of an object's own grace period is added to the wait.
	maxGraceSeconds = 60
)

// promptFinalizers are those that Kubernetes itself takes off as soon as it can.
var promptFinalizers = []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, diagnose.CRDFinalizer, "kubernetes.io/*"}

// deadlines says how long to wait.
type deadlines struct{ *scene }

// deadline is when the wait is over for a terminating object.
func (d deadlines) deadline(s *Step, o snapshot.Object) time.Time {
	own := d.ownDeadline(s, o)
	if !o.Resource.Is(kube.Namespaces) || s.Verb != step.Delete || own.After(d.now) {
		return own
	}
	// The namespace controller begins 5 s after the deletion. It gets its grace, unless it has said what stops it.
	until := d.deletedAt(o).Add(namespaceGrace)
	if !until.After(d.now) {
		return own
	}
	whole, _ := d.view.Whole(o)
	namespace, _ := kube.Decode[corev1.Namespace](whole.Object)
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			until = earliest(until, d.view.LocalTime(o.Source, condition.LastTransitionTime.Time).Add(controllerGrace))
		}
	}
	return until
}

// ownDeadline is the end of the step's wait, with the grace that any kind of object gets.
func (d deadlines) ownDeadline(s *Step, o snapshot.Object) time.Time {
	p, start := d.state.steps[s], d.deletedAt(o)
	// The timestamp is the end of a grace period. Only force has to sit out a long one.
	if grace := o.DeletionGracePeriodSeconds; grace != nil && *grace > maxGraceSeconds && (!d.Force || len(s.Forceable(o.Object)) == 0) {
		start = start.Add(-time.Duration(*grace-maxGraceSeconds) * time.Second)
	}
	if a := p.attempts[o.UID]; a != nil && s.Verb == step.Delete {
		start = latest(start, a.deleted) // the timestamp is cut to the second
	}
	deadline := start.Add(s.wait)
	if len(o.Finalizers) > 0 && !slices.ContainsFunc(o.Finalizers, func(f string) bool { return !step.MatchAny(promptFinalizers, f) }) {
		return latest(deadline, latest(start, p.lastWrite).Add(controllerGrace))
	}
	return deadline
}

func (d deadlines) deletedAt(o snapshot.Object) time.Time {
	return d.view.LocalTime(o.Source, o.DeletionTimestamp.Time)
}

// emptyNamespaceDeadline is how long the namespace controller gets to finish an empty namespace before it is forced.
func (d deadlines) emptyNamespaceDeadline(s *Step, namespace snapshot.Object) time.Time {
	afterContents := namespaceBackoff
	if s.Force.Covers(step.NamespaceFinalizer) {
		afterContents = namespaceGrace
	}
	return latest(d.deletedAt(namespace).Add(namespaceGrace), d.state.steps[s.follower].lastWrite.Add(afterContents))
}

// quietUntil is when all that the steps deleted or changed has stayed so for long enough to count.
func (d deadlines) quietUntil() time.Time {
	var until time.Time
	for s, p := range d.state.steps {
		if quiet := s.Settle.Or(step.DefaultSettle); quiet > 0 {
			until = latest(until, p.quietSince.Add(quiet))
		}
	}
	return until
}
