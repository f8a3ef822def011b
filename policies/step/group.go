package step

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// IsDomain reports whether s is a DNS name with at least two labels.
func IsDomain(s string) bool {
	return strings.Contains(s, ".") && len(validation.IsDNS1123Subdomain(s)) == 0
}

// InDomain reports whether name is the domain or one of its subdomains.
func InDomain(name, domain string) bool { return strings.HasSuffix("."+name, "."+domain) }

// GroupPattern returns the domain of a resource such as *.example.com.
func (t *Target) GroupPattern() (domain string, ok bool) {
	return strings.CutPrefix(t.Resource, "*.")
}

// HasGroupPattern reports whether any target of the step, its guards included, stands for several resources.
func (s *Step) HasGroupPattern() bool {
	return slices.ContainsFunc(s.everyTarget(), func(t *Target) bool { return IsPattern(t.Resource) })
}

// Expand returns a copy of the step in which each target, wherever it stands, is replaced by those that expand returns.
func (s *Step) Expand(expand func(Target) []Target) Step {
	e := *s
	itself := func(t *Target) *Target { return t }
	e.Delete, e.Release, e.Mark = expandEach(s.Delete, itself, expand), expandEach(s.Release, itself, expand), expandEach(s.Mark, itself, expand)
	e.Unless = expandEach(s.Unless, func(g *Guard) *Target { return &g.Exists }, expand)
	e.Removes = expandEach(s.Removes, func(r *Removal) *Target { return &r.Objects }, expand)
	e.Spares, e.Remains = expandEach(s.Spares, itself, expand), expandEach(s.Remains, func(r *Remainder) *Target { return &r.Objects }, expand)
	e.Hints = nil
	for _, hint := range s.Hints {
		if hint.WaitsFor == nil {
			e.Hints = append(e.Hints, hint)
			continue
		}
		for _, t := range expand(*hint.WaitsFor) {
			hint.WaitsFor = &t
			e.Hints = append(e.Hints, hint)
		}
	}
	if s.Force != nil {
		e.Force = new(*s.Force)
		e.Force.First = expandEach(s.Force.First, func(d *Dependent) *Target { return &d.Target }, expand)
	}
	return e
}

func expandEach[T any](items []T, targetOf func(*T) *Target, expand func(Target) []Target) (expanded []T) {
	for _, item := range items {
		for _, t := range expand(*targetOf(&item)) {
			*targetOf(&item) = t
			expanded = append(expanded, item)
		}
	}
	return expanded
}
