package executor

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// commit records an event, and returns once the journal has it, with the member's ID and steps before it.
func (r *run) commit(e result.Event) error {
	e.Cluster = r.Record.Name
	err := r.open()
	if err == nil {
		err = r.Journal.Commit(e)
	}
	if err != nil {
		return result.Stopf(result.Failed, result.CauseJournal, "the journal cannot be written, so nothing more is done (%v); make room, and retry", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger.Apply(e)
	return nil
}

func (r *run) open() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened {
		return nil
	}
	start := r.ledger.Cluster()
	start.ID, start.Outcome, start.Reason, start.Message = r.Record.ID, result.Pending, result.CauseInterrupted, "the run did not see it through; retry to finish it"
	err := r.Journal.Append(result.Event{Cluster: start.Name, Replace: &start})
	r.opened = err == nil
	return err
}

// append records what has happened. If the journal fails, the next commit says so.
func (r *run) append(e result.Event) {
	e.Cluster = r.Record.Name
	_ = r.Journal.Append(e)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger.Apply(e)
}

func (r *run) note(text string) {
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func (r *run) noteOnce(about *selector, text string) {
	if !r.noted[about] {
		r.noted[about] = true
		r.note(text)
	}
}

// stopFor returns the stop that some findings amount to, if any: it names the first object that is stuck
// or, if none is, blocked.
func stopFor(findings []result.Object) *result.Stop {
	for _, outcome := range []result.Outcome{result.Stuck, result.Blocked} {
		var first *result.Object
		var count int
		for i := range findings {
			o := &findings[i]
			if string(o.Outcome) != string(outcome) && (outcome != result.Blocked || o.Outcome != result.ObjectUnplanned) {
				continue
			}
			if count++; first == nil || first.With != "" && o.With == "" {
				first = o
			}
		}
		switch {
		case count == 1:
			return result.Stopf(outcome, first.Cause, "%s: %s", first.Ref, first.Message)
		case count > 1:
			return result.Stopf(outcome, first.Cause, "%s (and %d more): %s", first.Ref, count-1, first.Message)
		}
	}
	return nil
}

// conclude joins the ledger and the findings of the last pass into the member's record.
func (r *run) conclude(last *pass, err error) result.Cluster {
	if last != nil && r.surveyed {
		r.adopt(last)
	}
	c := r.ledger.Cluster()
	c.ID, c.Notes = r.Record.ID, append(slices.Clone(c.Notes), r.notes...)
	if len(r.Record.Objects) == 0 { // on a retry, a kind may be absent because this job removed it
		c.Absent = slices.Sorted(maps.Keys(r.absent))
	}
	// What would have gone with a target that stays does not go.
	c.Objects = slices.DeleteFunc(c.Objects, func(o result.Object) bool {
		with, ok := r.ledger.Object(o.With)
		return o.Outcome == result.ObjectCascade && (!ok || with.Outcome == result.ObjectKept || with.Outcome == result.ObjectBlocked)
	})

	c.Reason, c.Message = "", ""
	switch kept := slices.IndexFunc(c.Objects, func(o result.Object) bool { return o.Outcome == result.ObjectKept }); {
	case err != nil:
		stop := Explain(err)
		c.Outcome, c.Reason, c.Message = stop.Outcome, stop.Cause, stop.Message
	case r.DryRun && (last.planned || c.NeedsUndo()):
		c.Outcome = result.Planned
	case len(r.forced) > 0:
		c.ConcludeForced()
	case kept >= 0:
		c.Outcome, c.Reason, c.Message = result.Kept, c.Objects[kept].Cause, fmt.Sprintf("%s: %s", c.Objects[kept].Ref, c.Objects[kept].Message)
	case c.Has(result.ObjectDeleted, result.ObjectReleased, result.ObjectMarked):
		c.Outcome = result.Deleted
	default:
		c.Outcome = result.Clean
	}
	return c
}

// adopt puts the findings of the last pass in the place of those of an earlier run.
func (r *run) adopt(last *pass) {
	for _, earlier := range r.Record.Objects {
		switch o, _ := r.ledger.Object(earlier.UID); o.Outcome {
		case result.ObjectPlanned, result.ObjectKept, result.ObjectBlocked, result.ObjectUnplanned:
			r.ledger.Forget(o.UID)
		case result.ObjectStuck, result.ObjectPending:
			// The contents of a namespace are not followed one by one.
			if with, _ := r.ledger.Object(o.With); o.Resource == "" && (with.Outcome == result.ObjectDeleted || with.Outcome == result.ObjectForced) {
				o.Outcome, o.Cause, o.Message = result.ObjectCascade, "", ""
				r.ledger.Apply(result.Event{Objects: []result.Object{o}})
			}
		default:
		}
	}
	// An object that one step would change and another keeps is, above all, part of the plan.
	planned := map[types.UID]bool{}
	findings := slices.DeleteFunc(last.findings, func(o result.Object) bool {
		planned[o.UID] = planned[o.UID] || o.Outcome == result.ObjectPlanned
		return planned[o.UID] && o.Outcome == result.ObjectKept
	})
	r.ledger.Apply(result.Event{Objects: findings, Decisions: last.withheld, Leftovers: last.leftovers})
}
