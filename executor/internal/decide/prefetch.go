package decide

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/match"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// The code in this file only saves round trips. No decision depends on it.

// readAhead asks for the lists of the steps up to the next one that is expected to have work, and prefetches what that
// work needs. If there is none, the last check is due, which needs the dependents too.
func (sv surveyor) readAhead(steps []*Step) {
	for _, s := range steps {
		sv.hasLists(s)
		if sv.state.Survey.expects(s) {
			// A step whose wait has just run out is likely to stop the member.
			if !slices.ContainsFunc(sv.Steps, func(earlier *Step) bool { return earlier.Index < s.Index && sv.state.steps[earlier].awaitsAny() }) {
				sv.prefetchFor(s, sv.state.Survey)
			}
			return
		}
	}
	var dependents []*dependent
	for uid, dep := range sv.state.dependents {
		if sv.state.left.Has(uid) && !sv.state.steps[dep.step].awaitsAny() {
			dependents = append(dependents, dep)
		}
	}
	for _, list := range dependentLists(dependents) {
		sv.prefetch.List(list.source, list.query)
	}
}

// searchEarly starts the search with the first lists, where the first step to delete names its objects.
func (sv surveyor) searchEarly(steps []*Step) {
	var scope snapshot.Scope
	for _, s := range steps {
		for i := 0; sv.ExpectWork && s.Side() == step.Member && i < len(s.Delete); i++ {
			t := &s.Delete[i]
			for _, ref := range t.Objects {
				o := &kube.Object{Resource: new(match.ResourceOf(t)), Namespace: ref.Namespace}
				// A search of the whole cluster costs much more, so it waits until it is sure to be needed.
				if needed := impact.ScopeOf(o); !needed.Cluster {
					scope.Add(needed)
				} else if scope.Namespaces == nil {
					return
				}
			}
		}
	}
	if scope.Namespaces != nil {
		_, _ = sv.prefetch.Search(snapshot.Source{Side: step.Member}, scope)
	}
}

// prefetchFor decides on a sample of a step's targets, and keeps only the reads that this misses.
func (sv surveyor) prefetchFor(s *Step, survey *Survey) {
	state := *sv.state
	state.Survey = survey
	trial := keeper{new(*sv.scene)}
	trial.view, trial.state, trial.found = sv.prefetch, &state, newFindings()

	sample := survey.expected[s].sample
	open, _ := trial.filter(s, sample)
	if len(open) == 0 {
		return
	}
	trial.recheck()
	if s.Verb == step.Delete {
		trial.checkCascades(s, open, false)
		tracker(trial).appendIrreversible(nil, objectsOf(open))
		for _, t := range open {
			tracker(trial).orphaned(s, t)
		}
		sv.prefetch.Widen(s.Source, survey.expected[s].scope)
	}
}

// laterScope returns what the search for a step should cover so that it serves the later ones too. A search of the whole
// cluster costs much more, so it is made early only for steps that will follow at once.
func (sc *scene) laterScope(s *Step, targets []target) (scope snapshot.Scope) {
	slow := slices.ContainsFunc(targets, func(t target) bool { return takesAWhile(t.Object.Object) })
	for _, later := range sc.after(s.Index) {
		if later.Source != s.Source || !sc.state.Survey.expects(later) {
			continue
		}
		e := sc.state.Survey.expected[later]
		scope.Add(snapshot.Scope{Cluster: e.scope.Cluster && !slow, Namespaces: e.scope.Namespaces})
		slow = slow || e.slow
	}
	return scope
}
