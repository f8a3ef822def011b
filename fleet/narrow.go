package fleet

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// addExclusions adds Options.Exclude to the report's selection, where later retries find it too.
func (s *sweep) addExclusions() error {
	excluded := sets.New(s.report.Selection.Exclude...)
	added := sets.New(s.Options.Exclude...).Difference(excluded)
	if len(added) == 0 {
		return nil
	}
	// A misspelt name would expose the member that was meant.
	notReported := inventory.Selection{All: true, Exclude: sets.List(added.Difference(memberNames(s.report)))}
	if _, err := notReported.Select(s.listed, s.now); err != nil {
		return err
	}
	s.report.Selection.Exclude = sets.List(excluded.Union(added))
	return nil
}

// narrowQueue skips the queued members that are excluded and, if there are names, those that are not among them.
func (s *sweep) narrowQueue(names sets.Set[string]) {
	excluded := sets.New(s.report.Selection.Exclude...)
	s.queue = slices.DeleteFunc(s.queue, func(i int) bool {
		c := &s.report.Clusters[i]
		switch {
		case len(names) > 0 && !names.Has(c.Name):
			c.Message, c.Approval = "it is not among the members that were named to apply", nil
		case excluded.Has(c.Name) && !c.NeedsUndo(): // A bypass is undone even in an excluded member.
			c.Message = "it is excluded"
		default:
			return false
		}
		c.Run, c.Outcome, c.Reason = s.id, result.Skipped, result.CauseNotSelected
		return true
	})
}

// checkNames refuses a name that the report does not have.
func checkNames(r *report.Report, names []string) error {
	known := memberNames(r)
	for _, name := range names {
		if !known.Has(name) {
			return fmt.Errorf("the report has no member %q: `fleetsweep report` lists its members", name)
		}
	}
	return nil
}

func memberNames(r *report.Report) sets.Set[string] {
	names := make(sets.Set[string], len(r.Clusters))
	for i := range r.Clusters {
		names.Insert(r.Clusters[i].Name)
	}
	return names
}
