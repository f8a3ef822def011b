package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// noticeUntil returns when a member's notice ends, or zero if this run may act on it.
func (s *sweep) noticeUntil(m inventory.Member) time.Time {
	if s.Options.NoticeUntil != nil && s.report.Mode == report.ModeRun {
		if until := s.Options.NoticeUntil(m); until.After(s.now) {
			return until.UTC()
		}
	}
	return time.Time{}
}

// forgetPlan lets a retry plan a member under notice afresh. No run has changed it, so nothing is lost.
func forgetPlan(c *result.Cluster) {
	c.Steps, c.Remarks, c.Objects = nil, nil, nil
}

// markAsPlanned fits the plan of a member under notice into the report of a run, where decisions and leftovers would
// read as things that have happened.
func markAsPlanned(c *result.Cluster) {
	c.Decisions, c.Leftovers, c.Irreversible = nil, nil, nil
	notice := fmt.Sprintf("it is under notice until %s, so it was only planned", c.NoticeUntil.Format(time.RFC3339))
	if c.Outcome == result.Planned {
		c.Reason, c.Message = result.CauseNotice, notice
	} else {
		c.Notes = slices.Concat(c.Notes, []string{notice})
	}
}
