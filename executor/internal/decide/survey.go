package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// maxSample bounds the targets of a later step that are remembered in order to prefetch its reads.
const maxSample = 64

// Survey is the first look at every step. It comes before any write, so that a run does not find out half-way that it has
// too many targets, or too few permissions.
type Survey struct {
	// Absent lists the targeted resources that the member does not serve.
	Absent []string

	// count is how many objects would be deleted or changed. What goes along is counted only if there is a limit.
	count int
	// access is what the writes need, until it has been checked.
	access []AccessNeed
	// seen has the targets of each step that it has not taken up yet. They have not come back, but were there all along.
	seen map[*Step]uids
	// expected has the steps that had work, and have not had their turn.
	expected map[*Step]*expectation
	// crds are the CRDs that a step deletes, and apiServices maps the APIServices to the index of their step.
	crds        uids
	apiServices map[string]int
}

// expectation is what a step is likely to need when its turn comes.
type expectation struct {
	// sample has a target for each resource and namespace.
	sample []target
	scope  snapshot.Scope
	// slow says that its targets will take a while to go.
	slow bool
}

func (s *Survey) expects(at *Step) bool      { return s != nil && s.expected[at] != nil }
func (s *Survey) deletes(crd types.UID) bool { return s != nil && s.crds.Has(crd) }

func (s *Survey) apiServiceStep(name string) (index int, deleted bool) {
	if s != nil {
		index, deleted = s.apiServices[name]
	}
	return index, deleted
}

// surveyor looks at steps before their turn.
type surveyor struct {
	keeper
	// prefetch notes the reads that the next decision is likely to need.
	prefetch *snapshot.View
}

func (sv surveyor) survey(steps []*Step) []Action {
	for _, s := range steps {
		sv.hasLists(s)
	}
	if !sv.view.Complete() {
		sv.searchEarly(steps)
		return nil
	}
	survey := &Survey{seen: map[*Step]uids{}, expected: map[*Step]*expectation{}, crds: uids{}, apiServices: map[string]int{}}
	counted := uids{}
	for _, s := range steps {
		open := sv.surveyStep(survey, s, counted)
		for i := 0; sv.Force && len(open) > 0 && i < len(s.first); i++ {
			sv.surveyStep(survey, s.first[i], counted)
		}
	}
	survey.count = counted.Len()
	if i := slices.IndexFunc(steps, survey.expects); i >= 0 && !sv.view.Complete() {
		sv.prefetchFor(steps[i], survey)
		sv.found.likely = survey.Targets()
	}
	if sv.found.err == nil {
		sv.found.observe(survey)
	}
	return nil
}

// surveyStep returns the targets that only a guard or a cascade could still hold.
func (sv surveyor) surveyStep(survey *Survey, s *Step, counted uids) []target {
	for _, sel := range s.selectors {
		q := sv.queries(s, sel)[0]
		if name := q.Resource.String(); sv.view.List(s.Source, q).Absent && !slices.Contains(survey.Absent, name) {
			survey.Absent = append(survey.Absent, name)
		}
	}
	survey.seen[s] = uids{}
	open := where(sv.selectTargets(s), func(t target) bool {
		survey.seen[s].Insert(t.UID)
		return sv.protection(s, t) == nil
	})
	for _, t := range open {
		counted.Insert(t.UID)
		survey.expect(s, t)
		if s.Verb == step.Delete && !t.Terminating() {
			survey.need(s, "delete", t)
		}
		if s.Verb != step.Delete || sv.Force && len(s.Forceable(t.Object.Object)) > 0 {
			survey.need(s, "patch", t)
		}
	}
	if sv.MaxObjects > 0 && s.Verb == step.Delete && counted.Len() <= sv.MaxObjects {
		for _, i := range sv.checkCascades(s, open, false).impacts {
			for _, along := range i.Along {
				counted.Insert(along.UID)
			}
		}
	}
	return open
}

func (s *Survey) need(at *Step, verb string, t target) {
	i := slices.IndexFunc(s.access, func(n AccessNeed) bool {
		return n.Step == at && n.Verb == verb && n.Objects[0].Resource.Is(*t.Resource)
	})
	if i < 0 {
		i, s.access = len(s.access), append(s.access, AccessNeed{Step: at, Verb: verb})
	}
	s.access[i].Objects = append(s.access[i].Objects, t.Object)
}

func (s *Survey) expect(at *Step, t target) {
	if s.expected[at] == nil {
		s.expected[at] = &expectation{}
	}
	e := s.expected[at]
	similar := func(other target) bool { return other.Namespace == t.Namespace && other.Resource.Is(*t.Resource) }
	if len(e.sample) < maxSample && !slices.ContainsFunc(e.sample, similar) {
		t.Object = t.WithList(&kube.List{Query: t.List.Query}) // and not its items, which would stay in memory
		e.sample = append(e.sample, t)
	}
	if at.Verb != step.Delete {
		return
	}
	e.slow = e.slow || takesAWhile(t.Object.Object)
	switch {
	case t.Resource.Is(kube.Namespaces): // it gets a search of its own
		return
	case t.Resource.Is(kube.CRDs):
		s.crds.Insert(t.UID)
	case t.Resource.Is(impact.APIServices):
		s.apiServices[t.Name] = at.Index
	}
	e.scope.Add(impact.ScopeOf(t.Object.Object))
}

// check returns what the survey has found to stop the member before its first write.
func (sv surveyor) check() *result.Stop {
	if stop := sv.checkMaxObjects(sv.state.Survey.count); stop != nil {
		return stop
	}
	for _, need := range sv.state.denied {
		for _, o := range need.Objects {
			sv.found.leave(need.Step, target{Object: o}, blockedf(result.CauseForbidden, "no permission to %s; grant it, and retry", need.Request(o)))
		}
	}
	return stopFor(sv.found.objects)
}

// Request names the write to one of the objects, as "delete secrets in namespace a".
func (n AccessNeed) Request(o snapshot.Object) string {
	return (&kube.Error{Verb: n.Verb, Resource: o.Resource, Namespace: o.Namespace}).Request()
}
