package decide

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// The code in this file only saves round trips. No decision depends on it.

// readAhead asks for the lists of the steps up to the next one that is expected to have work, and prefetches what that
// work needs. If there is none, the last check is due, which needs the dependents too.
func (d *decider) readAhead(steps []*Step) {
	for _, s := range steps {
		d.hasLists(s)
		if d.state.Survey.expects(s) {
			// A step whose wait has just run out is likely to stop the member.
			if !slices.ContainsFunc(d.Steps, func(earlier *Step) bool { return earlier.Index < s.Index && d.state.steps[earlier].awaitsAny() }) {
				d.prefetchFor(s, d.state.Survey)
			}
			return
		}
	}
	var dependents []*dependent
	for uid, dep := range d.state.dependents {
		if d.state.left.Has(uid) && !d.state.steps[dep.step].awaitsAny() {
			dependents = append(dependents, dep)
		}
	}
	for _, list := range dependentLists(dependents) {
		d.prefetch.List(list.source, list.query)
	}
}

// prefetchFor decides on a sample of a step's targets, and keeps only the reads that this misses.
func (d *decider) prefetchFor(s *Step, survey *Survey) {
	state := *d.state
	state.Survey = survey
	trial := *d
	trial.view, trial.state, trial.found = d.prefetch, &state, newFindings()

	sample := survey.expected[s].sample
	open, _ := trial.filter(s, sample)
	if len(open) == 0 {
		return
	}
	trial.recheck()
	if s.Verb == step.Delete {
		trial.checkCascades(s, open, false)
		trial.irreversible(objectsOf(open))
		d.prefetch.Widen(s.Source, survey.expected[s].scope)
	}
}

// laterScope returns what the search for a step should cover so that it serves the later ones too. A search of the whole
// cluster costs much more, so it is made early only for steps that will follow at once.
func (d *decider) laterScope(s *Step, targets []target) (scope snapshot.Scope) {
	slow := slices.ContainsFunc(targets, func(t target) bool { return takesAWhile(t.Object.Object) })
	for _, later := range d.after(s.Index) {
		if later.Source != s.Source || !d.state.Survey.expects(later) {
			continue
		}
		e := d.state.Survey.expected[later]
		scope.Add(snapshot.Scope{Cluster: e.scope.Cluster && !slow, Namespaces: e.scope.Namespaces})
		slow = slow || e.slow
	}
	return scope
}
