package render

import (
	"cmp"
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
	sections[0].major = true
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
		sections[at].add(entry{label: g.key.label, text: what + where + ": " + names, brief: what})
	}
	return sections
}
