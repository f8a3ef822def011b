package decide

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// edit releases or marks the targets. A release that would be force waits first, and then escalates.
func (d *decider) edit(s *Step, targets []target) []Action {
	p := d.split(s, targets, func(t target) bool { return !s.releaseIsForce(t.Object.Object) })
	due, newRound := d.dropRecreated(s, p.due)
	// Releasing a terminating object completes its deletion.
	c := d.checkCascades(s, where(due, func(t target) bool { return s.Verb == step.Release && t.Terminating() }), true)
	due = c.cleared(due)

	var actions []Action
	if taken := slices.Concat(due, d.untracked(s, slices.Concat(p.waiting, p.overdue))); len(taken) > 0 {
		track := d.track(s, taken, c.impacts)
		track.newRound = newRound && len(due) > 0
		actions = append(actions, track)
	}
	switch {
	case len(due) > 0:
		return append(actions, d.patch(s, due))
	case len(p.waiting) > 0:
		return append(actions, Wait{Step: s, Objects: objectsOf(p.waiting), Until: p.until, Enough: func(o *kube.Object) bool { return s.isDone(o) }})
	case len(actions) > 0:
		return actions
	default:
		return d.escalate(s, p.overdue)
	}
}

func (d *decider) patch(s *Step, due []target) Patch {
	d.recheck()
	patch := Patch{Step: s}
	for _, t := range due {
		edit := Edit{Write: d.write(s, t)}
		if s.Verb == step.Mark {
			edit.Labels, edit.Annotations, edit.Enable = s.Labels, s.Annotations, s.Enable
			edit.Decision = d.decision(s, t, result.ActionMarked, nil, describeMarks(s))
		} else {
			edit.Decision = d.decision(s, t, result.ActionReleased, s.releasable(t.Object.Object), "the step releases these finalizers")
		}
		patch.Edits = append(patch.Edits, edit)
	}
	return patch
}

func describeMarks(s *Step) string {
	var parts []string
	if len(s.Labels) > 0 {
		parts = append(parts, "the labels "+labels.Set(s.Labels).String())
	}
	if len(s.Annotations) > 0 {
		parts = append(parts, "the annotations "+labels.Set(s.Annotations).String())
	}
	for _, name := range s.Enable {
		parts = append(parts, "spec."+name+" to true")
	}
	return "the step sets " + strings.Join(parts, ", and ")
}
