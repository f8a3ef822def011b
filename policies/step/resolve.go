package step

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resolve returns steps in which ages are absolute times, so that a plan selects the same objects
// tomorrow as it does now. It leaves its argument as it is, and copies it only if it has an age.
func Resolve(steps []Step, now time.Time) []Step {
	if !slices.ContainsFunc(steps, hasAge) {
		return steps
	}
	steps = slices.Clone(steps)
	for i := range steps {
		s := &steps[i]
		s.Delete, s.Release, s.Mark = slices.Clone(s.Delete), slices.Clone(s.Release), slices.Clone(s.Mark)
		s.Unless, s.Removes = slices.Clone(s.Unless), slices.Clone(s.Removes)
		if s.Force != nil {
			s.Force = new(*s.Force)
			s.Force.First = slices.Clone(s.Force.First)
		}
		for _, t := range s.everyTarget() {
			t.fixAge(now)
		}
	}
	return steps
}

func hasAge(s Step) bool {
	return slices.ContainsFunc(s.everyTarget(), func(t *Target) bool { return t.OlderThan != nil })
}

func (t *Target) fixAge(now time.Time) {
	if t.OlderThan == nil {
		return
	}
	cutoff := metav1.NewTime(now.Add(-t.OlderThan.Duration)).Rfc3339Copy()
	if t.CreatedBefore == nil || cutoff.Before(t.CreatedBefore) {
		t.CreatedBefore = &cutoff
	}
	t.OlderThan = nil
}

// everyTarget returns the targets of the step's verb, its guards, its removals and its dependents.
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
	if s.Force != nil {
		for i := range s.Force.First {
			all = append(all, &s.Force.First[i].Target)
		}
	}
	return all
}
