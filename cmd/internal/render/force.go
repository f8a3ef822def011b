package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// forceSection says what force would strip, and what that would leave behind.
func (v *view) forceSection() section {
	var strips tally[string]
	for i := range v.shown.Clusters {
		c := &v.shown.Clusters[i]
		for _, d := range forceable(c) {
			strips.add(strings.Join(d.Finalizers, ", "), c.Name, func() string { return pairs(d.LeftBehind) }).addKind(d.Kind)
		}
	}
	s := section{major: v.isPlan()}
	for _, g := range strips.largestFirst() {
		e := entry{label: "force", brief: "could free " + g.what()}
		e.text = e.brief + " on " + g.where()
		if g.key != "" {
			e.text, e.detail = e.text+between(", leaving ", g.first(), ""), "it would strip "+g.key
		}
		s.add(e)
	}
	if v.isPlan() && v.whole.LastRun().Force {
		s.entries = append(s.entries, v.forceRules()...)
	}
	return s
}

// forceRules says what a forced run may do to objects that turn out not to go.
func (v *view) forceRules() []entry {
	var rules tally[string]
	for i := range v.shown.Clusters {
		c := &v.shown.Clusters[i]
		acts := map[string]bool{}
		for j := range c.Objects {
			if c.Objects[j].Outcome == result.ObjectPlanned {
				acts[c.Objects[j].Step] = true
			}
		}
		for j := range c.Steps {
			s := &c.Steps[j]
			if s.Force == nil || !acts[s.Name] {
				continue
			}
			wait := step.NewDuration(v.whole.LastRun().Wait.Or(s.Wait.Or(step.DefaultWait)))
			var first string
			if len(s.Force.First) > 0 {
				first = "deletes and frees their dependents"
			}
			rules.add(fmt.Sprintf("for objects still there after %s, --force %s", wait, join("; ", first,
				between("strips ", strings.Join(s.Force.Finalizers, ", "), ""),
				between("bypasses dead webhooks named ", strings.Join(s.Force.Webhooks, ", "), ""))), c.Name, nil)
		}
	}
	var entries []entry
	for _, g := range rules.largestFirst() {
		entries = append(entries, entry{label: "force", text: g.key, brief: g.key})
	}
	return entries
}

// leftSection says what lives on, or will, whether or not anything more is forced.
func (v *view) leftSection() section {
	var orphans tally[string]
	for o := range v.orphans() {
		if o.Status != statusUnknown && o.Status != statusIfForced {
			orphans.add(o.Status, o.Member, func() string { return cmp.Or(pairs(o.LeftBehind), o.Reason) }).addKind(o.Kind)
		}
	}
	var s section
	for _, g := range orphans.largestFirst() {
		e := entry{label: "left", text: g.what() + " of " + g.where(), detail: g.first(), brief: g.what()}
		switch g.key {
		case statusForced:
			e.text += " may live on outside"
		case statusWouldRemain:
			e.label = "leave"
		}
		s.add(e)
	}
	return s
}
