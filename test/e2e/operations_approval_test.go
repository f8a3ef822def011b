package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// printedDigest returns the digest that a plan printed.
func (i *invocation) printedDigest() string {
	i.t.Helper()
	digest := regexp.MustCompile(`sha256:[0-9a-f]{64}`).FindString(i.Stderr)
	require.NotEmpty(i.t, digest, "%s", i.Result)
	return digest
}

func TestApplyTouchesNoObjectThatWasNotApproved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 3)
	added, recreated, marked := f.members[0], f.members[1], f.members[2]
	for _, m := range f.members {
		m.Create(leftover("a"), leftover("b"))
	}
	plan := f.run("plan", f.leftoverPolicy(), "--all").exits(0)
	require.Empty(t, f.writtenTo())
	added.Create(leftover("new"))
	recreated.Delete("configmaps", "default/b")
	recreated.Create(leftover("b"))
	marked.Patch("configmaps", "default/b", `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`)

	// A retry is bound by the plan too, with force or without.
	applied := f.run("apply", plan.reportPath, "--yes").exits(1)
	retried := f.run("retry", applied.reportPath, "--yes", "--force").exits(1)

	for _, run := range []*invocation{applied, retried} {
		assert.Equal(t, map[string]string{"member-1": "blocked: unplanned", "member-2": "blocked: unplanned", "member-3": "kept"}, run.verdicts())
		assert.Equal(t, result.ObjectUnplanned, run.fateOf("member-1", "new"))
		assert.Equal(t, result.ObjectUnplanned, run.fateOf("member-2", "b"))
		assert.Equal(t, result.ObjectKept, run.fateOf("member-3", "b"))
	}
	assert.NotContains(t, added.Audit().Writes().Strings(), "delete configmaps default/new")
	assert.NotContains(t, recreated.Audit().Writes().Strings(), "delete configmaps default/b")
	assert.Equal(t, []string{"delete configmaps default/a"}, marked.Audit().Writes().Strings())
}

func TestApplyTouchesNoMemberThatWasNotApproved(t *testing.T) {
	t.Parallel()
	for _, pin := range []string{"objects", "clusters"} {
		t.Run(pin, func(t *testing.T) {
			t.Parallel()
			f := newKymaFixture(t, 1)
			f.member.InstallBTP()
			f.member.Create(sandbox.BTPInstance("shop", "db"))
			// These differ in nothing but their ID, so the objects' UIDs cannot be what stops a write.
			clusters := f.member.Endpoints(4, 0)
			f.addKymaRuntime("repointed", "trial", kymaMonth, clusters[0].Access)
			f.addKymaRuntime("upgraded", "trial", kymaMonth, clusters[1].Access)
			f.addKymaRuntime("was-down", "trial", kymaMonth, f.member.Unreachable())
			plan := f.run("plan", "btp-cleanup", "--from", "kyma", "--all", "--older-than", "14d", "--pin", pin).exits(1)
			require.Equal(t, 2, plan.report().Summary[result.Planned])

			f.setKymaSecret("repointed", clusters[2].Access)
			f.hub.Patch(kymaRuntimes, "kcp-system/upgraded", `{"metadata": {"labels": {"`+kymaPlan+`": "aws"}}}`)
			f.setKymaSecret("was-down", clusters[3].Access)
			f.addKymaRuntime("joined", "trial", kymaMonth, f.member.Access)
			run := f.run("apply", plan.reportPath, "--yes", "--wait", "0s").exits(1)

			assert.Equal(t, map[string]string{
				"repointed": "blocked: wrong-cluster", "upgraded": "skipped: not-eligible", "was-down": "blocked: not-approved",
			}, run.verdicts())
			assert.Contains(t, run.cluster("repointed").Message, clusters[2].ID)
			assert.Contains(t, run.cluster("upgraded").Message, "its plan is aws")
			f.run("retry", run.reportPath, "--yes", "--wait", "0s").exits(1)
			assert.Empty(t, f.writtenTo())
		})
	}
}

func TestMemberThatWasDownDuringThePlanIsApprovedByADryRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	f.hub.Register("member-1", f.member.Unreachable())
	plan := f.run("plan", f.leftoverPolicy(), "--all").exits(1)
	f.hub.Register("member-1", f.member.Access)
	applied := f.run("apply", plan.reportPath, "--yes").exits(1)

	replanned := f.run("retry", applied.reportPath, "--dry-run").exits(0)
	require.Empty(t, f.writtenTo())

	f.run("apply", replanned.reportPath, "--yes", "--digest", replanned.printedDigest()).exits(0)
	assert.Empty(t, leftoversOn(f.member))
}

func TestPinningClustersTakesInNewObjectsButNotANewPolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"), sandbox.NewObject("v1", "ConfigMap", "default", "in-use"))
	plan := f.run("plan", f.leftoverPolicy(), "--all", "--pin", "clusters").exits(0)
	f.member.Create(leftover("new"))
	policy, err := os.ReadFile(f.leftoverPolicy())
	require.NoError(t, err)
	f.cli.WriteFile("leftovers.yaml", strings.Replace(string(policy), "selector: leftover=true", "all: true", 1))

	run := f.run("apply", plan.reportPath, "--yes").exits(0)

	assert.Equal(t, map[string]string{"member-1": "deleted"}, run.verdicts())
	assert.Equal(t, []string{"in-use"}, leftoversOn(f.member))
}

