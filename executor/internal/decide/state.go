package decide

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

type uids = sets.Set[types.UID]

func newUIDs(items ...types.UID) uids { return sets.New(items...) }

// State is what a run remembers from one decision to the next. Next only reads it.
type State struct {
	// Ledger is the member's record so far.
	Ledger *result.Ledger
	// Survey is nil until every step has been looked at once.
	Survey *Survey

	steps      map[*Step]*progress
	dependents map[types.UID]*dependent
	// lastCollected is when the garbage collector was last seen to make progress.
	lastCollected time.Time
	// lastEnded is when a target was last seen to be gone.
	lastEnded time.Time
	// forced has the objects with a force decision, of this run or an earlier one.
	forced uids
	// counted has the objects that count towards MaxObjects, and left those that a delete has sent on their way.
	counted, left uids
	bypasses      map[webhookKey]int
	rereads       int
	// denied has the writes that the server says it will refuse.
	denied []AccessNeed
	// recordDeleted says that the member may have gone with its record on the hub, and memberGone that it has.
	recordDeleted, memberGone bool
}

type webhookKey struct {
	side step.Side
	name string
}

// progress is what has been done about one step.
type progress struct {
	attempts map[types.UID]*attempt
	// along has what goes with each target that has been tracked and not yet deleted.
	along map[types.UID][]snapshot.Object
	// rounds counts the times that the step took up new objects, and retries the pauses after a refusal.
	rounds, retries int
	// lastWrite is when the step last wrote, and quietSince when it had also finished waiting.
	lastWrite, quietSince time.Time
	// unfiltered says that the step lists without its label selector, since an object that loses a label would look deleted.
	unfiltered bool
	guardSince map[*step.Guard]time.Time
}

// NewState starts from a member's record, and takes up the objects that an earlier run left under way.
func NewState(t *Teardown, ledger *result.Ledger) *State {
	s := &State{
		Ledger: ledger, steps: map[*Step]*progress{}, dependents: map[types.UID]*dependent{},
		forced: uids{}, counted: uids{}, left: uids{}, bypasses: map[webhookKey]int{},
	}
	byName := map[string]*Step{}
	for _, top := range t.Steps {
		for _, each := range top.parts() {
			byName[each.Name], s.steps[each], s.steps[each.follower] = each, newProgress(), newProgress()
		}
	}
	record := ledger.Cluster()
	withheld := map[types.UID]*result.Decision{}
	for i, d := range record.Decisions {
		switch d.Action {
		case result.ActionForced:
			s.forced.Insert(d.UID)
		case result.ActionWithheld:
			withheld[d.UID] = &record.Decisions[i]
		}
	}
	for _, o := range record.Objects {
		switch at := byName[o.Step]; {
		case at == nil:
		case o.Resource != "":
			s.dependents[o.UID] = &dependent{step: at, record: o}
		case o.With == "" && (o.Outcome == result.ObjectPending || o.Outcome == result.ObjectStuck || o.Terminating):
			// What the earlier run had given up on, or had not reached, it has no reason to expect gone.
			s.steps[at].attempts[o.UID] = &attempt{unseen: o.Outcome != result.ObjectPending || at.Index > record.Reached, withheld: withheld[o.UID]}
			s.steps[at].attempts[o.UID].wasStuck = o.Outcome == result.ObjectStuck
			s.steps[at].unfiltered = at.Verb == step.Delete
		}
	}
	return s
}

func newProgress() *progress {
	return &progress{attempts: map[types.UID]*attempt{}, along: map[types.UID][]snapshot.Object{}, guardSince: map[*step.Guard]time.Time{}}
}

// AccessChecked notes the answer to a CheckAccess.
func (s *State) AccessChecked(denied []AccessNeed) { s.Survey.access, s.denied = nil, denied }

// Tracked notes a Track, whose event the ledger has.
func (s *State) Tracked(t Track, now time.Time) {
	p := s.steps[t.Step]
	if t.newRound {
		p.rounds++
	}
	for _, o := range t.Targets {
		if p.attempts[o.UID] == nil {
			p.attempts[o.UID] = &attempt{}
			if t.Step.IsFollower() {
				p.lastWrite = now
			}
		}
		p.attempts[o.UID].tracked, p.attempts[o.UID].unseen = true, false
		s.Survey.seen[t.Step].Delete(o.UID)
		delete(p.along, o.UID)
	}
	maps.Copy(p.along, t.Along)
	for _, o := range t.Event.Objects {
		s.counted.Insert(o.UID)
	}
	for _, d := range t.dependents {
		s.dependents[d.record.UID] = &d
	}
	for at := range s.Survey.expected {
		if at.Index <= t.Step.Index {
			delete(s.Survey.expected, at)
		}
	}
}

// Deleted notes the results of a Delete.
func (s *State) Deleted(d Delete, results []Result, now time.Time) {
	s.wrote(d.Step, results, now)
	p := s.steps[d.Step]
	for _, r := range results {
		if r.Err == nil {
			p.attempts[r.UID].deleted = r.At
		} else if kube.IsChanged(r.Err) && !d.Step.IsFollower() && d.Step.Parent == nil {
			s.Survey.expect(d.Step, target{Object: r.Object}) // it is judged again
		}
		if r.Err == nil || kube.MaybeApplied(r.Err) {
			s.left.Insert(r.UID)
			for _, o := range p.along[r.UID] {
				s.left.Insert(o.UID)
			}
		}
	}
	clear(p.along)
	s.recordDeleted = s.recordDeleted || d.memberChecked
}

