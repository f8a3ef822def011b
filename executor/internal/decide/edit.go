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
func (rm remover) edit(s *Step, targets []target) []Action {
	p := rm.split(s, targets, func(t target) bool { return !s.releaseIsForce(t.Object.Object) })
	due, newRound := rm.tracker.dropRecreated(s, p.due)
	// Releasing a terminating object completes its deletion.
	c := rm.checkCascades(s, where(due, func(t target) bool { return s.Verb == step.Release && t.Terminating() }), true)
	due = c.cleared(due)

	var actions []Action
	if taken := slices.Concat(due, rm.tracker.untracked(s, slices.Concat(p.waiting, p.overdue))); len(taken) > 0 {
		track := rm.tracker.track(s, taken, c.impacts)
		track.newRound = newRound && len(due) > 0
		actions = append(actions, track)
	}
	switch {
	case len(due) > 0:
		return append(actions, rm.patch(s, due))
	case len(p.waiting) > 0:
		return append(actions, Wait{Step: s, Objects: objectsOf(p.waiting), Until: p.until, Enough: func(o *kube.Object) bool { return s.isDone(o) }})
	case len(actions) > 0:
		return actions
	default:
		return rm.escalate(s, p.overdue)
	}
}

func (rm remover) patch(s *Step, due []target) Patch {
	rm.recheck()
	patch := Patch{Step: s}
	for _, t := range due {
		edit := Edit{Write: rm.tracker.write(s, t)}
		if s.Verb == step.Mark {
			edit.Labels, edit.Annotations, edit.Enable = s.Labels, s.Annotations, s.Enable
			edit.Decision = rm.decision(s, t, result.ActionMarked, nil, describeMarks(s))
		} else {
			edit.Decision = rm.decision(s, t, result.ActionReleased, s.releasable(t.Object.Object), "the step releases these finalizers")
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
