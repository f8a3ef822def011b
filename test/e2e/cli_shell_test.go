package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestCompletion(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	f.hub.Register("trial-7", f.member.Unreachable(), btpTrial)
	plan := f.run(btpArgs("plan")...).exits(1)

	for line, want := range map[string]string{
		"run btp":                                   "btp-cleanup",
		"plan x --from ky":                          "kyma",
		"plan x --from fi":                          "files=",
		"plan x --cluster ":                         "member-1 trial-7",
		"run x --exclude member-1,t":                "member-1,trial-7",
		"run x --context ":                          "sandbox",
		"run x --fail-on forced,k":                  "forced,kept",
		"report x --outcome st":                     "stuck",
		"report x -o j":                             "json junit",
		"retry " + plan.reportPath + " --cluster t": "trial-7",
	} {
		offered, _, _ := strings.Cut(f.run(strings.Split("__complete "+line, " ")...).exits(0).Stdout, "\n:")
		assert.Equal(t, strings.Fields(want), strings.Fields(offered), line)
	}

	f.cli.Env = append(f.cli.Env, "FLEETSWEEP_CONFIG=absent.yaml")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, f.run("completion", shell).exits(0).Stdout, "__complete", shell)
	}
}

func TestWorksAsAKubectlPlugin(t *testing.T) {
	t.Parallel()
	f := newBTPFixture(t, 1)
	addBTPPair(f.member)
	plugins := t.TempDir()
	for _, name := range []string{"kubectl-fleetsweep", "kubectl_complete-fleetsweep"} {
		require.NoError(t, os.Symlink(f.cli.Program, filepath.Join(plugins, name)))
	}
	f.cli.Program, f.cli.Env = sandbox.Tool(t, "kubectl"), append(f.cli.Env, "PATH="+plugins)

	help := f.run("fleetsweep", "retry", "--help").exits(0).Stdout
	assert.Contains(t, help, "  kubectl fleetsweep retry REPORT.json")
	assert.NotContains(t, help, "  fleetsweep retry")
	assert.Contains(t, f.run("__complete", "fleetsweep", "run", "btp").exits(0).Stdout, "btp-cleanup\n")

	stuck := f.run(append([]string{"fleetsweep"}, btpArgs("run", "--yes", "--wait", "0s", "--report", "run.json")...)...).exits(1)
	assert.Contains(t, stuck.Stdout, "kubectl fleetsweep retry run.json")
	f.run("fleetsweep", "retry", "run.json", "--yes", "--force", "--wait", "0s").exits(0)
	assert.Empty(t, btpObjects(f.member))
}
