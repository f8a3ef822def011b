package step

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Resolve returns a copy of steps in which ages are absolute times, so that a plan selects the same
// objects tomorrow as it does now.
func Resolve(steps []Step, now time.Time) []Step {
	fix := func(t *Target) {
		if t.OlderThan == nil {
			return
		}
		cutoff := metav1.NewTime(now.Add(-t.OlderThan.Duration)).Rfc3339Copy()
		if t.CreatedBefore == nil || cutoff.Before(t.CreatedBefore) {
			t.CreatedBefore = &cutoff
		}
		t.OlderThan = nil
	}
	steps = slices.Clone(steps)
	for i := range steps {
		s := &steps[i]
		for _, targets := range []*[]Target{&s.Delete, &s.Release, &s.Mark} {
			*targets = slices.Clone(*targets)
			for j := range *targets {
				fix(&(*targets)[j])
			}
		}
		s.Unless = slices.Clone(s.Unless)
		for j := range s.Unless {
			fix(&s.Unless[j].Exists)
		}
		if s.Force != nil {
			force := *s.Force
			force.First = slices.Clone(force.First)
			for j := range force.First {
				fix(&force.First[j].Target)
			}
			s.Force = &force
		}
	}
	return steps
}
