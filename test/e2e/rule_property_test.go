package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// ruleWorld is a namespace of random objects, and random steps over them.
type ruleWorld struct {
	*rand.Rand
	namespace string
	// objects are those that steps select. Some of them own Secrets, which no step does.
	objects []*sandbox.Object
	steps   []step.Step
}

// ruleSpellings has the ways to name the resource of each kind. The first is the plural.
var ruleSpellings = map[string][]string{
	"Widget":    {"widgets", ruleWidgets, "Widget", "widget.v1.example.com", "WIDGETS.example.com"},
	"ConfigMap": {"configmaps", "cm", "ConfigMap", "configmap.v1"},
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// newRuleWorld gives some of the objects the finalizer.
func newRuleWorld(s ruleScene, seed int, finalizer string) *ruleWorld {
	w := &ruleWorld{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), namespace: fmt.Sprint("world-", seed)}
	metadata := func() string {
		return pick(w.Rand, "", "", "finalizers: ["+finalizer+"], ") + pick(w.Rand, "", "", "", "", "", "", "annotations: {fleetsweep.io/keep: 'true'}, ")
	}
	for i := range 4 + w.IntN(4) {
		labels := "labels: {team: " + pick(w.Rand, "a", "b") + "}"
		w.objects = append(w.objects, s.add(pick(w.Rand, "Widget", "ConfigMap"), fmt.Sprintf("%s/o%d", w.namespace, i), metadata()+labels))
	}
	for i := range w.IntN(4) {
		owners := slices.Compact([]*sandbox.Object{pick(w.Rand, w.objects...), pick(w.Rand, w.objects...)}[:1+w.IntN(2)])
		s.add("Secret", fmt.Sprintf("%s/s%d", w.namespace, i), metadata()+ruleOwnedBy(owners...))
	}
	for i := range 2 + w.IntN(3) {
		next := step.Step{Name: fmt.Sprint("step-", i), Settle: step.NewDuration(0)}
		switch targets := []step.Target{w.target(), w.target()}[:1+w.IntN(2)]; w.IntN(5) {
		case 0:
			next.Mark, next.Labels = targets, map[string]string{"marked": "yes"}
		case 1:
			next.Release, next.Finalizers = targets, []string{finalizer}
		default:
			next.Delete, next.Force = targets, &step.Force{Finalizers: []string{finalizer}}
		}
		if w.IntN(3) == 0 {
			next.Unless = []step.Guard{w.guard()}
		}
		w.steps = append(w.steps, next)
	}
	return w
}

func (w *ruleWorld) target() step.Target {
	return step.Target{
		Resource: pick(w.Rand, ruleSpellings[pick(w.Rand, "Widget", "ConfigMap")]...), Namespaces: []string{w.namespace}, Names: []string{"o*"},
		Selector: pick(w.Rand, "", "", "team=a", "team=b", "marked"),
	}
}

func (w *ruleWorld) guard() step.Guard {
	return step.Guard{
		Exists: w.target(), Then: pick(w.Rand, step.Keep, step.Skip, step.Skip, step.Block),
		Match: pick(w.Rand, "", "other.metadata.labels.team == object.metadata.labels.team", "other.metadata.name < object.metadata.name"),
	}
}

// plannedWrites returns the writes that a plan announces, as the audit log words them.
func plannedWrites(c result.Cluster) sets.Set[string] {
	writes := sets.New[string]()
	add := func(verb string, ref result.Ref) {
		writes.Insert(fmt.Sprintf("%s %ss %s/%s", verb, strings.ToLower(ref.Kind), ref.Namespace, ref.Name))
	}
	for _, o := range c.Objects {
		if o.Outcome == result.ObjectPlanned && slices.ContainsFunc(c.Steps, func(s step.Step) bool { return s.Name == o.Step && s.Delete != nil }) {
			add("delete", o.Ref)
		}
	}
	for _, d := range c.Decisions {
		if d.Action != result.ActionWithheld {
			add("patch", d.Ref)
		}
	}
	return writes
}

func TestPropertyARunsWritesAreExactlyItsPlansActions(t *testing.T) {
	t.Parallel()
	for first, force := range map[int]bool{0: false, 1000: true} {
		t.Run(fmt.Sprint("force=", force), func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			flags := []string{"--force", "--wait", "0s"}
			if !force { // a plan without force takes the operator to do its job
				flags = nil
				for _, resource := range []string{ruleWidgets, "configmaps", "secrets"} {
					s.member.Operate(sandbox.Operator{Resource: resource, Finalizer: "example.com/cleanup"})
				}
			}
			var total int
			for seed := first; seed < first+ruleSeeds(t, 12); seed++ {
				w := newRuleWorld(s, seed, "example.com/cleanup")
				steps, err := yaml.Marshal(w.steps)
				require.NoError(t, err)
				policy, mark := "\n"+string(steps), s.member.Mark()

				plan := s.plan(policy, flags...).member()
				run := s.sweep(policy, flags...).member()
				written := sets.New(s.member.AuditSince(mark).Writes().Strings()...)
				require.Equal(t, sets.List(plannedWrites(plan)), sets.List(written), "seed %d:\n%s\nplan: %s\nrun: %s", seed, steps, plan.Message, run.Message)
				require.Equal(t, plan.Outcome == result.Blocked, run.Outcome == result.Blocked, "seed %d: %s; %s", seed, plan.Message, run.Message)
				require.NotContains(t, []result.Outcome{result.Stuck, result.Failed}, run.Outcome, "seed %d: %s", seed, run.Message)
				total += written.Len()
			}
			assert.Greater(t, total, 10, "the worlds have work in them")
		})
	}
}

