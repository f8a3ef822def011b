package executor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// simulator performs actions on the snapshot in place of the clusters, and lists them as a plan.
type simulator struct {
	reader *reader
	// force says that an operator whose finalizer may be forced is taken to be dead.
	force bool
	now   time.Time
	// state and ledger are those of the run in thought.
	state  *decide.State
	ledger *result.Ledger

	plan    *result.Ledger
	planned bool
	notes   []string
	// along has what goes with each target, and forcedFor the target for whose sake force.first takes another.
	along     map[types.UID][]snapshot.Object
	forcedFor map[types.UID]types.UID
	// firstTarget is the first target that each step took up.
	firstTarget map[*decide.Step]types.UID
}

func newSimulator(r *reader, force bool) *simulator {
	r.loader.Snapshot().ResetOverlay()
	return &simulator{
		reader: r, force: force, now: time.Now(), ledger: result.NewLedger(r.job.Record), plan: result.NewLedger(result.Cluster{}),
		along: map[types.UID][]snapshot.Object{}, forcedFor: map[types.UID]types.UID{}, firstTarget: map[*decide.Step]types.UID{},
	}
}

func (s *simulator) snapshot() *snapshot.Snapshot { return s.reader.loader.Snapshot() }

func (s *simulator) Now() time.Time { return s.now }

// Denied stops nothing: whoever applies the plan may have other rights.
func (s *simulator) Denied(refused []decide.AccessNeed) []decide.AccessNeed {
	for _, need := range refused {
		s.notes = appendNew(s.notes, fmt.Sprintf("apply will need the permission to %s, which this identity lacks", need.Request(need.Objects[0])))
	}
	return nil
}

// Expect starts to read the webhooks that admit will ask for, which saves a round trip.
func (s *simulator) Expect(ctx context.Context, targets []snapshot.Object) {
	if len(targets) == 0 {
		return
	}
	view := s.snapshot().View()
	for _, each := range s.reader.job.Record.Steps {
		if source := targets[0].Source; mayBypass(&each) && each.Side() == source.Side {
			_, _ = impact.Webhooks(view, source)
		}
	}
	s.reader.loader.Start(ctx, view.Missing())
}

func mayBypass(s *step.Step) bool { return s.Force != nil && len(s.Force.Webhooks) > 0 }

func (s *simulator) Track(_ context.Context, track decide.Track) error {
	s.planned = true
	s.ledger.Apply(track.Event)
	maps.Copy(s.along, track.Along)

	event := result.Event{Leftovers: track.Event.Leftovers, Irreversible: track.Event.Irreversible}
	for _, o := range track.Event.Objects {
		if o.Resource = ""; o.Outcome == result.ObjectCascade {
			event.Objects = append(event.Objects, o)
		}
	}
	if !track.Step.IsFollower() {
		for _, o := range track.Targets {
			earlier, _ := s.plan.Object(o.UID)
			event.Objects = append(event.Objects, result.Object{
				Ref: o.Ref(), Step: track.Step.Name, Outcome: result.ObjectPlanned, Cause: earlier.Cause, Message: earlier.Message,
			})
			if parent := track.Step.Parent; parent != nil {
				s.forcedFor[o.UID] = s.firstTarget[parent]
			}
		}
		s.firstTarget[track.Step] = track.Targets[0].UID
	}
	s.plan.Apply(event)
	return nil
}

func (s *simulator) Delete(ctx context.Context, action decide.Delete) ([]decide.Result, error) {
	results, err := s.admit(ctx, action.Step, admissionv1.Delete, action.Writes)
	for i, r := range results {
		if r.Err == nil {
			s.delete(action.Step, r.Object, s.along[r.UID])
			results[i].Gone = s.snapshot().Removed(r.UID)
		}
	}
	return results, err
}

// delete removes an object, unless something in it or on it waits for force. along may have its contents.
func (s *simulator) delete(at *decide.Step, o snapshot.Object, along []snapshot.Object) {
	held := s.force && len(at.Forceable(o.Object)) > 0 && slices.Contains(o.Finalizers, at.Forceable(o.Object)[0])
	for _, inside := range contentsOf(o, along) {
		s.delete(at, inside, nil)
		held = held || !s.snapshot().Removed(inside.UID)
	}
	if !held {
		s.remove(at, o.UID)
		return
	}
	deleted := metav1.NewTime(s.snapshot().View().ServerTime(o.Source, s.now))
	s.snapshot().Edit(o, func(m *metav1.ObjectMeta) { m.DeletionTimestamp = cmp.Or(m.DeletionTimestamp, &deleted) })
}

func contentsOf(o snapshot.Object, along []snapshot.Object) []snapshot.Object {
	if !o.Resource.Is(kube.Namespaces) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(along), func(other snapshot.Object) bool { return other.Source != o.Source || other.Namespace != o.Name })
}

// remove makes an object look gone, and deletes what goes with it. Without a step, nothing is left for force.
func (s *simulator) remove(at *decide.Step, uid types.UID) {
	s.snapshot().Remove(uid)
	along := s.along[uid]
	delete(s.along, uid)
	inNamespaces := map[string]bool{}
	for _, o := range along {
		inNamespaces[o.Name] = inNamespaces[o.Name] || o.Resource.Is(kube.Namespaces)
	}
	for _, o := range along {
		switch {
		case at == nil:
			s.snapshot().Remove(o.UID)
		case !inNamespaces[o.Namespace]:
			s.delete(at.Follower(), o, along)
		}
	}
}

