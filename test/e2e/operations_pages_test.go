package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// addTrialServices gives each member an instance named for it, and no operator.
func (f *fixture) addTrialServices() {
	for _, m := range f.members {
		m.InstallBTP()
		m.Create(sandbox.BTPInstance("shop", m.Name))
	}
}

func (f *fixture) readHomeFile(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(f.cli.Home, name))
	require.NoError(f.t, err)
	return string(text)
}

func TestDecommissionPage(t *testing.T) {
	t.Parallel()
	f := newKymaFixture(t, 4)
	healthy, offline, dead, spared := f.members[0], f.members[1], f.members[2], f.members[3]
	f.addTrialServices()
	healthy.Create(sandbox.BTPBinding("shop", "app", healthy.Name))
	healthy.OperateBTP(0)
	offline.OperateBTP(0)
	for _, m := range f.members {
		f.addKymaRuntime(m.Name, "trial", kymaMonth, m.Access)
	}
	inUse := healthy.Endpoints(1, 0)[0]
	f.addKymaRuntime("young", "trial", time.Hour, inUse.Access)
	f.addKymaRuntime("paid", "aws", kymaMonth, inUse.Access)
	f.addKymaRuntime("upgraded", "trial", kymaMonth, healthy.Endpoints(1, 0)[0].Access)
	f.hub.Namespace = "default"
	f.useHub(f.hub.Access)
	f.hub.Namespace = "kcp-system"
	page := f.openPage("docs/decommission.md")

	assert.Contains(t, page.run("--check").exits(0).Stdout, dead.ID())
	plan := page.run("fleetsweep plan").exits(0)
	assert.Equal(t, report.Summary{result.Planned: 5}, plan.report().Summary)
	page.run("-o html").exits(0)
	assert.Contains(t, f.readHomeFile("plan.html"), dead.Name)
	require.Empty(t, f.writtenTo())

	f.setKymaSecret(offline.Name, offline.Unreachable())
	f.hub.Patch(kymaRuntimes, "kcp-system/upgraded", `{"metadata": {"labels": {"`+kymaPlan+`": "aws"}}}`)
	f.cli.Env = append(f.cli.Env, "APPROVED="+plan.printedDigest(), "FLEETSWEEP_WAIT=5s")
	night := page.run("fleetsweep apply").exits(1)
	assert.Equal(t, map[string]string{
		healthy.Name: "deleted", offline.Name: "unreachable: connection-failed",
		dead.Name: "stuck: finalizer", spared.Name: "stuck: finalizer", "upgraded": "skipped: not-selected",
	}, night.verdicts())
	assert.Contains(t, page.run("--outcome").exits(0).Stdout, offline.Name)

	f.setKymaSecret(offline.Name, offline.Access)
	done := healthy.Mark()
	assert.Equal(t, report.Summary{result.Deleted: 2, result.Stuck: 2, result.Skipped: 1}, page.run("retry night.json").exits(1).report().Summary)
	preview := page.run("--dry-run").exits(0)
	assert.Contains(t, preview.Stdout, "instance-"+dead.Name)
	assert.Contains(t, preview.Stdout, "instance-"+spared.Name)
	require.Empty(t, dead.Audit().Of("patch", ""))

	f.cli.WriteFile("force.txt", dead.Name+"\n")
	final := page.run("--force").exits(0)
	assert.Equal(t, report.Summary{result.Deleted: 2, result.Forced: 1, result.Stuck: 1, result.Skipped: 1}, final.report().Summary)
	page.run("orphans.csv").exits(0)
	assert.Regexp(t, dead.Name+",forced,true,ServiceInstance,.*instance-"+dead.Name+",.*subaccount-1", f.readHomeFile("orphans.csv"))
	assert.NotContains(t, f.readHomeFile("orphans.csv"), spared.Name+",forced")

	for _, m := range []*sandbox.Cluster{healthy, offline, dead} {
		assert.Empty(t, m.Keys(sandbox.BTPInstances), m.Name)
	}
	assert.True(t, spared.Terminating(sandbox.BTPInstances, "shop/"+spared.Name))
	assert.Empty(t, healthy.AuditSince(done))
	assert.Zero(t, inUse.Stats().Requests)
}

