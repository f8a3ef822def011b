package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const policyOfTeam = `apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: team}
spec:
  parameters: [{name: team}]
  steps:
    - name: maps
      delete:
        - resource: configmaps
          namespaces: [apps]
          selector: team=${team}
`

func policyTeamMaps(m *sandbox.Cluster) {
	for _, team := range []string{"web", "db"} {
		m.Applyf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: apps, name: %s, labels: {team: %[1]s}}}", team)
	}
}

// policyObjects returns a member's objects that have one of the outcomes, as sorted "Kind namespace/name".
func policyObjects(c result.Cluster, outcomes ...result.ObjectOutcome) (names []string) {
	for _, o := range c.Objects {
		if slices.Contains(outcomes, o.Outcome) {
			names = append(names, o.String())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// planThenRunPolicy checks that a plan writes nothing, and lists what a run then acts on. It returns the run's result.
func (f *fixture) planThenRunPolicy(args ...string) result.Cluster {
	f.t.Helper()
	mark := f.member.Mark()
	plan := f.run(slices.Concat([]string{"plan"}, args)...).exits(0)
	require.Empty(f.t, f.member.AuditSince(mark).Writes().Strings())
	planned := policyObjects(plan.cluster(f.member.Name), result.ObjectPlanned)
	require.NotEmpty(f.t, planned)

	done := f.run("apply", plan.reportPath, "--yes").exits(0).cluster(f.member.Name)
	assert.Equal(f.t, planned, policyObjects(done, result.ObjectDeleted, result.ObjectReleased, result.ObjectMarked))
	return done
}

// The faults of rebuy-de/aws-nuke#203 and kubernetes/kubectl#545.
func TestPolicyWithAFaultOrAnEmptyFilterIsRefusedBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	policyTeamMaps(f.member)
	hub := f.hub.Link(nil)
	f.useHub(hub.Access)

	const selector = "          selector: team=${team}\n"
	for _, c := range []struct{ selector, set, says string }{
		{"          selecter: team=web\n", "team=web", `p.yaml:11: spec.steps[0].delete[0]: unknown key "selecter"`},
		{"      selector: team=web\n", "team=web", "p.yaml:11: spec.steps[0]: unknown key"},
		{selector + selector, "team=web", "p.yaml:12: spec.steps[0].delete[0]: the key \"selector\" is repeated"},
		{"          selector: \" \"\n", "team=web", "p.yaml:11: spec.steps[0].delete[0].selector: is empty"},
		{"          selector: {}\n", "team=web", "p.yaml:11: spec.steps[0].delete[0].selector: is empty"},
		{"          names: [\"\"]\n", "team=web", "p.yaml:11: spec.steps[0].delete[0].names[0]: is empty"},
		{"        - {}\n", "team=web", "p.yaml:11: spec.steps[0].delete[1]: is empty"},
		{selector, "team=", "is a shell variable unset?"},
		{selector, "team=web,db", "would change the selector"},
	} {
		path := f.cli.WriteFile("p.yaml", strings.Replace(policyOfTeam, selector, c.selector, 1))
		assert.Contains(t, f.run("run", path, "--all", "--yes", "--set", c.set).exits(2).Stderr, c.says)
		assert.Contains(t, f.run("policy", "validate", path, "--set", c.set).exits(2).Stderr, c.says)
	}
	assert.Contains(t, f.run("run", f.cli.WriteFile("p.yaml", policyOfTeam), "--all", "--yes").exits(2).Stderr, "--set team=")
	assert.Zero(t, hub.Stats().Connections)
	assert.Empty(t, f.member.Audit())
}

func TestPolicySavedOnWindowsIsAppliedAfterItsFilesAreGone(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	policyTeamMaps(f.member)
	inner := f.cli.WriteFile("team.yaml", "\ufeff---\r\n# one team\r\n"+strings.ReplaceAll(policyOfTeam, "\n", "\r\n"))
	outer := f.cli.WriteFile("web.yaml", `{apiVersion: fleetsweep.io/v1, kind: Policy, metadata: {name: web},
  spec: {steps: [{include: team.yaml, set: {team: web}}]}}`)

	plan := f.run("plan", outer, "--all").exits(0)
	require.NoError(t, os.Remove(inner))
	require.NoError(t, os.Remove(outer))
	f.run("apply", plan.reportPath, "--yes").exits(0)

	assert.True(t, f.member.Gone("configmaps", "apps/web"))
	assert.True(t, f.member.Alive("configmaps", "apps/db"))
}

func TestPolicyRoleIsEnoughForARunAndForForce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "kyma-project.io/broker-plan-name=trial")
	m := f.member
	m.InstallBTP()
	m.Create(sandbox.BTPInstance("apps", "db"), sandbox.BTPBinding("apps", "login", "db"))
	stop := m.OperateBTP(0)
	grant := func(flags ...string) {
		var role rbacv1.ClusterRole
		shown := f.run(append([]string{"policy", "show", "btp-cleanup", "--role", "member", "-o", "json"}, flags...)...).exits(0)
		require.NoError(t, json.Unmarshal([]byte(shown.Stdout), &role))
		f.hub.Register(m.Name, m.NewUser(role.Rules...), "kyma-project.io/broker-plan-name=trial")
	}

	grant()
	assert.Equal(t, result.Deleted, f.planThenRunPolicy("btp-cleanup", "--cluster", m.Name).Outcome)

	stop()
	m.Create(sandbox.BTPInstance("apps", "stuck"))
	m.AddWebhook(sandbox.Webhook{Name: "sap-btp-operator-validating-webhook-configuration", Resource: sandbox.BTPInstances, Operations: "UPDATE,DELETE"})
	force := []string{"run", "btp-cleanup", "--cluster", m.Name, "--yes", "--force", "--wait", "0"}
	f.run(force...).exits(1)
	grant("--with-force")
	assert.Equal(t, result.Forced, f.run(force...).exits(0).cluster(m.Name).Outcome)
	assert.Empty(t, m.Keys(sandbox.BTPInstances))
}

