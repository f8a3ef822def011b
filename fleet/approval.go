package fleet

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// approve turns a member of a plan into the start of its run, and reports whether the run has to work on it.
func approve(plan *report.Report, c *result.Cluster) bool {
	if hasRun(plan) && !isDryRun(plan, c.Run) {
		return false // This plan only copied its record from an earlier run.
	}
	switch c.Outcome {
	case result.Skipped, result.Deleted, result.Changed, result.Forced:
		if !c.NeedsUndo() {
			return false
		}
	case result.Planned, result.Clean, result.Kept:
		c.Approval = &result.Approval{}
		if plan.Pin == report.PinObjects {
			c.Approval = plannedObjects(c)
		}
	default:
		c.Approval = nil
	}
	clearPlan(plan, c)
	if plan.Pin == report.PinClusters && !hasRun(plan) {
		c.Steps = nil
	}
	return true
}

func plannedObjects(c *result.Cluster) *result.Approval {
	edits := map[string]bool{}
	for i := range c.Steps {
		edits[c.Steps[i].Name] = len(c.Steps[i].Delete) == 0
	}
	approval := &result.Approval{}
	for _, o := range c.Objects {
		if o.Outcome == result.ObjectPlanned && edits[o.Step] {
			approval.Edits = append(approval.Edits, o.UID)
		} else if o.Outcome == result.ObjectPlanned || o.Outcome == result.ObjectCascade {
			approval.UIDs = append(approval.UIDs, o.UID)
		}
	}
	return approval
}

// isDryRun reports whether a run of the report only planned a retry.
func isDryRun(plan *report.Report, id string) bool {
	return slices.ContainsFunc(plan.Runs, func(run report.Run) bool { return run.ID == id && run.DryRun })
}

// clearPlan takes what would happen out of a member's record, and leaves what has happened.
func clearPlan(plan *report.Report, c *result.Cluster) {
	if !hasRun(plan) {
		c.Objects, c.Decisions, c.Leftovers, c.Irreversible = nil, nil, nil, nil
		return
	}
	c.Decisions = slices.DeleteFunc(slices.Clone(c.Decisions), func(d result.Decision) bool { return isDryRun(plan, d.Run) })
}

// hasRun reports whether a plan is that of a retry, and so holds what earlier runs did.
func hasRun(plan *report.Report) bool {
	return slices.ContainsFunc(plan.Runs, func(run report.Run) bool { return run.Command == "run" || run.Command == "apply" })
}

// rank orders the members of a plan for waves: those with something to remove come first.
func rank(c *result.Cluster) int {
	switch {
	case c.Outcome == result.Planned:
		return 0
	case c.Outcome.Finished():
		return 1
	default:
		return 2
	}
}