// ruleSeeds returns how many seeds a property is tried with: $PROPERTY_SEEDS, or else the usual number.
func ruleSeeds(t *testing.T, usual int) int {
	t.Helper()
	count, err := strconv.Atoi(cmp.Or(os.Getenv("PROPERTY_SEEDS"), strconv.Itoa(usual)))
	require.NoError(t, err)
	return count
}

// protect adds one protection to a world or to the selection, and returns its name.
func (w *ruleWorld) protect(s ruleScene, selection *inventory.Selection) string {
	o, at := pick(w.Rand, w.objects...), &w.steps[w.IntN(len(w.steps))]
	_, targets := at.Action()
	mark := func(resource, key string, marks ...string) {
		s.member.Patch(resource, key, fmt.Sprintf(`{"metadata": {%q: {%s}}}`, pick(w.Rand, "labels", "annotations"), pick(w.Rand, marks...)))
	}
	ours := []string{`"fleetsweep.io/keep": "true"`, `"fleetsweep.io/Keep": ""`, `"fleetsweep.io/keep": "2999-01-01"`}

	switch kind := pick(w.Rand, "mark", "mark", "namespace", "name", "exception", "listed", "listed", "guard", "guard", "exclusion"); kind {
	case "mark":
		mark(ruleSpellings[o.GetKind()][0], sandbox.Key(o), append(ours, `"helm.sh/resource-policy": "Keep"`, `"kustomize.toolkit.fluxcd.io/ssa": "ignore"`)...)
		return kind
	case "namespace":
		mark("namespaces", w.namespace, ours...)
		return kind
	case "name":
		target := &targets[w.IntN(len(targets))]
		target.ExceptNames = append(target.ExceptNames, o.GetName())
		return kind
	case "exception":
		targets[w.IntN(len(targets))].ExceptNamespaces = []string{pick(w.Rand, w.namespace, "world-*")}
		return kind
	case "listed":
		listed := step.Target{Resource: pick(w.Rand, ruleSpellings[o.GetKind()]...), Objects: []step.ObjectRef{{Namespace: w.namespace, Name: o.GetName(), Keep: "it is needed"}}}
		w.steps = slices.Insert(w.steps, w.IntN(len(w.steps)+1), step.Step{Name: fmt.Sprint("keep-", len(w.steps)), Delete: []step.Target{listed}})
		return kind
	case "guard":
		at.Unless = slices.Insert(at.Unless, w.IntN(len(at.Unless)+1), w.guard())
		return kind
	default:
		selection.Exclude = append(selection.Exclude, "second")
		return kind
	}
}

func TestPropertyAProtectionNeverMakesAPlanDeleteMore(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	links := s.member.Endpoints(2, 0)
	members := inventory.FromConfigs(map[string]*rest.Config{"first": links[0].RESTConfig(), "second": links[1].RESTConfig()})
	// deleted returns what a plan would remove, and whether it got through all of its steps.
	deleted := func(w *ruleWorld, selection inventory.Selection) (_ sets.Set[string], whole bool) {
		policy, err := policies.FromSteps("random", w.steps)
		require.NoError(t, err)
		engine := fleet.Engine{Inventory: members, Policy: policy, Options: fleet.Options{ReportPath: filepath.Join(t.TempDir(), "plan.json")}}
		plan, err := engine.Plan(t.Context(), selection, report.PinObjects)
		require.NoError(t, err)
		removed := sets.New[string]()
		for _, c := range plan.Clusters {
			require.NotEqual(t, result.Failed, c.Outcome, c.Message)
			for _, o := range c.Objects {
				deletes := slices.ContainsFunc(c.Steps, func(s step.Step) bool { return s.Name == o.Step && s.Delete != nil })
				if c.Outcome == result.Planned && deletes && (o.Outcome == result.ObjectPlanned || o.Outcome == result.ObjectCascade) {
					removed.Insert(c.Name + " " + o.String())
				}
			}
		}
		return removed, plan.Summary[result.Blocked] == 0
	}

	var spared int
	for seed := 2000; seed < 2000+ruleSeeds(t, 15); seed++ {
		w, selection := newRuleWorld(s, seed, "example.com/cleanup"), inventory.Selection{All: true}
		// A guard that looks for a label which a step sets is lifted by sparing that step's targets.
		for i := range w.steps {
			w.steps[i].Unless = slices.DeleteFunc(w.steps[i].Unless, func(g step.Guard) bool { return g.Exists.Selector == "marked" })
		}
		// A blocked plan approves nothing, and keeping what blocks it is one way to go on. So the bound is the last whole plan.
		bound, bounded := deleted(w, selection)
		for range 3 {
			added := w.protect(s, &selection)
			now, whole := deleted(w, selection)
			if bounded {
				require.Empty(t, sets.List(now.Difference(bound)), "seed %d, after adding: %s", seed, added)
				spared += bound.Len() - now.Len()
			}
			if whole {
				bound, bounded = now, true
			}
		}
	}
	assert.Positive(t, spared, "the protections protect something")
}
