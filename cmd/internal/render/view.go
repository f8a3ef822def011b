package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// view is a report with the options that it is shown under.
type view struct {
	Options
	survey
	source *report.Packed
	// whole is what commands act on, and shown has only the members that pass the filters. Both are outlines: use
	// details for a member's objects, decisions and steps.
	whole, shown *report.Report
	named        sets.Set[string]
	// digest is that of the whole report.
	digest func() string
}

func newView(source *report.Packed, o Options) (*view, error) {
	r := source.Outline
	v := &view{Options: o, source: source, whole: r, named: sets.New(o.Clusters...), digest: sync.OnceValue(source.Digest)}
	unknown := v.named.Clone()
	for i := range r.Clusters {
		unknown.Delete(r.Clusters[i].Name)
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("the report has no member %q: `fleetsweep report` without --cluster lists its members", sets.List(unknown)[0])
	}
	v.shown = source.Only(v.shows).Outline
	v.takeSurvey()
	return v, nil
}

func (v *view) details(m *member) *result.Cluster { return v.source.Member(m.Cluster) }

// shows reports whether a member passes the filters.
func (v *view) shows(c *result.Cluster) bool {
	return (len(v.named) == 0 || v.named.Has(c.Name)) && (len(v.Outcomes) == 0 || slices.Contains(v.Outcomes, c.Outcome))
}

func (v *view) isPlan() bool { return v.whole.Mode == report.ModePlan }

// worstFirst returns the members by outcome, then with a plan's rarest group first, and then by name.
func (v *view) worstFirst() []*member {
	return slices.SortedStableFunc(slices.Values(v.members), func(a, b *member) int {
		return cmp.Or(rank(a.Outcome)-rank(b.Outcome), b.group-a.group)
	})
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
	if len(v.bypassed) > 0 {
		warnings = append(warnings, "a webhook may still be bypassed on "+some(v.bypassed)+": a retry puts it back")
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
