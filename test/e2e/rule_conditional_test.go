package e2e

import (
	"encoding/json"
	"fmt"
	"path"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestConditionalWriteSparesWhatChangedAfterItWasJudged(t *testing.T) {
	t.Parallel()
	const target = `[{resource: widgets.example.com, selector: team=web, where: object.spec.tier == "free"}]`
	for verb, test := range map[string]struct {
		step    string
		touched func(*sandbox.Object) bool
	}{
		"delete":  {"delete: " + target, func(o *sandbox.Object) bool { return o.GetDeletionTimestamp() != nil }},
		"release": {"finalizers: [example.com/cleanup], release: " + target, func(o *sandbox.Object) bool { return len(o.GetFinalizers()) == 0 }},
		"mark":    {"labels: {seen: 'yes'}, mark: " + target, func(o *sandbox.Object) bool { return o.GetLabels()["seen"] != "" }},
	} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			changes := map[string]string{
				"annotated":  `{"metadata": {"annotations": {"note": "harmless"}}}`,
				"kept":       `{"metadata": {"annotations": {"fleetsweep.io/keep": "true"}}}`,
				"relabelled": `{"metadata": {"labels": {"team": "db"}}}`,
				"upgraded":   `{"spec": {"tier": "paid"}}`,
				"replaced":   `{"metadata": {"finalizers": null}}`,
			}
			for name := range changes {
				s.add("Widget", "default/"+name, "labels: {team: web}, "+ruleHeld, "spec: {tier: free}")
			}
			s.beforeFirstWrite(func(key string) {
				s.member.Patch(ruleWidgets, key, changes[path.Base(key)])
				if key == "default/replaced" {
					s.member.Delete(ruleWidgets, key)
					s.add("Widget", key, ruleHeld, "spec: {tier: free}")
				}
			})

			fates := s.sweep("\n- {name: step, wait: 0s, " + test.step + "}").fates()

			for name := range changes {
				assert.Equal(t, name == "annotated", test.touched(s.member.Get(ruleWidgets, name)), name)
			}
			assert.Equal(t, result.ObjectKept, fates["Widget default/kept"])
			assert.NotContains(t, fates, "Widget default/relabelled", "the report claims nothing that was not done")
			assert.NotContains(t, fates, "Widget default/upgraded")
		})
	}
}

func TestConditionalForceGoesByTheObjectAsItIsNow(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	changes := map[string]string{
		"default/kept":  `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`,
		"default/freed": `{"metadata": {"finalizers": ["example.com/cleanup"]}, "spec": {"bucket": "new"}}`,
	}
	for key := range changes {
		s.add("Widget", key, "finalizers: [example.com/cleanup, example.com/other]", "spec: {bucket: old}")
		s.member.Delete(ruleWidgets, key)
	}
	s.beforeFirstWrite(func(key string) { s.member.Patch(ruleWidgets, key, changes[key]) })

	run := s.sweep(ruleForceWidgets, "--force", "--wait", "0s").ends(result.Forced)

	assert.Equal(t, []string{"default/kept"}, s.member.Keys(ruleWidgets))
	assert.Len(t, s.member.Get(ruleWidgets, "kept").GetFinalizers(), 2)
	assert.Equal(t, map[string]string{"bucket": "new"}, run.decision(result.ActionForced).LeftBehind)
}

func TestConditionalWriteIsJudgedAgainUntilTheWaitEnds(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/busy", "")
	var changes, last atomic.Int32
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() && changes.Add(1) <= last.Load() {
			s.member.Patch(ruleWidgets, x.Key(), fmt.Sprintf(`{"spec": {"heartbeat": %d}}`, changes.Load()))
		}
	})

	const steps = `
- name: widgets
  delete: [{resource: widgets.example.com, where: "object.?spec.heartbeat.orValue(0) >= 0"}]`

	last.Store(1 << 30)
	s.sweep(steps, "--wait", "0s").ends(result.Stuck).because(result.CauseConflict, "Widget default/busy")
	require.True(t, s.member.Alive(ruleWidgets, "busy"))

	last.Store(2*changes.Load() + 2) // more conflicts than were put up with without a wait
	s.sweep(steps).ends(result.Deleted)
	assert.True(t, s.member.Gone(ruleWidgets, "busy"))
}

// kedacore/keda#7950
func TestConditionalWriteGoesByTheUIDAloneWhereOnlyWhatIsNotJudgedKeepsChanging(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/busy", ruleHeld, "status: {phase: Failed}")
	var beats atomic.Int32
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			s.member.Patch(ruleWidgets, x.Key(), fmt.Sprintf(`{"status": {"heartbeat": %d}}`, beats.Add(1)), "status")
		}
	})

	s.sweep(`
- name: widgets
  delete: [{resource: widgets.example.com, where: object.status.phase == "Failed"}]
  force: {finalizers: [example.com/cleanup]}`, "--force", "--wait", "0s").ends(result.Forced)
	assert.True(t, s.member.Gone(ruleWidgets, "busy"))
	assert.Greater(t, len(s.member.Audit().Writes().Of("delete", ruleWidgets)), 3, "the first tries are conditional on the version")
}

func TestConditionalDeleteLeavesPropagationToAnOwnerThatHasChosenOne(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	owners := map[string]*sandbox.Object{
		"orphan":     s.add("Widget", "default/orphan", "finalizers: [orphan]"),
		"foreground": s.add("Widget", "default/foreground", "finalizers: [foregroundDeletion]"),
		// Unless it is told otherwise, the server orphans a Job's dependents.
		"job": s.add("Job", "default/job", "", "spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}"),
	}
	for name, owner := range owners {
		s.add("Secret", "default/"+name, ruleOwnedBy(owner))
	}
	var sent sync.Map
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("delete", "") {
			var options metav1.DeleteOptions
			assert.NoError(t, json.Unmarshal(ruleBody(x), &options))
			sent.Store(x.Name, options)
		}
	})

	s.sweep(`
- name: owners
  delete: [{resource: widgets.example.com, all: true}, {resource: jobs, all: true}]
  wait: 30s`).ends(result.Deleted)

	assert.Equal(t, []string{"default/orphan"}, s.member.Keys("secrets"))
	for name, owner := range owners {
		want := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(owner.GetUID()), ResourceVersion: new(owner.GetResourceVersion())}}
		if name == "job" {
			want.PropagationPolicy = new(metav1.DeletePropagationBackground)
		}
		got, _ := sent.Load(name)
		assert.Equal(t, want, got, name)
	}
}

func TestConditionalDeleteIsNotSentForWhatIsTerminating(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/leaving", ruleHeld)
	s.add("Widget", "default/live", ruleHeld)
	s.member.Delete(ruleWidgets, "leaving")

	s.retry(s.sweep(ruleDeleteWidgets, "--wait", "300ms").ends(result.Stuck), "--wait", "0s").ends(result.Stuck)

	assert.Equal(t, []string{"delete widgets default/live"}, s.writes())
}