func TestApplyChecksTheDigestAndRecordsWhoAndWhy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	approved := f.member.Create(leftover("a"))[0]
	plan := f.run("plan", f.leftoverPolicy(), "--all").exits(0)
	other := f.member.Create(leftover("b"))[0]
	text, err := os.ReadFile(plan.reportPath)
	require.NoError(t, err)
	edited := f.cli.WriteFile("edited.json", strings.ReplaceAll(string(text), string(approved.GetUID()), string(other.GetUID())))

	assert.Contains(t, f.run("apply", edited, "--yes", "--digest", plan.printedDigest()).exits(2).Stderr, "digest")
	f.run("apply", plan.reportPath, "--yes", "--digest", "").exits(2)
	require.Empty(t, f.writtenTo())

	f.member.Delete("configmaps", "default/b")
	fromTheTicket := f.cli.WriteFile("attached.json", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	last := f.run("apply", fromTheTicket, "--yes", "--digest", plan.printedDigest(), "--reason", "CHG-7").exits(0).report().LastRun()
	assert.Equal(t, []string{"apply", plan.printedDigest(), "CHG-7", f.hub.User}, []string{last.Command, last.Digest, last.Reason, last.Caller})
	assert.Empty(t, leftoversOn(f.member))
}

func TestRunDeletesOnlyWhatItShowedBeforeItAsked(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	ask := func() *sandbox.Process {
		process := f.cli.StartOnTerminal("run", f.leftoverPolicy(), "--all")
		process.WaitForOutput("[y/N]")
		return process
	}

	declined := ask()
	declined.Type("\n")
	assert.Equal(t, 2, declined.Wait().Code)
	assert.Empty(t, f.writtenTo())

	confirmed := ask()
	f.member.Create(leftover("new"))
	confirmed.Type("y\n")
	ended := confirmed.Wait()
	assert.Equal(t, 1, ended.Code)
	assert.Contains(t, ended.Stdout, "unplanned")
	assert.True(t, f.member.Alive("configmaps", "default/new"))
}

func TestApprovalToMarkAnObjectIsNoneToDeleteIt(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	plan := s.plan(`
- {name: warn, mark: [{resource: widgets.example.com, all: true}], labels: {warned: "true"}}
- {name: remove, delete: [{resource: widgets.example.com, selector: "warned=true,done=true"}]}`).ends(result.Planned)
	s.add("Widget", "default/a", "labels: {done: 'true'}")

	ruleRun{s.run("apply", plan.reportPath, "--yes")}.ends(result.Blocked).because(result.CauseUnplanned)

	assert.Equal(t, []string{"patch widgets default/a"}, s.writes())
}

func TestApplyOfANarrowedDryRunTakesUpOnlyTheMembersThatItShowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	for _, m := range f.members {
		m.Create(heldLeftover("a"))
	}
	stuck := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s").exits(1)
	plan := f.run("retry", stuck.reportPath, "--dry-run", "--cluster", "member-1")
	mark := f.members[1].Mark()

	run := f.run("apply", plan.reportPath, "--yes", "--force", "--wait", "0s")

	assert.Equal(t, map[string]string{"member-1": "forced", "member-2": "stuck: finalizer"}, run.verdicts())
	assert.Empty(t, f.members[1].AuditSince(mark))
}

func TestApplyOfMergedDryRunsTakesUpTheMembersOfEach(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 2)
	merge := []string{"report", "-o", "json"}
	// These names fall into different shards.
	for i, name := range []string{"trial-3", "trial-7"} {
		f.hub.Delete("secrets", f.members[i].Name)
		f.hub.Register(name, f.members[i].Access)
	}
	for _, shard := range []string{"0/2", "1/2"} {
		stuck := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s", "--shard", shard).exits(1)
		merge = append(merge, f.run("retry", stuck.reportPath, "--dry-run").exits(0).reportPath)
	}
	plan := f.cli.WriteFile("merged.json", f.run(merge...).exits(0).Stdout)

	run := f.run("apply", plan, "--yes", "--force", "--wait", "0s").exits(0)

	assert.Equal(t, map[string]string{"trial-3": "forced", "trial-7": "forced"}, run.verdicts())
	for _, m := range f.members {
		assert.Empty(t, leftoversOn(m))
	}
}

func TestPlanForTheHubDoesNotHoldForAMembersNamesake(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixtureWithOwnHub(t, 0)}
	s.member = s.hub
	s.hub.Register("member-1", s.hub.Unreachable())
	s.add("ConfigMap", "shop/record", "")
	plan := s.plan("\n- {name: record, on: hub, delete: [{resource: configmaps, names: [record]}]}", "--pin", "clusters").ends(result.Planned)
	s.hub.Delete("secrets", "member-1")
	s.hub.Register("member-1", s.hub.Unreachable())

	ruleRun{s.run("apply", plan.reportPath, "--yes")}.ends(result.Blocked).because(result.CauseWrongCluster)

	assert.Empty(t, s.writes())
}
