package render

import (
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Why something is listed as left behind.
const (
	statusForced      = "forced"       // its finalizers were taken off
	statusRemains     = "remains"      // the policy says that it lives on
	statusIfForced    = "if-forced"    // a plan only: force would orphan it
	statusWouldRemain = "would-remain" // a plan only: it would live on
	statusUnknown     = "unknown"      // the member was not seen through
)

// orphan is something that may live on outside, with what it takes to find it.
type orphan struct {
	Member   string    `json:"member"`
	MemberID types.UID `json:"memberID,omitempty"`
	Status   string    `json:"status"`
	// Confirmed is set for a forced object: whether the server acknowledged the write.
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
	return func(yield func(orphan) bool) {
		for i := range v.shown.Clusters {
			for _, o := range v.orphansOf(&v.shown.Clusters[i]) {
				if !yield(o) {
					return
				}
			}
		}
	}
}

func (v *view) orphansOf(c *result.Cluster) []orphan {
	var orphans []orphan
	add := func(status string, d result.Decision) {
		o := orphan{
			Member: c.Name, MemberID: c.ID, Labels: c.Labels, Status: status,
			Group: d.Group, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID,
			LeftBehind: d.LeftBehind, Finalizers: d.Finalizers, Reason: d.Reason,
		}
		if status == statusForced {
			o.Confirmed, o.Time = new(d.Confirmed), d.Time
		}
		orphans = append(orphans, o)
	}
	for _, d := range forced(c) {
		add(statusForced, d)
	}
	remains := statusRemains
	if v.isPlan() {
		remains = statusWouldRemain
		for _, d := range forceable(c) {
			if len(d.Finalizers) > 0 {
				add(statusIfForced, d)
			}
		}
	}
	for _, leftover := range c.Leftovers {
		add(remains, result.Decision{Ref: leftoverRef(leftover), Reason: leftover.Reason})
	}
	if isUnknown(c) {
		add(statusUnknown, result.Decision{Reason: join(": ", string(c.Outcome), why(c.Reason, c.Message))})
	}
	return orphans
}

func leftoverRef(l step.Leftover) result.Ref {
	return result.Ref{Group: l.Group, Kind: l.Kind, Namespace: l.Namespace, Name: l.Name}
}

// isUnknown reports whether the run ended without having seen what is on the member.
func isUnknown(c *result.Cluster) bool {
	return !c.Outcome.Finished() && c.Outcome != result.Stuck &&
		(c.Outcome != result.Blocked || !c.Has(result.ObjectBlocked, result.ObjectUnplanned))
}

// forced returns one decision for each object that was forced, however many writes and runs that took.
func forced(c *result.Cluster) []result.Decision {
	return oncePerObject(c.Decisions, func(d *result.Decision) bool { return d.Action == result.ActionForced })
}

// forceable returns one decision for each object that --force would free.
func forceable(c *result.Cluster) []result.Decision {
	if c.Outcome.Finished() && c.Outcome != result.Planned {
		return nil
	}
	return oncePerObject(c.Decisions, func(d *result.Decision) bool {
		return d.Forceable && d.Run == c.Run
	})
}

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
		d.Finalizers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Finalizers, d.Finalizers))))
		d.LeftBehind = map[string]string{}
		maps.Copy(d.LeftBehind, earlier.LeftBehind)
		maps.Copy(d.LeftBehind, decisions[i].LeftBehind)
		merged[at] = d
	}
	return merged
}
