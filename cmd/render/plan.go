package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// effect is what a plan would do to objects of one kind.
type effect struct {
	label, kind string
	cause       result.Cause
	on          step.Side
}

// planSections says what would go, what would go with it, and what would stay. Only members that applying the
// plan takes up are counted.
func (v *view) planSections() []section {
	var effects tally[effect]
	for i := range v.shown.Clusters {
		c := &v.shown.Clusters[i]
		if !c.Outcome.Finished() {
			continue
		}
		verbs := make(map[string]step.Verb, len(c.Steps))
		for j := range c.Steps {
			verbs[c.Steps[j].Name], _ = c.Steps[j].Action()
		}
		for j := range c.Objects {
			o := &c.Objects[j]
			e := effect{kind: o.Kind, on: o.On}
			switch o.Outcome {
			case result.ObjectPlanned:
				e.label = string(cmp.Or(verbs[o.Step], step.Delete))
			case result.ObjectCascade:
				e.label = "cascade"
			case result.ObjectKept:
				e.label, e.cause = "keep", o.Cause
			default:
				continue
			}
			effects.add(e, c.Name, func() string { return join("/", o.Namespace, o.Name) })
		}
	}
	labels := []string{string(step.Delete), "cascade", string(step.Release), string(step.Mark), "keep"}
	sections := make([]section, len(labels))
	for _, g := range effects.largestFirst() {
		what := number(g.count) + " " + g.key.kind + between(" (", string(g.key.cause), ")")
		where := " on " + g.where()
		if g.key.on == step.Hub {
			where = " on the hub, for " + g.where()
		}
		names := strings.Join(slices.Compact(slices.Sorted(slices.Values(g.examples))), ", ")
		if g.count > len(g.examples) {
			names += ", …"
		}
		at := slices.Index(labels, g.key.label)
		sections[at] = append(sections[at], entry{label: g.key.label, text: what + where + ": " + names, brief: what})
	}
	return sections
}

// forceSection says what force would strip, and what that would leave behind.
func (v *view) forceSection() section {
	type strip struct{ kind, finalizers string }
	var strips tally[strip]
	for i := range v.shown.Clusters {
		c := &v.shown.Clusters[i]
		for _, d := range forceable(c) {
			strips.add(strip{d.Kind, strings.Join(d.Finalizers, ", ")}, c.Name, func() string { return pairs(d.LeftBehind) })
		}
	}
	var s section
	for _, g := range strips.largestFirst() {
		what := number(g.count) + " " + g.key.kind
		leaves := "it would leave "
		if g.count > 1 {
			leaves = "the first would leave "
		}
		s = append(s, entry{
			label:  "force",
			text:   fmt.Sprintf("--force would free %s on %s%s", what, g.where(), between(" by stripping ", g.key.finalizers, "")),
			detail: between(leaves, g.examples[0], ""),
			brief:  "--force would free " + what,
		})
	}
	if v.isPlan() && v.whole.LastRun().Force {
		s = append(s, v.forceRules()...)
	}
	return s
}

// forceRules says what a forced run may do to objects that turn out not to go.
func (v *view) forceRules() section {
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
	var s section
	for _, g := range rules.largestFirst() {
		s = append(s, entry{label: "force", text: g.key, brief: g.key})
	}
	return s
}

// leftSection says what lives on, or will, whether or not anything more is forced.
func (v *view) leftSection() section {
	type left struct{ status, kind string }
	var orphans tally[left]
	for o := range v.orphans() {
		if o.Status != statusUnknown && o.Status != statusIfForced {
			orphans.add(left{o.Status, o.Kind}, o.Member, func() string { return cmp.Or(pairs(o.LeftBehind), o.Reason) })
		}
	}
	var s section
	for _, g := range orphans.largestFirst() {
		what := number(g.count) + " " + g.key.kind
		e := entry{label: "left", text: what + " of " + g.where() + " will remain", brief: what, detail: g.examples[0]}
		switch g.key.status {
		case statusForced:
			e.text = "what " + what + " of " + g.where() + " stood for may live on"
		case statusWouldRemain:
			e.label, e.text = "leave", what+" of "+g.where()+" would remain"
		}
		if g.count > 1 {
			e.detail = between("the first: ", e.detail, "")
		}
		s = append(s, e)
	}
	return s
}