// Patched notes the results of a Patch.
func (s *State) Patched(patch Patch, results []Result, now time.Time) {
	if patch.Wake {
		for _, r := range results {
			a := s.steps[patch.Step].attempts[r.UID]
			// After a conflict, another change has woken the controller.
			if a.wasStuck = false; r.Err == nil || kube.IsChanged(r.Err) {
				a.deleted = r.At
			}
		}
		return
	}
	s.wrote(patch.Step, results, now)
	forced := patch.Edits[0].Decision.Action == result.ActionForced
	for _, r := range results {
		a := s.steps[patch.Step].attempts[r.UID]
		a.edited = a.edited || r.Applied
		if forced {
			a.forces++
		}
		if forced && r.Applied {
			s.forced.Insert(r.UID)
		}
	}
	clear(s.steps[patch.Step].along)
}

func (s *State) wrote(at *Step, results []Result, now time.Time) {
	p := s.steps[at]
	for _, r := range results {
		p.attempts[r.UID].note(r)
	}
	p.lastWrite, p.quietSince = now, now
	s.recordDeleted = s.recordDeleted && !at.Needs(step.Member)
	s.refilter(at)
}

// Bypassed notes a Bypass. The writes that failed on its webhook may be sent again.
func (s *State) Bypassed(b Bypass) {
	webhook := b.Decision.Bypass.Webhook
	s.bypasses[webhookKey{b.Step.Side(), webhook}]++
	for _, a := range s.steps[b.Step].attempts {
		if failedWebhook(a.refusal) == webhook {
			a.tries, a.forces, a.refusal = 0, 0, nil
		}
	}
}

// Restored notes that the bypasses on one cluster have been taken out.
func (s *State) Restored(side step.Side) {
	maps.DeleteFunc(s.bypasses, func(key webhookKey, _ int) bool { return key.side == side })
}

// IsBypassed reports whether this run has bypassed a webhook.
func (s *State) IsBypassed(side step.Side, webhook string) bool {
	return s.bypasses[webhookKey{side, webhook}] > 0
}

// Waited notes the end of a Wait, and the objects that were seen to go during it.
func (s *State) Waited(w Wait, gone []types.UID, began, now time.Time) {
	if s.rereads++; w.Vanished == nil {
		s.rereads = 0
	}
	if w.Step == nil {
		return
	}
	p := s.steps[w.Step]
	for _, uid := range gone {
		if a := p.attempts[uid]; a != nil {
			a.gone = true
		}
	}
	if w.Guard != nil && p.guardSince[w.Guard].IsZero() {
		p.guardSince[w.Guard] = began
	}
	if w.afterWrite {
		p.quietSince = now
	}
	s.refilter(w.Step)
}

// refilter runs only when the snapshot is dropped, so that a step's queries stay the same for as long as it lives.
func (s *State) refilter(at *Step) {
	p := s.steps[at]
	p.unfiltered = at.Verb == step.Delete && p.awaitsAny()
}

func (p *progress) awaitsAny() bool {
	for _, a := range p.attempts {
		if !a.gone {
			return true
		}
	}
	return false
}

// WaitAfter returns the wait that follows a Delete whose results have been noted.
func (s *State) WaitAfter(d Delete, now time.Time) Wait {
	p := s.steps[d.Step]
	w := Wait{Step: d.Step, Until: d.terminatingUntil, afterWrite: true}
	w.Objects = slices.DeleteFunc(slices.Clone(d.Watch), func(o snapshot.Object) bool {
		a := p.attempts[o.UID]
		return a.gone || !o.Terminating() && a.refusal != nil
	})
	for _, o := range w.Objects {
		if !o.Terminating() {
			w.Until = latest(w.Until, p.attempts[o.UID].deleted.Add(d.Step.wait))
		}
	}
	if at, found := s.nextTry(d.Step, d.Writes, now); found {
		w.Objects, w.Until = nil, at
	}
	return w
}

// PauseAfter returns the pause, often none, that follows a Patch whose results have been noted.
func (s *State) PauseAfter(patch Patch, now time.Time) Wait {
	writes := make([]Write, len(patch.Edits))
	for i := range patch.Edits {
		writes[i] = patch.Edits[i].Write
	}
	w := Wait{Step: patch.Step}
	if patch.Edits[0].Decision.Action != result.ActionForced { // force comes when the wait is over
		w.Until, _ = s.nextTry(patch.Step, writes, now)
	}
	return w
}

// nextTry returns when to send again the writes that failed and may yet pass, if there are any.
func (s *State) nextTry(at *Step, writes []Write, now time.Time) (_ time.Time, found bool) {
	p := s.steps[at]
	var last time.Time
	for _, w := range writes {
		if a := p.attempts[w.UID]; s.denialMayLapse(at, a) {
			last = latest(last, s.denialsFinalAt())
		} else if a.refusal != nil && a.worthTrying(at, now) {
			if a.retriesAtOnce() {
				return now, true
			}
			last = latest(last, a.since.Add(at.wait))
		}
	}
	if last.IsZero() {
		return last, false
	}
	p.retries++
	return earliest(last, now.Add(min(50*time.Millisecond<<min(p.retries, 12), maxRetryDelay))), true
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// isCreated reports whether this run or an earlier one has created an object.
func (s *State) isCreated(uid types.UID) bool {
	return slices.ContainsFunc(s.Ledger.Decisions(), func(decision result.Decision) bool {
		return decision.Action == result.ActionCreated && decision.UID == uid
	})
}