func TestRetryPage(t *testing.T) {
	t.Parallel()
	const trial = kymaPlan + "=trial"
	f := newFixture(t, 2)
	offline, dead := f.members[0], f.members[1]
	f.addTrialServices()
	offline.OperateBTP(0)
	f.hub.Register("trial-3", offline.Unreachable(), trial)
	f.hub.Register("trial-7", dead.Access, trial)
	f.hub.Delete("secrets", offline.Name)
	f.hub.Delete("secrets", dead.Name)
	f.cli.Env = append(f.cli.Env, "FLEETSWEEP_WAIT=5s")
	page := f.openPage("docs/retry.md")

	// A Secret cannot be backdated.
	shards := []map[string]string{page.run("--shard 0/2", "14d", "1ms").exits(1).verdicts(), page.run("--shard 1/2", "14d", "1ms").exits(1).verdicts()}
	assert.ElementsMatch(t, []map[string]string{{"trial-3": "unreachable: connection-failed"}, {"trial-7": "stuck: finalizer"}}, shards)
	assert.Len(t, page.run("shard-0.json shard-1.json").exits(0).verdicts(), 2)

	f.hub.Register("trial-3", offline.Access, trial)
	assert.Equal(t, map[string]string{"trial-3": "deleted", "trial-7": "stuck: finalizer"}, page.run("retry run.json").exits(1).verdicts())
	assert.Empty(t, offline.Keys(sandbox.BTPInstances))

	mark := dead.Mark()
	decisions := page.run("--dry-run").exits(0).cluster("trial-7").Decisions
	require.NotEmpty(t, decisions)
	would := decisions[len(decisions)-1]
	assert.Equal(t, result.ActionWithheld, would.Action)
	assert.Equal(t, []string{sandbox.BTPFinalizer}, would.Finalizers)
	assert.Equal(t, "instance-"+dead.Name, would.LeftBehind["instanceID"])
	assert.Empty(t, dead.AuditSince(mark).Writes())

	forced := page.run("--force").exits(0)
	assert.Equal(t, map[string]string{"trial-3": "deleted", "trial-7": "forced"}, forced.verdicts())
	assert.Contains(t, forced.Stdout, "instance-"+dead.Name)
	assert.Empty(t, dead.Keys(sandbox.BTPInstances))

	dead.Create(sandbox.BTPInstance("shop", "late"))
	killed := f.start("run", "btp-cleanup", "--cluster", "trial-7", "--yes", "--wait", "10m", "--report", "killed.json")
	dead.WaitTerminating(sandbox.BTPInstances, "shop/late")
	assert.Contains(t, f.run("retry", "killed.json", "--yes").exits(2).Stderr, "in progress")
	killed.process.Kill()
	dead.OperateBTP(0)
	dead.WaitGone(sandbox.BTPInstances, "shop/late")
	assert.Equal(t, map[string]string{"trial-7": "deleted"}, page.run("retry killed.json").exits(0).verdicts())
}

// doFirstExample follows the README's first screen on the member's own kubeconfig, with no hub.
func (f *fixture) doFirstExample(readme *manualPage) {
	f.t.Helper()
	withHub := slices.Clone(f.cli.Env)
	defer func() { f.cli.Env = withHub }()
	f.useHub(f.member.Access)
	readme.skip("go install") // TestInstalledBinariesDoTheFirstExample runs it.

	assert.Contains(f.t, readme.run("diagnose", " dev", " sandbox").exits(0).Stdout, "healthy")
	assert.Equal(f.t, map[string]string{"sandbox": "deleted"}, readme.run("fleetsweep delete", " dev", " sandbox").exits(0).verdicts())
	require.False(f.t, f.member.Exists("configmaps", "default/scratch"))
	readme.run("restore").exits(0)
	require.True(f.t, f.member.Exists("configmaps", "default/scratch"))

	f.member.Delete("configmaps", "default/scratch")
}

func TestREADME(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.addTrialServices()
	f.hub.Delete("secrets", f.member.Name)
	f.cli.WriteFile("trial-3.kubeconfig", string(f.member.Kubeconfig()))
	page := f.openPage("README.md")
	f.doFirstExample(page)
	page.skip("make demo") // .ci/run runs both.

	assert.Contains(t, page.run("clusters --check").exits(0).Stdout, f.member.ID())
	assert.Equal(t, map[string]string{"trial-3": "stuck: finalizer"}, page.run("fleetsweep apply").exits(1).verdicts())
	assert.Contains(t, page.run("--force").exits(0).Stdout, "instance-"+f.member.Name)
	assert.Empty(t, f.member.Keys(sandbox.BTPInstances))
}