func (s *simulator) Patch(ctx context.Context, action decide.Patch) ([]decide.Result, error) {
	writes := make([]decide.Write, len(action.Edits))
	for i := range action.Edits {
		writes[i] = action.Edits[i].Write
	}
	results, err := s.admit(ctx, action.Step, admissionv1.Update, writes)
	for i := range results {
		if results[i].Applied = results[i].Err == nil; results[i].Applied {
			s.edit(action.Step, &action.Edits[i])
		}
	}
	return results, err
}

func (s *simulator) edit(at *decide.Step, edit *decide.Edit) {
	decision := edit.Decision
	if decision.Action == result.ActionForced {
		decision.Reason = "these finalizers are taken off if it is still there after the wait"
	}
	s.plan.Apply(result.Event{Decisions: []result.Decision{decision}})
	if edit.Record != nil {
		s.ledger.Apply(result.Event{Objects: []result.Object{*edit.Record}})
	}

	var finalizers int
	s.snapshot().Enable(edit.UID, edit.Enable)
	s.snapshot().Edit(edit.Object, func(m *metav1.ObjectMeta) {
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(f string) bool { return slices.Contains(decision.Finalizers, f) })
		if finalizers = len(m.Finalizers); decision.Action == result.ActionMarked {
			m.Labels, m.Annotations = labels.Merge(m.Labels, edit.Labels), labels.Merge(m.Annotations, edit.Annotations)
		}
	})
	if edit.Terminating() && decision.Action != result.ActionMarked && finalizers == 0 {
		s.remove(at, edit.UID)
	}
}

// admit returns the result of each write. Under force, it fails on a dead webhook that the step may bypass, as it will in the run.
func (s *simulator) admit(ctx context.Context, at *decide.Step, operation admissionv1.OperationType, writes []decide.Write) ([]decide.Result, error) {
	bypassed := func(webhook string) bool { return s.state.IsBypassed(at.Side(), webhook) }
	results, err := snapshot.Resolve(ctx, s.reader.loader, func(view *snapshot.View) []decide.Result {
		results := make([]decide.Result, len(writes))
		for i, w := range writes {
			results[i] = decide.Result{Write: w, At: s.now}
			if !s.force || !mayBypass(at.Step) {
				continue
			}
			if hook := (diagnose.Case{View: view, Object: w.Object, Bypassed: bypassed}).DeadWebhookFor(operation); hook != nil && at.MayBypass(view, hook) {
				results[i].Err = kube.FailedCall(hook.Name)
			}
		}
		return results
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func (s *simulator) Bypass(_ context.Context, action decide.Bypass) error {
	decision := action.Decision
	decision.Reason = "webhook " + decision.Bypass.Webhook + " is bypassed for this identity if it is still dead after the wait"
	decision.Bypass.Restored = true // there is nothing to take out
	s.plan.Apply(result.Event{Decisions: []result.Decision{decision}})
	return nil
}

func (s *simulator) Restore(context.Context, step.Side) error { return nil }

// Wait lets the time pass, and removes the objects that are expected to go meanwhile. Those that were terminating before the
// plan began stay, so that they are diagnosed.
func (s *simulator) Wait(_ context.Context, action decide.Wait) (gone []types.UID, _ error) {
	if action.Until.After(s.now) {
		s.now = action.Until
	}
	s.snapshot().AdvanceTo(s.now)
	if action.Guard != nil && s.planned {
		s.notes = appendNew(s.notes, "step "+action.Step.Name+": the guard on "+action.Guard.Exists.Resource+" depends on the steps before it, so it is deferred to the run")
	}
	for _, uid := range action.Vanished {
		s.snapshot().Remove(uid)
	}
	for _, o := range action.Objects {
		if s.goesMeanwhile(action, o) {
			s.planned = true
			s.remove(nil, o.UID)
			gone = append(gone, o.UID)
		}
	}
	return gone, nil
}

func (s *simulator) goesMeanwhile(action decide.Wait, o snapshot.Object) bool {
	if action.Guard != nil {
		return s.planned // only an earlier step can have set them going
	}
	o, exists := s.snapshot().Current(o)
	if !exists || !o.Terminating() {
		return true
	}
	contents := contentsOf(o, s.along[o.UID])
	return len(o.Finalizers) == 0 && len(contents) > 0 && !slices.ContainsFunc(contents, func(inside snapshot.Object) bool { return !s.snapshot().Removed(inside.UID) })
}

// finishStuck lets the operators of the stuck objects finish, and reports whether that has changed anything. The plan keeps
// the diagnosis of those that are stuck in fact.
func (s *simulator) finishStuck(objects []result.Object) (changed bool) {
	for _, o := range objects {
		if o.Outcome != result.ObjectStuck || o.Cause == result.CauseRecreated || s.snapshot().Removed(o.UID) {
			continue
		}
		if planned, known := s.plan.Object(o.UID); known && !s.snapshot().Changed(o.UID) {
			planned.Cause, planned.Message = o.Cause, "it is terminating already: "+o.Message
			s.plan.Apply(result.Event{Objects: []result.Object{planned}})
		}
		s.remove(nil, o.UID)
		s.planned, changed = true, true
	}
	return changed
}
