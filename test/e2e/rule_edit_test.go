package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// rancher/rancher-cleanup#88
func TestReleaseTakesOneFinalizerOffAndDeletesNothing(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	const both = "finalizers: [dead.example.com/cleanup, dead.example.com/cleanup-2, live.example.com/cleanup]"
	s.add("Namespace", "shop", both)
	s.add("ClusterRole", "shop", both)
	const steps = `
- name: release
  release: [{resource: namespaces, all: true}, {resource: clusterroles, all: true}]
  finalizers: [dead.example.com/cleanup]`

	run := s.sweep(steps).ends(result.Changed)
	s.sweep(steps).ends(result.Clean)

	assert.ElementsMatch(t, []string{"patch namespaces shop", "patch clusterroles shop"}, s.writes())
	for _, resource := range []string{"namespaces", "clusterroles"} {
		assert.True(t, s.member.Alive(resource, "shop"))
		assert.Equal(t, []string{"dead.example.com/cleanup-2", "live.example.com/cleanup"}, s.member.Get(resource, "shop").GetFinalizers())
	}
	assert.Len(t, run.decisions(result.ActionReleased), 2)
}

func TestReleaseThatALiveControllerUndoesIsStuck(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld)
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			x.ForwardThen(func(int) { s.add("Widget", "default/a", ruleHeld) })
		}
	})

	s.sweep(`
- name: release
  release: [{resource: widgets.example.com, all: true}]
  finalizers: [example.com/cleanup]`, "--timeout", "30s").ends(result.Stuck).because(result.CauseRecreated)

	assert.Len(t, s.writes(), 3)
}

func TestMarkSetsItsLabelsAndAnnotationsAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "labels: {team: web, state: live}, annotations: {note: theirs}, "+ruleHeld, "spec: {size: 3}")
	s.add("Widget", "default/b", "labels: {team: db}")
	const steps = `
- name: mark
  mark: [{resource: widgets.example.com, selector: team=web}]
  labels: {state: retired}
  annotations: {example.com/why: no longer used}`

	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectMarked}, s.sweep(steps).ends(result.Changed).fates())
	s.sweep(steps).ends(result.Clean)

	assert.Equal(t, []string{"patch widgets default/a"}, s.writes())
	widget := s.member.Get(ruleWidgets, "a")
	assert.Equal(t, map[string]string{"team": "web", "state": "retired"}, widget.GetLabels())
	assert.Equal(t, map[string]string{"note": "theirs", "example.com/why": "no longer used"}, widget.GetAnnotations())
	assert.Equal(t, []string{"example.com/cleanup"}, widget.GetFinalizers())
	assert.EqualValues(t, 1, widget.GetGeneration())
}
