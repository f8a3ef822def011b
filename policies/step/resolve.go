package step

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resolve returns steps in which ages and CEL's `now` are absolute times, so that a plan selects the same objects
// tomorrow as it does today. It leaves its argument as it is, and copies it only if it depends on the time.
func Resolve(steps []Step, now time.Time) []Step {
	if !slices.ContainsFunc(steps, func(s Step) bool { return !s.IsResolved() }) {
		return steps
	}
	steps = slices.Clone(steps)
	for i := range steps {
		s := &steps[i]
		*s = s.Expand(func(t Target) []Target {
			t.fixAges(now)
			return []Target{t}
		})
		if s.Now == nil && s.readsNow() {
			s.Now = new(metav1.NewTime(now).Rfc3339Copy())
		}
	}
	return steps
}

// IsResolved reports whether nothing in the step depends on when it is read.
func (s *Step) IsResolved() bool {
	hasAge := func(t *Target) bool { return t.OlderThan != nil || t.NewerThan != nil }
	return !slices.ContainsFunc(s.everyTarget(), hasAge) && (s.Now != nil || !s.readsNow())
}

func (t *Target) fixAges(now time.Time) {
	ago := func(age *Duration) *metav1.Time { return new(metav1.NewTime(now.Add(-age.Duration)).Rfc3339Copy()) }
	if t.OlderThan != nil && (t.CreatedBefore == nil || ago(t.OlderThan).Before(t.CreatedBefore)) {
		t.CreatedBefore = ago(t.OlderThan)
	}
	if t.NewerThan != nil && (t.CreatedAfter == nil || t.CreatedAfter.Before(ago(t.NewerThan))) {
		t.CreatedAfter = ago(t.NewerThan)
	}
	t.OlderThan, t.NewerThan = nil, nil
}

// everyTarget returns the step's targets, wherever they stand.
func (s *Step) everyTarget() []*Target {
	var all []*Target
	_, targets := s.Action()
	for i := range targets {
		all = append(all, &targets[i])
	}
	for i := range s.Unless {
		all = append(all, &s.Unless[i].Exists)
	}
	for i := range s.Removes {
		all = append(all, &s.Removes[i].Objects)
	}
	for i := range s.Spares {
		all = append(all, &s.Spares[i])
	}
	for i := range s.Remains {
		all = append(all, &s.Remains[i].Objects)
	}
	for _, hint := range s.Hints {
		if hint.WaitsFor != nil {
			all = append(all, hint.WaitsFor)
		}
	}
	if s.Force != nil {
		for i := range s.Force.First {
			all = append(all, &s.Force.First[i].Target)
		}
	}
	return all
}
