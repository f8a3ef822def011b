package step

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KeepKey is the label or annotation that always protects an object or a member. Any value holds but
// "false", or a date that has passed.
const KeepKey = "fleetsweep.io/keep"

// KeepMark is a label or annotation that protects an object.
type KeepMark struct {
	Key string `json:"key"`
	// Value is matched in any letter case, alone or in a comma-separated list. Without it, any value holds.
	Value string `json:"value,omitempty"`
	// Until says that the mark's value is a time, and that it holds until then. One that cannot be read always holds.
	Until bool `json:"until,omitempty"`
}

// DefaultKeepMarks returns the marks with which Helm, Flux, Argo CD and kapp are told to leave an object.
func DefaultKeepMarks() []KeepMark {
	return []KeepMark{
		{Key: "helm.sh/resource-policy", Value: "keep"},
		{Key: "kustomize.toolkit.fluxcd.io/prune", Value: "disabled"},
		{Key: "kustomize.toolkit.fluxcd.io/reconcile", Value: "disabled"},
		{Key: "kustomize.toolkit.fluxcd.io/ssa", Value: "Ignore"},
		{Key: "fluxcd.controlplane.io/prune", Value: "disabled"},
		{Key: "argocd.argoproj.io/sync-options", Value: "Delete=false"},
		{Key: "argocd.argoproj.io/sync-options", Value: "Prune=false"},
		{Key: "argocd.argoproj.io/sync-options", Value: "Delete=confirm"},
		{Key: "argocd.argoproj.io/sync-options", Value: "Prune=confirm"},
		{Key: "kapp.k14s.io/delete-strategy", Value: "orphan"},
	}
}

// KeepMarks returns the marks that the step honours besides KeepKey.
func (s *Step) KeepMarks() []KeepMark {
	if s.Keep == nil {
		return DefaultKeepMarks()
	}
	return s.Keep
}

// KeptBy returns the key of the mark that protects o: KeepKey or one of marks. It is empty if none does.
// A key counts in any letter case.
func KeptBy(o metav1.Object, marks []KeepMark, now time.Time) string {
	carries := func(key string, holds func(value string) bool) bool {
		for _, set := range [...]map[string]string{o.GetLabels(), o.GetAnnotations()} {
			for k, value := range set {
				if len(k) == len(key) && strings.EqualFold(k, key) && holds(value) {
					return true
				}
			}
		}
		return false
	}
	if carries(KeepKey, func(value string) bool { return keeps(value, now) }) {
		return KeepKey
	}
	for _, mark := range marks {
		if carries(mark.Key, func(value string) bool { return mark.matches(value) && (!mark.Until || keeps(value, now)) }) {
			return mark.Key
		}
	}
	return ""
}

func keeps(value string, now time.Time) bool {
	if until, ok := ParseDeadline(value); ok {
		return now.Before(until)
	}
	return value != "false"
}

// LabelTime is the layout of a time without the colons that a label's value cannot have.
const LabelTime = "2006-01-02T150405Z"

// ParseDeadline reads the time in one of fleetsweep's own marks. A date lasts to its end, in UTC.
func ParseDeadline(value string) (time.Time, bool) {
	if day, err := time.Parse(time.DateOnly, value); err == nil {
		return day.AddDate(0, 0, 1), true
	}
	at, err := time.Parse(time.RFC3339, value)
	if err != nil {
		at, err = time.Parse(LabelTime, value)
	}
	return at, err == nil
}

func (m KeepMark) matches(value string) bool {
	for item := range strings.SplitSeq(value, ",") {
		if m.Value == "" || strings.EqualFold(strings.TrimSpace(item), m.Value) {
			return true
		}
	}
	return false
}
