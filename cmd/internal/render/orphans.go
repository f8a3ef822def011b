package render

import (
	"cmp"
	"iter"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Why something is listed as left behind.
const (
	statusForced       = "forced"        // its finalizers were taken off by force
	statusReleased     = "released"      // the policy took its finalizers off, and it was deleted
	statusRemains      = "remains"       // the policy says that it lives on
	statusIfForced     = "if-forced"     // a plan only: force would orphan it
	statusWouldRelease = "would-release" // a plan only: it would be released and deleted
	statusWouldRemain  = "would-remain"  // a plan only: it would live on
	statusUnknown      = "unknown"       // the run could not check the member, or the object went unseen
)

// orphan is something that may live on outside, with what it takes to find it.
type orphan struct {
	Member   string    `json:"member"`
	MemberID types.UID `json:"memberID,omitempty"`
	Status   string    `json:"status"`
	// Confirmed is set for a forced or released object: whether the server acknowledged the write.
	Confirmed  *bool             `json:"confirmed,omitempty"`
	Group      string            `json:"group,omitempty"`
	Kind       string            `json:"kind,omitempty"`
	Namespace  string            `json:"namespace,omitempty"`
	Name       string            `json:"name,omitempty"`
	UID        types.UID         `json:"uid,omitempty"`
	LeftBehind map[string]string `json:"leftBehind,omitempty"`
	Finalizers []string          `json:"finalizers,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	Time       time.Time         `json:"time,omitzero"`
	Labels     map[string]string `json:"labels,omitempty"`
}

func (v *view) orphans() iter.Seq[orphan] {
	return eachOf(v.members, func(m *member) []orphan {
		if !m.hasOrphans {
			return nil
		}
		return v.orphansOf(v.details(m))
	})
}

func (v *view) orphansOf(c *result.Cluster) []orphan {
	var orphans []orphan
	add := func(status string, d result.Decision) {
		o := orphan{
			Member: c.Name, MemberID: c.ID, Labels: c.Labels, Status: status,
			Group: d.Group, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID,
			LeftBehind: d.LeftBehind, Finalizers: d.Finalizers, Reason: d.Reason,
		}
		if status == statusForced || status == statusReleased {
			o.Confirmed, o.Time = new(d.Confirmed), d.Time
		}
		orphans = append(orphans, o)
	}
	deleted := deletedObjects(c)
	for _, d := range oncePerObject(c.Decisions, func(d *result.Decision) bool { return d.Action == result.ActionForced && !v.isPlanned(d) }) {
		add(statusForced, d)
	}
	// A release that leaves its object in place, and records nothing, loses nothing.
	for _, d := range oncePerObject(c.Decisions, func(d *result.Decision) bool {
		return d.Action == result.ActionReleased && (deleted[d.UID] || len(d.LeftBehind) > 0)
	}) {
		if v.isPlanned(&d) {
			add(statusWouldRelease, d)
		} else {
			add(statusReleased, d)
		}
	}
	for _, d := range oncePerObject(c.Decisions, func(d *result.Decision) bool { return d.Action == result.ActionUnseen }) {
		add(statusUnknown, d)
	}
	remains := statusRemains
	if v.isPlan() {
		remains = statusWouldRemain
		for _, d := range oncePerObject(c.Decisions, func(d *result.Decision) bool {
			return len(d.Finalizers) > 0 && (isForceable(c, d) || d.Action == result.ActionForced && v.isPlanned(d))
		}) {
			add(statusIfForced, d)
		}
	}
	for _, leftover := range c.Leftovers {
		status := remains
		if leftover.Unknown {
			status = statusUnknown
		}
		add(status, result.Decision{Ref: leftoverRef(leftover), Reason: leftover.Reason, LeftBehind: leftover.IDs})
	}
	if isUnknown(c) {
		add(statusUnknown, result.Decision{Reason: join(": ", string(c.Outcome), why(c.Reason, c.Message))})
	}
	return orphans
}

func leftoverRef(l step.Leftover) result.Ref {
	return result.Ref{Group: l.Group, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name, UID: l.UID}
}

// isUnknown reports whether the run ended without having seen what is on the member.
func isUnknown(c *result.Cluster) bool {
	return !c.Outcome.Finished() && c.Outcome != result.Stuck &&
		(c.Outcome != result.Blocked || !c.Has(result.ObjectBlocked, result.ObjectUnplanned))
}

// deletedObjects returns the objects that were deleted or, in a plan, would be. It looks only at a member that has
// decisions.
func deletedObjects(c *result.Cluster) map[types.UID]bool {
	if len(c.Decisions) == 0 {
		return nil
	}
	deleted, steps := map[types.UID]bool{}, stepsByName(c)
	for i := range c.Objects {
		switch o := &c.Objects[i]; o.Outcome {
		case result.ObjectDeleted, result.ObjectForced, result.ObjectCascade:
			deleted[o.UID] = true
		case result.ObjectPlanned:
			deleted[o.UID] = verbOf(steps[o.Step]) == step.Delete
		}
	}
	return deleted
}

// isForceable reports whether only --force was missing for a decision of the member's last run.
func isForceable(c *result.Cluster, d *result.Decision) bool {
	return d.Forceable && d.Run == c.Run && (!c.Outcome.Finished() || c.Outcome == result.Planned)
}

// oncePerObject merges the wanted decisions into one for each object, however many writes and runs they took.
func oncePerObject(decisions []result.Decision, wanted func(*result.Decision) bool) []result.Decision {
	var merged []result.Decision
	index := map[result.Ref]int{}
	for i := range decisions {
		if !wanted(&decisions[i]) {
			continue
		}
		d := decisions[i]
		at, seen := index[d.Ref]
		if !seen {
			index[d.Ref], merged = len(merged), append(merged, d)
			continue
		}
		earlier := merged[at]
		d.Confirmed = d.Confirmed || earlier.Confirmed
		d.Finalizers = union(earlier.Finalizers, d.Finalizers)
		d.LeftBehind = map[string]string{}
		maps.Copy(d.LeftBehind, earlier.LeftBehind)
		maps.Copy(d.LeftBehind, decisions[i].LeftBehind)
		merged[at] = d
	}
	return merged
}

// orphanSurvey counts what is left behind.
type orphanSurvey struct {
	byStatus tally[string]
	// unchecked counts the members that the run could not check.
	unchecked int
	// fields and accounts become columns of the list.
	fields   sets.Set[string]
	accounts accountLabels
}

// add counts the rows of one member, and reports whether it has any.
func (s *orphanSurvey) add(c *result.Cluster, orphans []orphan) bool {
	if len(orphans) > 0 {
		s.accounts.add(c.Labels)
	}
	if isUnknown(c) {
		s.unchecked++
	}
	for _, o := range orphans {
		s.byStatus.add(o.Status, o.Member, func() string { return cmp.Or(pairs(o.LeftBehind), o.Reason) }).addKind(o.Kind)
		for field := range o.LeftBehind {
			s.fields.Insert(field)
		}
	}
	return len(orphans) > 0
}

// count returns the number of rows with a status.
func (s *orphanSurvey) count(status string) int {
	if g := s.byStatus.index[status]; g != nil {
		return g.count
	}
	return 0
}

func (s *orphanSurvey) total() (total int) {
	for _, g := range s.byStatus.groups {
		total += g.count
	}
	return total
}

// unseen returns the number of objects that went between two runs.
func (s *orphanSurvey) unseen() int { return s.count(statusUnknown) - s.unchecked }

// leftSection says what lives on, or will, whether or not anything more is forced.
func (v *view) leftSection() section {
	var s section
	for _, g := range v.left.byStatus.largestFirst() {
		e := entry{label: "left", text: g.what() + " of " + g.where(), detail: g.first(), brief: g.what()}
		switch g.key {
		case statusForced, statusReleased:
			e.text += " may live on outside"
		case statusWouldRemain:
			e.label = "leave"
		case statusRemains:
		default:
			continue // Other sections have these.
		}
		s.add(e)
	}
	if n := v.left.unseen(); n > 0 {
		brief := plural(n, "object") + " went unseen"
		s.add(entry{label: "left", text: brief + " between two runs, and may live on outside", brief: brief})
	}
	return s
}
