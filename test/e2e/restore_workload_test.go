package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestRestoreRevertsWhatAMarkEnabled(t *testing.T) {
	t.Parallel()
	s := newRestoreScene(t)
	for name, spec := range map[string]string{
		"unset": "{size: 1}", "inactive": "{suspend: false}", "already": "{suspend: true}", "edited": "{size: 1}", "deleted": "{size: 1}",
	} {
		s.add("Widget", "default/"+name, "", "spec: "+spec)
	}
	s.add("Job", "default/migrate", "", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}")
	run := s.sweep(`
- {name: pause, settle: 0s, enable: [suspend], labels: {paused: "true"}, mark: [{resource: widgets.example.com, all: true}, {resource: jobs, all: true}]}
- {name: remove, settle: 0s, delete: [{resource: widgets.example.com, names: [deleted]}, {resource: jobs, all: true}]}`).ends(result.Deleted)
	s.member.Patch(ruleWidgets, "default/edited", `{"spec":{"suspend":false}}`)

	s.restore(run).ends(result.Restored)
	for name, spec := range map[string]string{
		"unset": "map[size:1]", "inactive": "map[suspend:false]", "already": "map[suspend:true]", "edited": "map[size:1 suspend:false]", "deleted": "map[size:1]",
	} {
		assert.Equal(t, spec, fmt.Sprint(s.member.Get(ruleWidgets, "default/"+name).Object["spec"]), name)
	}
	assert.True(t, s.member.Gone("jobs", "default/migrate"), "it would run again")
	s.restore(run).ends(result.Clean)
}

func TestRestoreBringsBackARolloutHistory(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	m := s.member
	awaitHistory := func(want ...string) {
		t.Helper()
		sandbox.Eventually(t, fmt.Sprint("the revisions and their replicas are ", want), func() bool {
			var got []string
			for _, set := range m.List("replicasets") {
				replicas, _, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
				if metav1.IsControlledBy(&set, m.Get("deployments", "default/web")) {
					got = append(got, fmt.Sprint(set.GetAnnotations()["deployment.kubernetes.io/revision"], ":", replicas))
				}
			}
			return slices.Equal(slices.Sorted(slices.Values(got)), want)
		})
	}
	m.Create(sandbox.With(sandbox.Deployment("default", "web"), "Recreate", "spec", "strategy", "type"))
	awaitHistory("1:1")
	m.Patch("deployments", "default/web", `{"spec":{"template":{"metadata":{"labels":{"version":"2"}}}}}`)
	awaitHistory("1:0", "2:1")
	set := sandbox.Deployment("default", "db")
	set.SetKind("StatefulSet")
	set = m.Create(set)[0]
	for revision := range 2 {
		m.Applyf(`{apiVersion: apps/v1, kind: ControllerRevision, revision: %d, data: {spec: {}}, metadata: {name: db-%[1]d,
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: %q, controller: true}]}}`, revision+1, set.GetUID())
	}
	const steps = "\n- {name: apps, settle: 0s, delete: [{resource: deployments, all: true}, {resource: statefulsets, all: true}]}"
	run := s.sweep(steps).ends(result.Deleted)

	s.restore(run, "--resource", "deployments,statefulsets").ends(result.Restored)
	awaitHistory("1:0", "2:1")
	for _, key := range []string{"default/db-1", "default/db-2"} {
		assert.True(t, metav1.IsControlledBy(m.Get("controllerrevisions", key), m.Get("statefulsets", "default/db")))
	}

	// No old version starts beside a Deployment that somebody has made anew.
	run = s.sweep(steps).ends(result.Deleted)
	m.Create(sandbox.Deployment("default", "web"))
	awaitHistory("1:1")
	s.restore(run).ends(result.Restored)
	awaitHistory("2:0", "3:1")
	for _, set := range m.List("replicasets") {
		assert.EqualValues(t, 1, set.GetGeneration(), "%s had to be scaled", set.GetName())
	}
}
