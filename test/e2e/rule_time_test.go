package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const ruleDeleteUnused = `
- name: unused
  delete: [{resource: widgets.example.com, where: 'timestamp(object.spec.used) < now - duration("1m")'}]`

func ruleUsedAt(t time.Time) string { return "spec: {used: '" + t.UTC().Format(time.RFC3339) + "'}" }

func TestNewerThanSelectsAndGuardsByAge(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.add("ConfigMap", "default/deployed", "")

	s.sweep(ruleDeleteWidgets+"  unless: [{exists: {resource: configmaps, names: [deployed], newerThan: 1h}}]").
		ends(result.Blocked).because(result.CauseGuard, "default/deployed")
	s.sweep("\n- {name: new, delete: [{resource: widgets.example.com, createdAfter: '2099-01-01T00:00:00Z'}]}").ends(result.Clean)
	assert.Empty(t, s.writes())

	s.sweep("\n- {name: new, delete: [{resource: widgets.example.com, newerThan: 1h}]}").ends(result.Deleted)
	assert.Empty(t, s.member.Keys(ruleWidgets))
}

func TestNowIsFixedByThePlan(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/unused", "", ruleUsedAt(time.Now().Add(-time.Hour)))
	s.add("Widget", "default/used", "", ruleUsedAt(time.Now()))
	plan := s.plan(ruleDeleteUnused).ends(result.Planned)
	assert.Equal(t, ruleFates{"Widget default/unused": result.ObjectPlanned}, plan.fates())

	// By the time of the apply this is unused too, but by the plan's time it was not.
	due := time.Now().Add(time.Second)
	s.add("Widget", "default/unused", "", ruleUsedAt(due.Add(-time.Minute)))
	sandbox.Eventually(t, "it counts as unused", func() bool { return time.Since(due) > time.Second })
	s.run("apply", plan.reportPath, "--yes").exits(0)
	assert.Empty(t, s.writes())

	s.sweep(ruleDeleteUnused).ends(result.Deleted)
	assert.NotContains(t, s.member.Keys(ruleWidgets), "default/unused")
}

func TestNowGoesByTheClockThatSparesMore(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "", ruleUsedAt(time.Now().Add(-30*time.Minute)))
	s.plan(ruleDeleteUnused).ends(result.Planned)

	s.setClockBack()

	s.sweep(ruleDeleteUnused).ends(result.Clean)
	s.sweep(ruleDeleteWidgets + `  unless: [{exists: {resource: namespaces, names: [default]}, match: 'timestamp(object.spec.used) > now'}]`).ends(result.Blocked)
	assert.Empty(t, s.writes())
}
