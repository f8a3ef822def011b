package executor

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	// maxRounds is the first deletion, and two more for what comes back.
	maxRounds = 3
	// minTries is how often an object that keeps changing is tried, however short the wait.
	minTries = 3
	// maxGraceSeconds is how much of an object's own grace period is added to the wait.
	maxGraceSeconds = 60
	// controllerGrace is the least time that Kubernetes' own controllers get, however short the wait.
	controllerGrace = 3 * time.Second
)

// promptFinalizers are those that Kubernetes itself takes off as soon as it can.
var promptFinalizers = []string{
	metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents, "customresourcecleanup.apiextensions.k8s.io", "kubernetes.io/*",
}

// task is a step, with what the passes have learnt about it.
type task struct {
	*step.Step
	index     int
	verb      step.Verb
	selectors []*selector
	cluster   *kube.Cluster
	wait      time.Duration
	marks     []step.KeepMark
	forcing   bool

	// first are the tasks of force.first, which only force takes up.
	first []*task
	// follower deals with what goes with this task's targets, under its rules. It has no selectors.
	follower *task

	// body says that targets are read whole from now on.
	body bool
	// scan is the census that the task is expected to need.
	scan     scope
	attempts map[types.UID]*attempt
	// delayed has the targets that were held back at some time, and so have not come back.
	delayed    map[types.UID]bool
	rounds     int
	retries    int
	guardSince map[*step.Guard]time.Time
	lastWrite  time.Time
}

// attempt is what has been done about one object.
type attempt struct {
	since time.Time
	tries int
	// forces counts the force patches since the last bypass.
	forces int
	// written is when the server last accepted the step's own write.
	written time.Time
	// refusal is the error of the last write.
	refusal error
	// decided says that a decision's write has happened, or may have.
	decided bool
	// scanned says that what goes with the object is known.
	scanned bool
	// gone says that a watch has seen the object go.
	gone bool
}

// prepare builds the tasks, and takes up the objects that an earlier run left under way.
func (r *run) prepare() error {
	if r.Journal == nil && !r.DryRun {
		return errors.New("a run needs a journal")
	}
	for i := r.From; i < len(r.Record.Steps); i++ {
		s := &r.Record.Steps[i]
		if s.Needs(step.Hub) && r.Hub == nil || s.Needs(step.Member) && r.Member == nil {
			return fmt.Errorf("step %s needs a cluster that this inventory does not have, such as a hub", s.Name)
		}
		t, err := r.newTask(s, i, r.Wait.Or(s.Wait.Or(step.DefaultWait)))
		if err != nil {
			return err
		}
		if err := r.addFirst(t); err != nil {
			return err
		}
		r.tasks = append(r.tasks, t)
	}
	r.readAhead = len(r.tasks)

	byName := map[string]*task{}
	for _, t := range r.tasks {
		byName[t.Name] = t
		for _, first := range t.first {
			byName[first.Name] = first
		}
	}
	for _, o := range r.Record.Objects {
		t := byName[o.Step]
		switch {
		case t == nil:
		case o.Resource != "":
			r.dependents[o.UID] = &dependent{task: t, record: o}
		case o.With == "" && (o.Outcome == result.ObjectPending || o.Outcome == result.ObjectStuck):
			t.attempts[o.UID] = &attempt{}
		}
	}
	return nil
}

func (r *run) newTask(s *step.Step, index int, wait time.Duration) (*task, error) {
	verb, targets := s.Action()
	t := &task{
		Step: s, index: index, verb: verb, cluster: r.cluster(s.Side()), wait: wait, marks: s.KeepMarks(), forcing: r.Force,
		attempts: map[types.UID]*attempt{}, delayed: map[types.UID]bool{}, guardSince: map[*step.Guard]time.Time{},
	}
	for i := range targets {
		sel, err := newSelector(&targets[i], s.Params)
		if err != nil {
			return nil, fmt.Errorf("step %s: %w", s.Name, err)
		}
		t.selectors = append(t.selectors, sel)
	}
	return t, nil
}

func (r *run) addFirst(t *task) error {
	if t.Force == nil {
		return nil
	}
	for i, d := range t.Force.First {
		s := &step.Step{
			Name: fmt.Sprintf("%s/first-%d", t.Name, i+1), On: t.On, Delete: []step.Target{d.Target},
			Keep: t.Keep, Owns: t.Owns, Settle: t.Settle, Params: t.Params, Record: d.Record,
			Force: &step.Force{Finalizers: d.Finalizers, Webhooks: t.Force.Webhooks},
		}
		if d.Finalizers == nil {
			s.Force.Finalizers = t.Force.Finalizers
		}
		first, err := r.newTask(s, t.index, 0)
		if err != nil {
			return err
		}
		t.first = append(t.first, first)
	}
	return nil
}

func (t *task) following() *task {
	if t.follower == nil {
		t.follower = &task{
			Step: t.Step, index: t.index, verb: step.Delete, cluster: t.cluster, wait: t.wait, marks: t.marks, forcing: t.forcing,
			attempts: map[types.UID]*attempt{}, delayed: map[types.UID]bool{},
		}
	}
	return t.follower
}

// deadline is when the wait is over for a terminating object.
func (t *task) deadline(o *kube.Object) time.Time {
	start := t.cluster.LocalTime(o.DeletionTimestamp.Time)
	// The timestamp is the end of a grace period. Only force has to sit out a long one.
	if grace := o.DeletionGracePeriodSeconds; grace != nil && *grace > maxGraceSeconds && (!t.forcing || len(t.forceable(o)) == 0) {
		start = start.Add(-time.Duration(*grace-maxGraceSeconds) * time.Second)
	}
	if a := t.attempts[o.UID]; a != nil && t.verb == step.Delete {
		start = latest(start, a.written) // the timestamp is cut to the second
	}
	deadline := start.Add(t.wait)
	if len(o.Finalizers) > 0 && !slices.ContainsFunc(o.Finalizers, func(f string) bool { return !step.MatchAny(promptFinalizers, f) }) {
		return latest(deadline, latest(start, t.lastWrite).Add(controllerGrace))
	}
	return deadline
}

// worthTrying reports whether an object's write should be sent, or sent again.
func (t *task) worthTrying(uid types.UID) bool {
	a := t.attempts[uid]
	switch {
	case a == nil || a.tries == 0:
		return true
	case a.refusal == nil:
		return a.tries < maxRounds
	case isChurn(a.refusal) && a.tries < minTries:
		return true
	default:
		return a.mayPass() && time.Since(a.since) < t.wait
	}
}

// worthForcing reports whether a force patch should be sent, or sent again.
func (t *task) worthForcing(uid types.UID) bool {
	a := t.attempts[uid]
	return a == nil || a.forces == 0 || (a.refusal == nil || isChurn(a.refusal)) && a.forces < minTries*maxConflicts
}

// mayPass reports whether the refusal is one that time can cure.
func (a *attempt) mayPass() bool {
	admission, ok := kube.AsAdmission(a.refusal)
	return isChurn(a.refusal) || ok && !admission.Denied
}

// isChurn reports whether a write failed only because its object had changed since it was judged.
func isChurn(err error) bool {
	if _, refused := kube.AsAdmission(err); refused {
		return false
	}
	return errors.Is(err, errChanged) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}

// refusal returns the error of the last write to an object.
func (t *task) refusal(uid types.UID) error {
	if a := t.attempts[uid]; a != nil {
		return a.refusal
	}
	return nil
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
