package e2e

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestReportGoesToTheStateFolderAndStdoutHoldsOnlyTheResult(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	run := f.cli.Run(btpArgs("run", "--yes", "-o", "json")...)
	require.Zero(t, run.Code, run)

	printed := regexp.MustCompile(`(?m)^Report: (.+)$`).FindStringSubmatch(run.Stderr)
	require.NotNil(t, printed, run)
	assert.Equal(t, filepath.Join(f.cli.Home, ".local", "state", "fleetsweep"), filepath.Dir(printed[1]))
	text, err := os.ReadFile(printed[1])
	require.NoError(t, err)
	assert.Equal(t, string(text), run.Stdout)
	info, err := os.Stat(printed[1])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

	plan := f.run(btpArgs("plan", "--log-format", "json", "--log-level", "debug")...).exits(0)
	for line := range strings.Lines(plan.Stderr) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
	assert.Contains(t, plan.Stderr, `"outcome":"clean"`)
	assert.Contains(t, plan.Stderr, plan.report().Digest())
}

func TestReportMergesAndFilters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	f.hub.Register("dead-one", f.member.Unreachable(), btpTrial)
	first, second := f.sweepBTP("--shard", "0/2", "--allow-empty"), f.sweepBTP("--shard", "1/2", "--allow-empty")

	merged := f.run("report", first.reportPath, second.reportPath, "--report", filepath.Join(t.TempDir(), "merged.json")).exits(0)
	assert.Equal(t, report.Summary{result.Clean: 1, result.Unreachable: 1}, merged.report().Summary)
	for _, filter := range [][]string{{"--outcome", "unreachable,stuck"}, {"--cluster", "dead-one"}} {
		shown := f.run(append([]string{"report", merged.reportPath, "-o", "csv"}, filter...)...).exits(0).Stdout
		assert.Contains(t, shown, "dead-one")
		assert.NotContains(t, shown, f.member.Name)
	}
	f.run("report", merged.reportPath, "--fail-on", "unreachable").exits(1)
	assert.Contains(t, f.run("report", merged.reportPath, "--cluster", "nobody").exits(2).Stderr, `"nobody"`)
	assert.Contains(t, f.run("report", "absent.json").exits(2).Stderr, "absent.json")

	f.cli.Stdin = "\ufeff# again\r\n" + f.member.Name + " \r\n"
	retry := f.run("retry", merged.reportPath, "--clusters-from", "-", "--yes").exits(0)
	assert.Equal(t, result.Unreachable, retry.cluster("dead-one").Outcome, "carried over, and not judged")
}

func TestNoCredentialReachesALogOrAReport(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	const refusedToken, urlPassword, brokenToken, parameter = "refused-s3cret", "url-s3cret", "broken-s3cret", "parameter-s3cret"
	f.member.Applyf(`{apiVersion: v1, kind: Secret, stringData: {password: %s}, metadata: {namespace: shop, name: parameters,
  finalizers: [%s], labels: {services.cloud.sap.com/watch-secret: "true"}}}`, parameter, sandbox.BTPFinalizer)
	refused, dead := f.member.Access, f.member.Unreachable()
	refused.Token, dead.URL = refusedToken, strings.Replace(dead.URL, "://", "://user:"+urlPassword+"@", 1)
	f.hub.Register("refused", refused, btpTrial)
	f.hub.Register("dead", dead, btpTrial)
	broken := base64.StdEncoding.EncodeToString([]byte(`{"users": [{"name": "u", "user": "` + brokenToken + `"}]}`))
	f.hub.ApplyObjects(sandbox.With(sandbox.MemberSecret("broken", refused, btpTrial), broken, "data", "kubeconfig"))

	f.cli.Env = append(f.cli.Env, "FLEETSWEEP_LOG_LEVEL=debug")
	plan := f.run(btpArgs("plan")...).exits(1)
	run := f.sweepBTP("--force", "--wait", "0s").exits(1)
	require.Equal(t, report.Summary{result.Forced: 1, result.Unreachable: 3}, run.report().Summary)
	outputs := []string{plan.String(), run.String(), f.run("report", plan.reportPath, "-o", "json").exits(0).String()}
	for _, format := range outputFormats {
		outputs = append(outputs, f.run("report", run.reportPath, "-o", format).exits(0).String())
	}
	printed := strings.Join(outputs, "\n")
	for _, secret := range []string{
		f.member.Token, f.hub.Token, refusedToken, urlPassword, brokenToken, parameter, string(f.member.Kubeconfig()),
	} {
		assert.NotContains(t, printed, secret)
		assert.NotContains(t, printed, base64.StdEncoding.EncodeToString([]byte(secret)))
	}
}

var outputFormats = []string{"table", "wide", "json", "yaml", "csv", "markdown", "junit", "html"}
