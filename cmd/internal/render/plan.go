package render

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// What a plan does to an object, besides the verbs of steps.
const (
	verbForce   = "force"
	verbBypass  = "bypass"
	verbCascade = "cascade"
	verbKeep    = "keep"
)

// verbs are in the order in which a plan lists them.
var verbs = []string{verbForce, verbBypass, string(step.Release), string(step.Delete), verbCascade, string(step.Mark), verbKeep, result.StepCreate, result.StepRevert}

// action is what a plan would do to objects of one kind.
type action struct {
	verb, kind string
	on         step.Side
}

// effect is an action with its detail: the finalizers that it strips, the webhook that it bypasses, or why it keeps.
type effect struct {
	action
	detail string
}

// isPlanned reports whether a decision is only part of a plan. The plan of a retry also holds those of earlier runs.
func (v *view) isPlanned(d *result.Decision) bool {
	return v.isPlan() && slices.ContainsFunc(v.whole.Runs, func(run report.Run) bool {
		return run.ID == d.Run && (run.DryRun || run.Command == "plan")
	})
}

// stepsByName returns the steps of a member.
func stepsByName(c *result.Cluster) map[string]*step.Step {
	steps := make(map[string]*step.Step, len(c.Steps))
	for i := range c.Steps {
		steps[c.Steps[i].Name] = &c.Steps[i]
	}
	return steps
}

// verbOf returns what a step does. A step that is not on record deletes.
func verbOf(s *step.Step) step.Verb {
	if s == nil {
		return step.Delete
	}
	verb, _ := s.Action()
	return verb
}

// effectsOn yields all that a plan would do to each object. An object can be released first, and then deleted.
func (v *view) effectsOn(c *result.Cluster) iter.Seq2[*result.Ref, effect] {
	return func(yield func(*result.Ref, effect) bool) {
		type edit struct {
			uid  types.UID
			verb string
		}
		decided := map[edit]bool{}
		for i := range c.Decisions {
			d := &c.Decisions[i]
			if e := decisionEffect(d); e.verb != "" && v.isPlanned(d) {
				decided[edit{d.UID, e.verb}] = true
				if !yield(&d.Ref, e) {
					return
				}
			}
		}
		steps := stepsByName(c)
		for i := range c.Objects {
			o := &c.Objects[i]
			e := objectEffect(o, steps[o.Step])
			if e.verb != "" && !decided[edit{o.UID, e.verb}] && !yield(&o.Ref, e) {
				return
			}
		}
	}
}

func decisionEffect(d *result.Decision) effect {
	e := effect{action{kind: d.Kind, on: d.On}, strings.Join(d.Finalizers, ", ")}
	switch {
	case d.Action == result.ActionForced:
		e.verb = verbForce
	case d.Action == result.ActionReleased:
		e.verb = string(step.Release)
	case d.Action == result.ActionMarked:
		e.verb = string(step.Mark)
	case d.Bypass != nil:
		e.verb, e.detail = verbBypass, d.Bypass.Webhook
	}
	return e
}

func objectEffect(o *result.Object, s *step.Step) effect {
	e := effect{kind: o.Kind, on: o.On}
	switch o.Outcome {
	case result.ObjectPlanned:
		if s == nil && (o.Step == result.StepCreate || o.Step == result.StepRevert) {
			e.verb = o.Step
		} else if e.verb = string(verbOf(s)); e.verb == string(step.Release) {
			e.detail = strings.Join(s.Finalizers, ", ")
		}
	case result.ObjectCascade:
		e.verb = verbCascade
	case result.ObjectKept:
		e.verb, e.detail = verbKeep, string(o.Cause)
	}
	return e
}

// countEffects adds a member to the plan's totals, and returns its own. Applying the plan leaves an unfinished member
// alone, so that one counts for nothing.
func (v *view) countEffects(c *result.Cluster) map[action]int {
	if !c.Outcome.Finished() {
		return nil
	}
	actions, shown := map[action]int{}, v.shows(c)
	for ref, e := range v.effectsOn(c) {
		if shown {
			v.effects.add(e, c.Name, func() string { return join("/", ref.Namespace, ref.Name) })
		}
		if e.verb == verbCascade {
			e.action = action{verb: verbCascade} // The kinds of what goes along differ on nearly every member.
		}
		actions[e.action]++
	}
	return actions
}

// effectSection lists the plan's totals for some verbs, by kind.
func (v *view) effectSection(verbs ...string) section {
	var s section
	groups := v.effects.largestFirst()
	for _, verb := range verbs {
		for _, g := range groups {
			if g.key.verb == verb {
				s.add(effectEntry(g))
			}
		}
	}
	s.major = slices.Contains(verbs, string(step.Delete)) || slices.Contains(verbs, verbForce)
	return s
}

func effectEntry(g *group[effect]) entry {
	e := entry{label: g.key.verb, brief: number(g.count) + " " + g.key.kind}
	switch g.key.verb {
	case verbKeep:
		e.brief += between(" (", g.key.detail, ")")
	case verbBypass:
		e.detail = between("it would bypass the webhook ", g.key.detail, "")
	default:
		e.detail = between("it would strip ", g.key.detail, "")
	}
	where := " on " + g.where()
	if g.key.on == step.Hub {
		where = " on the hub, for " + g.where()
	}
	names := strings.Join(slices.Compact(slices.Sorted(slices.Values(g.examples))), ", ")
	if g.count > len(g.examples) {
		names += ", …"
	}
	e.text = e.brief + where + ": " + names
	return e
}

func compareActions(a, b action) int {
	return cmp.Or(slices.Index(verbs, a.verb)-slices.Index(verbs, b.verb), cmp.Compare(a.kind, b.kind), cmp.Compare(a.on, b.on))
}
