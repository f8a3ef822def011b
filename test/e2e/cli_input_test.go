package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestBadInputGetsOneMessageAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.cli.WriteFile("typo.yaml", "qps: 5\nconcurency: 3\n")
	f.cli.WriteFile("broken.kubeconfig", "clusters: {")
	f.cli.WriteFile("empty.txt", "# nobody\n\n")
	taken := f.cli.WriteFile("taken.json", "precious")

	for _, bad := range []struct {
		want string
		args []string
	}{
		{"unknown flag: --forc; did you mean --force?", []string{"--forc"}},
		{"'fleetsweep plan' shows what would be removed", []string{"--dry-run"}},
		{"did you mean --cluster", []string{"--clusters", "member-1"}},
		{"it is for apply, but not for run", []string{"--digest", "abc"}},
		{"see 'fleetsweep run --help'", []string{"--nonsense"}},
		{"because there are no secrets", []string{"-n", "nowhere"}},
		{"always a file", []string{"--report", "-"}},
		{`unexpected argument "extra": members are named with --cluster`, []string{"extra"}},
		{"--concurrency", []string{"--concurrency", "0"}},
		{"not a duration", []string{"--wait", "30"}},
		{"use one of table, wide", []string{"-o", "xml"}},
		{"not an outcome: use one of failed, stuck", []string{"--fail-on", "bad"}},
		{"--waves", []string{"--waves", "half"}},
		{"--max-failures", []string{"--max-failures", "0"}},
		{"--shard", []string{"--shard", "/4"}},
		{"use one of secrets", []string{"--from", "rancher"}},
		{"contradict", []string{"-n", "a", "-A"}},
		{`typo.yaml:2: unknown setting "concurency": did you mean concurrency?`, []string{"--config", "typo.yaml"}},
		{"absent.yaml", []string{"--config", "absent.yaml"}},
		{"not a label selector", []string{"-l", "env in dev"}},
		{"broken.kubeconfig", []string{"--kubeconfig", "broken.kubeconfig"}},
		{"absent.kubeconfig", []string{"--kubeconfig", "absent.kubeconfig"}},
		{"elsewhere", []string{"--context", "elsewhere"}},
		{"plan", []string{"--set", "plan=trial"}},
		{"plans", []string{"--set", "plans="}},
		{`"member-9"`, []string{"--cluster", "member-9"}},
		{`"member-9"`, []string{"--exclude", "member-9"}},
		{f.hub.Namespace, []string{"-l", "env=none", "-l", btpTrial}},
		{"empty.txt", []string{"--clusters-from", "empty.txt"}},
		{"--clusters-from -", []string{"--clusters-from", "-"}},
		{"never overwritten", []string{"--report", taken}},
		{"is a shell variable unset?", []string{"-l", ""}},
		{"is a shell variable unset?", []string{"--cluster", " "}},
		{"is a shell variable unset?", []string{"--exclude", "--max-clusters=1"}},
	} {
		run := f.sweepBTP(append([]string{"--force", "--wait", "0s"}, bad.args...)...).exits(2)
		assert.Regexp(t, `^Error: [^\n]+\n$`, run.Stderr, bad.args)
		assert.Contains(t, run.Stderr, bad.want, bad.args)
		assert.Empty(t, run.Stdout, bad.args)
		if run.reportPath != taken {
			assert.NoFileExists(t, run.reportPath, bad.args)
		}
		assert.NoFileExists(t, report.JournalPath(run.reportPath), bad.args)
	}
	assert.Contains(t, f.run("run", "btp-cleanup", "--yes").exits(2).Stderr, "--all")
	assert.Contains(t, f.run("run", "btp-cleanp", "--all", "--yes").exits(2).Stderr, "btp-cleanup")
	assert.Contains(t, f.run("rnu").exits(2).Stderr, "run")

	assert.Empty(t, f.member.Audit().Strings())
	assert.Empty(t, f.hub.Audit().Writes().Strings())
	text, err := os.ReadFile(taken)
	require.NoError(t, err)
	assert.Equal(t, "precious", string(text))
}

