package executor

import (
	"fmt"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// conclude joins the ledger and the last decision into the member's record.
func conclude(job *Job, ledger *result.Ledger, end ending) result.Cluster {
	if end.survey != nil {
		dropOutdated(job, ledger, end)
		ledger.Apply(result.Event{Objects: end.Objects, Decisions: end.Withheld})
	}
	c := ledger.Cluster()
	if end.survey != nil {
		c.Leftovers = currentLeftovers(c.Leftovers, ledger, end)
	}
	c.Notes = appendNew(slices.Clone(c.Notes), end.notes...)
	if end.survey != nil && len(job.Record.Objects) == 0 { // on a retry, a kind may be absent because this job removed it
		c.Absent = slices.Sorted(slices.Values(end.survey.Absent))
	}
	// What would have gone with a target that stays does not go.
	c.Objects = slices.DeleteFunc(c.Objects, func(o result.Object) bool {
		with, ok := ledger.Object(o.With)
		return o.Outcome == result.ObjectCascade && (!ok || with.Outcome == result.ObjectKept || with.Outcome == result.ObjectBlocked)
	})
	if unseen := countDecisions(&c, result.ActionUnseen); unseen > 0 {
		c.Notes = appendNew(c.Notes, fmt.Sprintf("%d of its objects went unseen between two runs; report --left-behind lists what may live on as unknown", unseen))
	}
	setOutcome(&c, end)
	return c
}

func setOutcome(c *result.Cluster, end ending) {
	c.Reason, c.Message = "", ""
	switch kept := slices.IndexFunc(c.Objects, func(o result.Object) bool { return o.Outcome == result.ObjectKept }); {
	case end.err != nil:
		stop := Explain(end.err)
		c.Outcome, c.Reason, c.Message = stop.Outcome, stop.Cause, stop.Message
		if done := countObjects(c, changes...); stop.Outcome == result.Skipped && done > 0 {
			c.Message = fmt.Sprintf("it was stopped after %d of its objects had been deleted or changed: %s", done, c.Message)
		}
	case end.planned:
		c.Outcome = result.Planned
	case countDecisions(c, result.ActionForced) > 0:
		c.ConcludeForced()
	case kept >= 0:
		c.Outcome, c.Reason, c.Message = result.Kept, c.Objects[kept].Cause, fmt.Sprintf("%s: %s", c.Objects[kept].Ref, c.Objects[kept].Message)
	case c.Has(result.ObjectDeleted):
		c.Outcome = result.Deleted
	case c.Has(changes...):
		c.Outcome = result.Changed
	default:
		c.Outcome = result.Clean
	}
}

// changes are the outcomes of an object that a run has written to.
var changes = []result.ObjectOutcome{result.ObjectDeleted, result.ObjectForced, result.ObjectReleased, result.ObjectMarked}

func countObjects(c *result.Cluster, outcomes ...result.ObjectOutcome) (n int) {
	for i := range c.Objects {
		if slices.Contains(outcomes, c.Objects[i].Outcome) {
			n++
		}
	}
	return n
}

func countDecisions(c *result.Cluster, action result.Action) (n int) {
	for i := range c.Decisions {
		if c.Decisions[i].Action == action {
			n++
		}
	}
	return n
}

// dropOutdated takes out what an earlier run said of the objects that this one has judged anew.
func dropOutdated(job *Job, ledger *result.Ledger, end ending) {
	checked := map[string]bool{}
	for _, earlier := range job.Record.Objects {
		if _, known := checked[earlier.Step]; !known {
			checked[earlier.Step] = job.From == 0 || end.teardown.Checks(earlier.Step)
		}
		switch o, _ := ledger.Object(earlier.UID); o.Outcome {
		case result.ObjectPlanned, result.ObjectKept, result.ObjectBlocked, result.ObjectUnplanned:
			if checked[earlier.Step] && !o.Terminating { // that one is followed until it has gone
				ledger.Forget(o.UID)
			}
		case result.ObjectStuck, result.ObjectPending:
			// The contents of a namespace are not followed one by one.
			if with, _ := ledger.Object(o.With); o.Resource == "" && (with.Outcome == result.ObjectDeleted || with.Outcome == result.ObjectForced) {
				o.Outcome, o.Cause, o.Message = result.ObjectCascade, "", ""
				ledger.Apply(result.Event{Objects: []result.Object{o}})
			}
		default:
		}
	}
}

// currentLeftovers replaces what an earlier run read or could not see with this run's word. A target counts only if it goes.
func currentLeftovers(recorded []step.Leftover, ledger *result.Ledger, end ending) []step.Leftover {
	standing := slices.DeleteFunc(recorded, func(l step.Leftover) bool {
		if l.UID == "" {
			return l.Unknown
		}
		target, _ := ledger.Object(l.UID)
		return !slices.Contains([]result.ObjectOutcome{result.ObjectPlanned, result.ObjectPending, result.ObjectStuck, result.ObjectDeleted}, target.Outcome)
	})
	return result.NewLedger(result.Cluster{Leftovers: slices.Concat(end.teardown.Unseen, standing, end.Leftovers)}).Cluster().Leftovers
}
