package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// registerEndpoints puts members with these names in the place of the one member, and returns their links.
func (f *fixture) registerEndpoints(names ...string) map[string]*sandbox.Link {
	f.hub.Delete("secrets", f.member.Name)
	links := map[string]*sandbox.Link{}
	for i, link := range f.member.Endpoints(len(names), 0) {
		links[names[i]] = link
		f.hub.Register(names[i], link.Access)
	}
	return links
}

func TestExclusionsAddUpInEveryCommand(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 1)
	links := f.registerEndpoints("in-file", "in-variable", "in-flag", "swept")
	plan := f.run("plan", f.leftoverPolicy(), "--all").exits(0)
	stuck := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--wait", "0s").exits(1)
	requests := func() (n int) {
		return links["in-file"].Stats().Requests + links["in-variable"].Stats().Requests + links["in-flag"].Stats().Requests
	}
	before, plain := requests(), slices.Clone(f.cli.Env)
	f.cli.Env = append(f.cli.Env, "FLEETSWEEP_CONFIG="+f.cli.WriteFile("settings.yaml", "exclude: [in-file]"), "FLEETSWEEP_EXCLUDE=in-variable")

	assert.NotContains(t, f.run("clusters", "--check", "--exclude", "in-flag").exits(0).Stdout, "in-")
	var last *invocation
	for _, command := range [][]string{{"run", f.leftoverPolicy(), "--all"}, {"apply", plan.reportPath}, {"retry", stuck.reportPath}} {
		command = append(command, "--yes", "--wait", "0s", "--max-clusters", "1", "--exclude")
		last = f.run(append(command, "in-flag")...).exits(1)
		assert.Equal(t, result.Stuck, last.cluster("swept").Outcome, command)
		assert.ElementsMatch(t, []string{"in-file", "in-variable", "in-flag"}, last.report().Selection.Exclude, command)
		assert.Contains(t, f.run(append(command, "in-flg")...).exits(2).Stderr, `no member is named "in-flg"`)
	}

	f.cli.Env = plain
	again := f.run("retry", last.reportPath, "--yes", "--cluster", "in-file").exits(0)
	assert.Equal(t, "skipped: not-selected", again.verdicts()["in-file"], "the report keeps the exclusion")
	assert.Equal(t, before, requests())
	f.run("report", stuck.reportPath, last.reportPath).exits(0)
}

func TestGivingOneParameterKeepsTheOthersOfTheSettingsFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, btpTrial)
	settings := f.cli.WriteFile("settings.yaml", "set: [plans=trial, active=false]")
	plan := f.run("plan", "btp-cleanup", "--all", "--config", settings, "--set", "active=true").exits(0)
	assert.Subset(t, plan.report().Policy.Parameters, map[string]string{"plans": "trial", "active": "true"})
}

func TestApplyNarrowsAPlanAndNeverWidensIt(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 1)
	links := f.registerEndpoints("a", "b", "c", "unplanned")
	plan := f.run("plan", f.leftoverPolicy(), "--all", "--exclude", "unplanned").exits(0)
	apply := []string{"apply", plan.reportPath, "--wait", "0s", "--digest", plan.printedDigest(), "--cluster"}

	assert.Contains(t, f.run(append(apply, "a,unplanned", "--yes")...).exits(2).Stderr, `no member "unplanned"`)
	asked := f.cli.StartOnTerminal(append(apply, "a,b", "--exclude", "b")...)
	asked.WaitForOutput("on 1 member? [y/N]")
	asked.Type("n\n")
	asked.Wait()
	require.Empty(t, f.writtenTo())

	run := f.run(append(apply, "a,b", "--exclude", "b", "--yes")...).exits(1)
	assert.Equal(t, map[string]string{"a": "stuck: finalizer", "b": "skipped: not-selected", "c": "skipped: not-selected"}, run.verdicts())
	assert.Equal(t, []string{"a", "b"}, run.report().LastRun().Clusters)
	assert.Equal(t, []string{"b", "unplanned"}, run.report().Selection.Exclude)
	assert.False(t, run.report().Selection.Picks(), "naming a member of a plan does not make it due")

	retried := f.run("retry", run.reportPath, "--yes", "--force", "--wait", "0s", "--cluster", "b,c").exits(1)
	assert.Equal(t, "blocked: not-approved", retried.verdicts()["c"])
	for name, link := range links {
		assert.Equal(t, name == "a", link.Stats().Writes > 0, name)
	}
}

func TestVariableThatSetsNothingIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	plain := slices.Clip(f.cli.Env)
	for variable, advice := range map[string]string{
		"FLEETSWEEP_DRY_RUN=true":        "--dry-run works on the command line only",
		"FLEETSWEEP_YES=true":            "--yes works on the command line only",
		"FLEETSWEEP_MAX_CLUSTER=1":       "did you mean FLEETSWEEP_MAX_CLUSTERS?",
		"FLEETSWEEP_max_objects=1":       "write it as FLEETSWEEP_MAX_OBJECTS",
		"fleetsweep_exclude=member-1":    "write it as FLEETSWEEP_EXCLUDE",
		"FLEETSWEEP_SKIP_PORTAL=true":    "unknown setting",
		"FLEETSWEEP_KEEP_SERVICE_TYPE=x": "unknown setting",
	} {
		f.cli.Env = slices.Concat(plain, []string{variable})
		assert.Contains(t, f.run("run", f.leftoverPolicy(), "--all", "--yes").exits(2).Stderr, advice)
	}
	require.Empty(t, f.member.Audit())

	f.cli.Env = plain
	for _, service := range []string{"FLEETSWEEP", "FLEETSWEEP_METRICS"} {
		for _, name := range []string{"SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP_METRICS", "PORT", "PORT_80_TCP", "PORT_80_TCP_PROTO", "PORT_80_TCP_PORT", "PORT_53_UDP_ADDR"} {
			f.cli.Env = append(f.cli.Env, service+"_"+name+"=80")
		}
	}
	assert.NotContains(t, f.run("run", f.leftoverPolicy(), "--all", "--yes").exits(0).Stderr, "FLEETSWEEP")
	assert.Empty(t, leftoversOn(f.member))
}
