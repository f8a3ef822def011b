package decide

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Observation is an action that only brings the State up to date with what the snapshot shows.
type Observation interface {
	Action
	Apply(state *State, now time.Time)
}

// targetsEnded has the objects that a step took up, and that are no longer its targets.
type targetsEnded struct {
	step *Step
	run  string
	uids []types.UID
	// present has those that still exist.
	present uids
}

// dependentsSeen has news of the dependents whose targets have gone.
type dependentsSeen struct {
	// due are seen for the first time since, and staying are not going to follow.
	due, gone, staying []types.UID
}

// memberGone says that the member has gone with its record on the hub.
type memberGone struct{}

func (*Survey) action()        {}
func (targetsEnded) action()   {}
func (dependentsSeen) action() {}
func (memberGone) action()     {}

// Apply implements Observation.
func (s *Survey) Apply(state *State, _ time.Time) {
	state.Survey = s
	for at, seen := range s.seen {
		for uid, a := range state.steps[at].attempts {
			a.unseen = a.unseen && !seen.Has(uid)
		}
	}
}

func (memberGone) Apply(state *State, _ time.Time) { state.memberGone = true }

const unseenReason = "it went between two runs, unseen: its operator may have finished, or somebody may have forced it"

func (e targetsEnded) Apply(state *State, now time.Time) {
	attempts := state.steps[e.step].attempts
	state.lastEnded = now
	for _, uid := range e.uids {
		a := attempts[uid]
		delete(attempts, uid)
		record, known := state.Ledger.Object(uid)
		if a == nil || !known {
			continue
		}
		record.Cause, record.Message, record.Terminating = "", "", false
		var decisions []result.Decision
		switch verb := e.step.Verb; {
		case state.forced.Has(uid):
			record.Outcome = result.ObjectForced
		case verb == step.Delete && !e.present.Has(uid):
			record.Outcome = result.ObjectDeleted
			if a.unseen && (a.withheld != nil || e.step.Force != nil && len(e.step.Force.Finalizers) > 0) {
				record.Message, decisions = unseenReason, []result.Decision{e.unseen(record, a.withheld, now)}
			}
		case verb == step.Delete, a.refusal != nil && !a.edited:
			state.Ledger.Forget(uid) // it stopped matching before anything was done to it
			continue
		case verb == step.Release:
			record.Outcome = result.ObjectReleased
		default:
			record.Outcome = result.ObjectMarked
		}
		state.Ledger.Apply(result.Event{Objects: []result.Object{record}, Decisions: decisions})
	}
}

// unseen carries over what an object would have left behind, since nobody can say now whether it did.
func (e targetsEnded) unseen(record result.Object, withheld *result.Decision, now time.Time) result.Decision {
	d := result.Decision{Ref: record.Ref, Action: result.ActionUnseen, Reason: unseenReason, Step: record.Step, Run: e.run, Time: now.UTC()}
	if withheld != nil {
		d.Finalizers, d.LeftBehind = withheld.Finalizers, withheld.LeftBehind
	}
	return d
}

func (s dependentsSeen) Apply(state *State, now time.Time) {
	state.lastCollected = now
	for _, uid := range s.due {
		state.dependents[uid].since = now
	}
	for _, uid := range s.gone {
		if record, followed := state.unfollow(uid); followed {
			record.Outcome, record.Cause, record.Message, record.Resource = result.ObjectCascade, "", "", ""
			if state.forced.Has(uid) {
				record.Outcome = result.ObjectForced
			}
			state.Ledger.Apply(result.Event{Objects: []result.Object{record}})
		}
	}
	for _, uid := range s.staying {
		if record, followed := state.unfollow(uid); followed {
			state.forgetStaying(record)
		}
	}
}

// unfollow stops following a dependent, and returns its record unless a later step has made it a target.
func (s *State) unfollow(uid types.UID) (_ result.Object, followed bool) {
	delete(s.dependents, uid)
	record, _ := s.Ledger.Object(uid)
	return record, record.Resource != ""
}

// forgetStaying takes an object that did not go along off the record, with its contents.
func (s *State) forgetStaying(record result.Object) {
	s.Ledger.Forget(record.UID)
	if record.Resource == kube.Namespaces.String() {
		for _, o := range s.Ledger.Cluster().Objects {
			if o.Outcome == result.ObjectCascade && !o.ByController && o.With == record.With && o.On == record.On && o.Namespace == record.Name {
				s.Ledger.Forget(o.UID)
			}
		}
	}
	if with, _ := s.Ledger.Object(record.With); record.ByController {
		s.Ledger.Apply(result.Event{Leftovers: []step.Leftover{{
			Group: record.Group, Kind: record.Kind, Namespace: record.Namespace, Name: record.Name,
			Reason: fmt.Sprintf("it is still on the %s, although a controller was to delete it with %s", cmp.Or(record.On, step.Member), with),
		}}})
	}
}
