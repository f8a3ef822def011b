package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// view is a report with the options that it is shown under.
type view struct {
	Options
	// whole is what commands act on, and shown has only the members that pass the filters.
	whole, shown *report.Report
}

func newView(r *report.Report, o Options) (*view, error) {
	v := &view{Options: o, whole: r, shown: r}
	if len(o.Outcomes) == 0 && len(o.Clusters) == 0 {
		return v, nil
	}
	found := make(map[string]bool, len(o.Clusters))
	for _, name := range o.Clusters {
		found[name] = false
	}
	shown := *r
	shown.Clusters = nil
	for _, c := range r.Clusters {
		if _, named := found[c.Name]; named {
			found[c.Name] = true
		} else if len(o.Clusters) > 0 {
			continue
		}
		if len(o.Outcomes) == 0 || slices.Contains(o.Outcomes, c.Outcome) {
			shown.Clusters = append(shown.Clusters, c)
		}
	}
	for _, name := range o.Clusters {
		if !found[name] {
			return nil, fmt.Errorf("the report has no member %q: `fleetsweep report` without --cluster lists its members", name)
		}
	}
	shown.Summarize()
	v.shown = &shown
	return v, nil
}

func (v *view) isPlan() bool { return v.whole.Mode == report.ModePlan }

// worstFirst returns the members by outcome, and then by name.
func (v *view) worstFirst() []*result.Cluster {
	members := make([]*result.Cluster, len(v.shown.Clusters))
	for i := range members {
		members[i] = &v.shown.Clusters[i]
	}
	slices.SortStableFunc(members, func(a, b *result.Cluster) int { return cmp.Compare(rank(a.Outcome), rank(b.Outcome)) })
	return members
}

func rank(outcome result.Outcome) int { return slices.Index(result.Outcomes(), outcome) }

// headline says in one sentence how the job stands.
func (v *view) headline() string {
	r := v.whole
	members, unfinished := plural(len(r.Clusters), "member"), r.Summary.Unfinished()
	switch {
	case len(r.Clusters) == 0:
		return r.Policy.Name + ": no member was selected"
	case v.isPlan() && r.Summary[result.Planned] == 0 && unfinished == 0:
		return fmt.Sprintf("Plan for %s: nothing to do on %s", r.Policy.Name, members)
	case v.isPlan():
		return fmt.Sprintf("Plan for %s: would change %s of %s", r.Policy.Name, number(r.Summary[result.Planned]), members)
	case unfinished > 0:
		return fmt.Sprintf("%s: %s of %s did not finish", r.Policy.Name, number(unfinished), members)
	default:
		return fmt.Sprintf("%s: %s finished", r.Policy.Name, members)
	}
}

// warnings returns what concerns the report as a whole.
func (v *view) warnings() []string {
	var warnings []string
	if run := v.whole.LastRun(); run.Finished.IsZero() {
		warnings = append(warnings, "the run has not ended: it was killed, or is still under way")
	} else if run.Stopped != "" {
		warnings = append(warnings, "the run stopped early: "+string(run.Stopped))
	}
	var bypassed []string
	for i := range v.whole.Clusters {
		if c := &v.whole.Clusters[i]; c.NeedsUndo() {
			bypassed = append(bypassed, c.Name)
		}
	}
	if len(bypassed) > 0 {
		warnings = append(warnings, "a webhook may still be bypassed on "+some(bypassed)+": a retry puts it back")
	}
	return append(warnings, v.whole.Warnings...)
}

// filterNote says that members are left out, if any are.
func (v *view) filterNote() string {
	if len(v.shown.Clusters) == len(v.whole.Clusters) {
		return ""
	}
	return fmt.Sprintf("Showing %s of %s.", number(len(v.shown.Clusters)), plural(len(v.whole.Clusters), "member"))
}

// outcomeCounts reads like "1 stuck, 4 deleted".
func outcomeCounts(summary report.Summary, color palette) string {
	var parts []string
	for _, outcome := range result.Outcomes() {
		if n := summary[outcome]; n > 0 {
			parts = append(parts, color.paint(toneOf(string(outcome)), number(n)+" "+string(outcome)))
		}
	}
	return strings.Join(parts, ", ")
}

// objectOutcomes are in the order in which they need attention.
var objectOutcomes = []result.ObjectOutcome{
	result.ObjectStuck, result.ObjectBlocked, result.ObjectUnplanned, result.ObjectPending, result.ObjectForced,
	result.ObjectKept, result.ObjectPlanned, result.ObjectDeleted, result.ObjectCascade, result.ObjectReleased,
	result.ObjectMarked,
}

// objectCounts reads like "2 stuck, 10 deleted".
func objectCounts(members ...result.Cluster) string {
	counts := countObjects(members...)
	var parts []string
	for _, outcome := range objectOutcomes {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, number(n)+" "+string(outcome))
		}
	}
	return strings.Join(parts, ", ")
}

func countObjects(members ...result.Cluster) map[result.ObjectOutcome]int {
	counts := map[result.ObjectOutcome]int{}
	for _, c := range members {
		for i := range c.Objects {
			counts[c.Objects[i].Outcome]++
		}
	}
	return counts
}

// took is zero unless both times are known.
func took(started, finished time.Time) time.Duration {
	if started.IsZero() || finished.IsZero() {
		return 0
	}
	return finished.Sub(started)
}

// pairs reads like "a=1, b=2".
func pairs(values map[string]string) string {
	parts := slices.Sorted(maps.Keys(values))
	for i, key := range parts {
		parts[i] = key + "=" + values[key]
	}
	return strings.Join(parts, ", ")
}

func objectName(ref result.Ref) string {
	if ref.On == step.Hub {
		return ref.String() + " (hub)"
	}
	return ref.String()
}