func TestPolicyCommandsShowEveryBuiltInAndEachHasAPage(t *testing.T) {
	t.Parallel()
	cli := sandbox.NewCLI(t)
	var list []struct {
		Name       string
		Parameters []struct{ Name string }
	}
	require.NoError(t, json.Unmarshal([]byte(cli.Run("policy", "list", "-o", "json").Stdout), &list))
	require.Len(t, list, 9)
	docs := os.DirFS(filepath.Join(sandbox.Root(t), "docs"))
	reference, err := fs.ReadFile(docs, "policies.md")
	require.NoError(t, err)

	for _, policy := range list {
		shown := cli.Run("policy", "show", policy.Name)
		require.Zero(t, shown.Code, shown)
		path := fmt.Sprintf("builtins/%s.md", policy.Name)
		assert.Contains(t, string(reference), "("+path+")")
		page, err := fs.ReadFile(docs, path)
		require.NoError(t, err)
		for _, parameter := range policy.Parameters {
			assert.Contains(t, shown.Stdout, "\n"+parameter.Name+" ")
			assert.Contains(t, string(page), "`"+parameter.Name, path)
		}
	}
	assert.True(t, json.Valid([]byte(cli.Run("policy", "schema").Stdout)))
}

func TestPolicyPagesShowCommandsAndFilesThatWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "kyma-project.io/broker-plan-name=trial")
	f.openPage("docs/policies.md").run("policy list").exits(0)
	for _, name := range []string{"btp-cleanup", "trial-decommission"} {
		f.openPage("docs/builtins/"+name+".md").run("plan "+name, "--older-than 14d", "--cluster "+f.member.Name).exits(0)
	}
	f.openPage("docs/builtins/ttl-objects.md").run("plan ttl-objects").exits(0)

	text, err := os.ReadFile(filepath.Join(sandbox.Root(t), "docs", "policies.md"))
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		f.run("policy", "validate", f.cli.WriteFile("p.yaml", block[1])).exits(0)
	}
}
