package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const storedPlanDigest = "sha256:6c3975af133711cfe40f987ef6202a3857ab23f8e761eab95c7eee892c1bc079"

// storedPath returns the path of a file that an earlier release wrote or took.
func storedPath(t *testing.T, name string) string {
	return filepath.Join(sandbox.Root(t), "test", "e2e", "testdata", "stored", name)
}

func storedText(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(storedPath(t, name))
	require.NoError(t, err)
	return string(text)
}

// adoptStored copies a stored report or journal, with the IDs of the fixture's servers and of the objects that have the
// same kind and name. It returns the copy's path, and its record of member-1.
func (f *fixture) adoptStored(name string, objects ...*sandbox.Object) (string, result.Cluster) {
	f.t.Helper()
	stored, err := report.Load(storedPath(f.t, name))
	require.NoError(f.t, err)
	member := stored.Clusters[0]
	require.Equal(f.t, f.member.Name, member.Name)
	ids := []string{
		string(stored.HubID), f.hub.ID(), strconv.Quote(stored.Inventory.Namespace), strconv.Quote(f.hub.Namespace),
		string(member.ID), f.member.ID(), string(member.EntryUID), string(f.hub.Get("secrets", member.Name).GetUID()),
	}
	var refs []result.Ref
	for _, o := range member.Objects {
		refs = append(refs, o.Ref)
	}
	for _, d := range member.Decisions {
		refs = append(refs, d.Ref)
	}
	for _, ref := range refs {
		for _, o := range objects {
			if o.GetKind() == ref.Kind && o.GetName() == ref.Name {
				ids = append(ids, string(ref.UID), string(o.GetUID()))
			}
		}
	}
	return f.cli.WriteFile(name, strings.NewReplacer(ids...).Replace(storedText(f.t, name))), member
}

func TestStoredReportsOpenWhole(t *testing.T) {
	t.Parallel()
	cli := sandbox.NewCLI(t)
	show := func(name string, flags ...string) string {
		shown := cli.Run(append([]string{"report", storedPath(t, name)}, flags...)...)
		require.Zero(t, shown.Code, "%s", shown)
		return shown.Stdout
	}
	for _, name := range []string{"plan.json", "forced.json"} {
		assert.Equal(t, storedText(t, name), show(name, "-o", "json"))
	}
	for _, format := range outputFormats {
		for _, name := range []string{"plan.json", "forced.json", "killed.json"} {
			assert.NotEmpty(t, show(name, "-o", format))
		}
	}
	assert.Contains(t, show("plan.json"), "--digest "+storedPlanDigest)
	assert.Regexp(t, `(?s)binding-db-binding.*instance-db|instance-db.*binding-db-binding`, show("forced.json", "--left-behind", "-o", "csv"))
	assert.Contains(t, show("killed.json", "--left-behind", "-o", "csv"), "id-in")
}

func TestStoredPlanIsApplied(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.member.OperateBTP(0)
	plan, _ := f.adoptStored("plan.json", f.member.Get(sandbox.BTPInstances, "shop/db"), f.member.Get(sandbox.BTPBindings, "shop/db-binding"))

	run := f.run("apply", plan, "--yes", "--cluster", f.member.Name).exits(0)
	assert.Equal(t, result.Deleted, run.cluster(f.member.Name).Outcome)
	assert.Empty(t, btpObjects(f.member))
}

// newStoredPolicyFixture has what the stored policy works on: two valves that a dead operator holds, behind its dead webhook.
func newStoredPolicyFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t, 1, "env=dev")
	f.member.Install(sandbox.CRD{Name: crashValves, Kind: "Valve"})
	f.addValves()
	plumbing := sandbox.NewObject("v1", "ConfigMap", "default", "plumbing")
	plumbing.SetFinalizers([]string{"example.com/drain"})
	f.member.Create(plumbing)
	f.member.AddWebhook(sandbox.Webhook{Name: "valve-operator", Resource: crashValves, Operations: "UPDATE"})
	return f
}

func (f *fixture) assertStoredPolicyIsDone(run *invocation) {
	f.t.Helper()
	assert.Equal(f.t, result.Forced, run.cluster(f.member.Name).Outcome)
	assert.Empty(f.t, f.member.Keys(crashValves))
	f.requireForcedValvesOnRecord(run.reportPath)
	plumbing := f.member.Get("configmaps", "default/plumbing")
	assert.Empty(f.t, plumbing.GetFinalizers())
	assert.Equal(f.t, "true", plumbing.GetLabels()["example.com/retired"])
	assert.NotContains(f.t, fmt.Sprint(f.member.Get("validatingwebhookconfigurations", "valve-operator").Object["webhooks"]), "fleetsweep")
}

func TestStoredPolicyRuns(t *testing.T) {
	t.Parallel()
	f := newStoredPolicyFixture(t)
	f.assertStoredPolicyIsDone(f.run("run", storedPath(t, "policy.yaml"), "--all", "--yes", "--force", "--wait", "0s").exits(0))
}

func TestStoredJournalOfAKilledRunIsFinishedByRetry(t *testing.T) {
	t.Parallel()
	f := newStoredPolicyFixture(t)
	webhooks := f.member.Get("validatingwebhookconfigurations", "valve-operator")
	journal, stored := f.adoptStored("killed.json.journal", f.member.Get(crashValves, "default/in"), f.member.Get(crashValves, "default/out"), webhooks)

	// As the run left it: both valves deleted, one of them forced, and the webhook bypassed.
	bypass := stored.Decisions[slices.IndexFunc(stored.Decisions, result.Decision.NeedsUndo)].Bypass
	hook := webhooks.Object["webhooks"].([]any)[0].(map[string]any)
	hook["matchConditions"] = []any{map[string]any{"name": bypass.Condition, "expression": "false"}}
	webhooks.SetManagedFields(nil)
	f.member.ApplyObjects(webhooks)
	f.member.AwaitWebhooks()
	f.member.Delete(crashValves, "default/in")
	f.member.Delete(crashValves, "default/out")
	f.member.Patch(crashValves, "default/in", `{"metadata": {"finalizers": null}}`)

	f.assertStoredPolicyIsDone(f.run("retry", strings.TrimSuffix(journal, ".journal"), "--yes", "--force", "--wait", "0s").exits(0))
}

func TestStoredSweepRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "env=dev")
	f.hub.Register("production", f.hub.Unreachable(), "env=dev")
	hubLitter(f.member, "held", "example.com/held")
	hubLitter(f.member, "spared")
	f.startHub()

	applied := f.hubKubectl("", "apply", "--validate=strict", "-f", storedPath(t, "sweep.yaml"))
	require.Zero(t, applied.Code, "%s", applied)
	assert.Equal(t, map[result.Outcome]int32{result.Forced: 1}, f.awaitRun(1).Summary)
	assert.Equal(t, []string{"spared"}, leftoversOn(f.member))
}