func TestSettingsComeFromTheConfigFolderAndNeverTheWorkingFolder(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial, "env=dev")
	f.hub.Register("other", f.member.Unreachable(), btpTrial, "env=prod")
	const settings = "\ufeff---\r\n# ours\r\nselector: env=dev\r\nset: [active=true]\r\nreason: from the file\r\n"
	f.cli.WriteFile("config.yaml", settings)
	f.run("plan", "btp-cleanup").exits(2)

	f.cli.WriteFile(".config/fleetsweep/config.yaml", settings)
	f.cli.WriteFile("Library/Application Support/fleetsweep/config.yaml", settings)
	f.cli.Env = append(f.cli.Env, "FLEETSWEEP_REASON=from a variable")
	plan := f.run("plan", "btp-cleanup").exits(0)
	assert.Equal(t, map[string]result.Outcome{f.member.Name: result.Clean}, plan.outcomes())
	assert.Equal(t, "from a variable", plan.report().LastRun().Reason)
}

func TestApplyFindsTheHubInThePlanButTakesNoTrustFromIt(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.member.OperateBTP(0)
	insecure := sandbox.MemberSecret(f.member.Name, f.member.Access, btpTrial)
	delete(insecure.Object, "data")
	f.hub.ApplyObjects(sandbox.With(insecure, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: c}}]
clusters: [{name: c, cluster: {insecure-skip-tls-verify: true, server: "`+f.member.URL+`"}}]
users: [{name: c, user: {token: "`+f.member.Token+`"}}]`, "stringData", "kubeconfig"))
	hub := f.cli.WriteFile("hub.kubeconfig", string(f.hub.Kubeconfig()))
	f.useHub(f.hub.Unreachable())
	plan := f.run(btpArgs("plan", "--kubeconfig", filepath.Base(hub), "--allow-insecure-tls")...).exits(0)

	f.cli.Env = append(f.cli.Env, "FLEETSWEEP_KUBECONFIG="+f.hub.Unreachable().KubeconfigFile(t), "FLEETSWEEP_NAMESPACE=elsewhere")
	apply := f.run("apply", plan.reportPath, "--yes").exits(1)
	assert.Equal(t, result.CauseUnsafeCredentials, apply.cluster(f.member.Name).Reason)

	require.NoError(t, os.Rename(hub, hub+".moved"))
	f.run("retry", apply.reportPath, "--yes", "--allow-insecure-tls", "--kubeconfig", hub+".moved").exits(0)
	assert.Empty(t, btpObjects(f.member))
}

func TestApplyChecksTheDigestThatPlanPrinted(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	f.member.OperateBTP(0)
	plan, other := f.run(btpArgs("plan")...).exits(0), f.run(btpArgs("plan")...).exits(0)
	_, digest, _ := strings.Cut(plan.Stderr, "Digest: ")
	digest = strings.TrimSpace(digest)

	assert.Contains(t, f.run("apply", other.reportPath, "--yes", "--digest", digest).exits(2).Stderr, "does not have the digest")
	f.run("apply", plan.reportPath, "--yes", "--digest", "").exits(2)
	assert.Empty(t, f.member.Audit().Writes().Strings())

	apply := f.run("apply", plan.reportPath, "--yes", "--digest", digest).exits(0)
	assert.Equal(t, digest, apply.report().LastRun().Digest)
	assert.Empty(t, btpObjects(f.member))
	assert.Contains(t, f.run("apply", apply.reportPath, "--yes").exits(2).Stderr, "not a plan")
}

func TestAPolicyAndAPlanInEachOthersPlaceAreRecognised(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	plan := f.run(btpArgs("plan")...).exits(0)
	f.cli.WriteFile("mine.yaml", "kind: Policy\n")

	assert.Contains(t, f.run("run", plan.reportPath, "--all", "--yes").exits(2).Stderr, "give it to apply")
	assert.Contains(t, f.run("plan", "mine", "--all").exits(2).Stderr, "did you mean the file mine.yaml?")
	for _, policy := range []string{"btp-cleanup", "mine.yaml"} {
		assert.Contains(t, f.run("apply", policy, "--yes").exits(2).Stderr, "a policy goes to plan or run")
	}
}
