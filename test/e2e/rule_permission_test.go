package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// actAs registers the member with a user who may read everything, and has these further rules.
func (s ruleScene) actAs(rules ...rbacv1.PolicyRule) {
	s.hub.Register(s.member.Name, s.member.NewUser(append(rules, sandbox.Allow("get,list,watch", "*", "*"))...))
}

func TestPermissionThatALaterStepLacksIsFoundBeforeTheFirstWrite(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.add("Secret", "default/token", "")
	const steps = ruleDeleteWidgets + "- {name: secrets, delete: [{resource: secrets, names: [token]}]}"
	widgets, token := sandbox.Allow("delete", "example.com", "widgets"), sandbox.Allow("delete", "", "secrets")

	s.actAs(widgets)
	assert.Contains(t, s.plan(steps).ends(result.Planned).Stdout, "apply will need the permission to delete secrets")
	s.sweep(steps).ends(result.Blocked).because(result.CauseForbidden, "delete secrets")
	require.Empty(t, s.writes())

	token.ResourceNames = []string{"token"}
	s.actAs(widgets, token)
	s.plan(steps).ends(result.Planned)
	s.sweep(steps).ends(result.Deleted)
}

func TestPermissionsThatForceNeedsAreNamedByAPlanAndCheckedByARunWithForce(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetWithParts()

	s.actAs(sandbox.Allow("delete", "example.com", "widgets"))
	assert.Empty(t, s.plan(ruleForceWidgets).ends(result.Planned).member().Notes)
	assert.Contains(t, s.plan(ruleForceWidgets, "--force").ends(result.Planned).Stdout, "permission to patch "+ruleWidgets)
	s.sweep(ruleForceWidgets, "--force").ends(result.Blocked).because(result.CauseForbidden, "patch "+ruleWidgets)

	s.actAs(sandbox.Allow("delete,patch", "example.com", "widgets"))
	assert.Empty(t, s.plan(ruleForceFirst).ends(result.Planned).member().Notes)
	assert.Contains(t, s.plan(ruleForceFirst, "--force").ends(result.Planned).Stdout, "permission to delete configmaps")
	s.sweep(ruleForceFirst, "--force").ends(result.Blocked).because(result.CauseForbidden, "configmaps")
	assert.Empty(t, s.writes())
}

func TestPermissionToBypassAWebhookIsNamedWhenItIsMissing(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetBehindADeadWebhook("UPDATE")
	s.actAs(sandbox.Allow("delete,patch", "example.com", "widgets"))

	run := s.sweep(ruleForceWidgets, "--force", "--wait", "0s").because(result.CauseForbidden, "patch "+ruleValidating)

	run.exits(1)
	assert.Empty(t, run.decisions(result.ActionBypassed), "nothing is left to put back")
}

func TestPermissionToWatchIsNotNeededToSeeAnObjectGo(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld)
	s.member.Operate(sandbox.Operator{Resource: ruleWidgets, Finalizer: "example.com/cleanup"})
	s.hub.Register(s.member.Name, s.member.NewUser(sandbox.Allow("get,list,delete", "*", "*")))

	s.sweep(ruleDeleteWidgets, "--timeout", "1m").ends(result.Deleted)
}
