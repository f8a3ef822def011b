package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const sprockets = "sprockets.example.com"

// deleteWords runs delete with a new report. The line is split at spaces, and more arguments follow as they are.
func (f *fixture) deleteWords(line string, more ...string) *invocation {
	f.t.Helper()
	return f.run(slices.Concat([]string{"delete", "--report", filepath.Join(f.t.TempDir(), "report.json")}, strings.Fields(line), more)...)
}

func leakedConfigMap(namespace, name string) *sandbox.Object {
	return sandbox.With(sandbox.NewObject("v1", "ConfigMap", namespace, name), "true", "metadata", "labels", "leak")
}

func sprocket(namespace, name string) *sandbox.Object {
	return sandbox.NewObject("example.com/v1", "Sprocket", namespace, name)
}

func TestDeleteChoosesMembersBeforeTheSeparatorAndObjectsAfterIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2, "env=dev")
	first, second := f.members[0], f.members[1]
	f.hub.Register("prod", first.Unreachable(), "env=prod")
	first.Create(leakedConfigMap("team-a", "one"), leakedConfigMap("team-b", "other"), sandbox.NewObject("v1", "ConfigMap", "team-a", "plain"))
	second.Create(sandbox.With(leakedConfigMap("team-a", "held"), "true", "metadata", "labels", "fleetsweep.io/keep"))
	const words = " -- configmaps -n team-a -l leak=true"

	plan := f.deleteWords("-l env=dev --dry-run --yes" + words).exits(0)
	assert.Equal(t, map[string]result.Outcome{first.Name: result.Planned, second.Name: result.Kept}, plan.outcomes())
	f.cli.Stdin = "\ufeff" + strings.ReplaceAll(f.deleteWords("--print-policy"+words).exits(0).Stdout, "\n", "\r\n")
	piped := f.run("plan", "-", "-l", "env=dev").exits(0)
	assert.Equal(t, plan.cluster(first.Name).Objects, piped.cluster(first.Name).Objects)
	f.cli.Stdin = ""

	asked := &invocation{t: t, process: f.cli.StartOnTerminal(strings.Fields("delete -l env=dev" + words)...)}
	asked.process.WaitForOutput("Apply delete on 1 member? [y/N]")
	asked.answer("n\n").exits(2)
	assert.Empty(t, first.Audit().Writes().Strings())

	f.run("apply", piped.reportPath, "--yes").exits(0)
	assert.True(t, first.Gone("configmaps", "team-a/one"))
	assert.Equal(t, result.Clean, f.run("apply", plan.reportPath, "--yes").exits(0).cluster(first.Name).Outcome)

	f.deleteWords("-l env=dev --yes -- cm -A -l leak=true --older-than 1h").exits(0)
	assert.True(t, first.Alive("configmaps", "team-b/other"), "it is too young")
	f.deleteWords("-l env=dev --yes -- cm -A -l leak=true").exits(0)
	assert.True(t, first.Gone("configmaps", "team-b/other"))
	assert.True(t, first.Alive("configmaps", "team-a/plain"))
	assert.True(t, second.Alive("configmaps", "team-a/held"))

	named := f.deleteWords("-l env=dev --yes -- cm/plain secret/absent -n team-a").exits(0)
	assert.Equal(t, map[string]result.Outcome{first.Name: result.Deleted, second.Name: result.Clean}, named.outcomes())
	assert.True(t, first.Gone("configmaps", "team-a/plain"))
}

func TestDeletePage(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "env=dev")
	f.member.Create(leakedConfigMap("team-a", "one"), leakedConfigMap("team-b", "other"), sandbox.NewObject("v1", "ConfigMap", "team-a", "plain"))
	page := f.openPage("docs/delete.md")

	page.run("-n team-a", " -- ", " --yes -- ").exits(0) // There is no terminal to ask on.
	assert.True(t, f.member.Gone("configmaps", "team-a/one"))
	assert.True(t, f.member.Alive("configmaps", "team-b/other"))

	assert.Equal(t, map[string]string{f.member.Name: "planned"}, page.run("--dry-run").exits(0).verdicts())
	assert.True(t, f.member.Gone("configmaps", "team-b/other"))

	f.member.Create(leakedConfigMap("team-b", "late"))
	assert.Contains(t, page.run("--print-policy").exits(0).Stdout, "1 ConfigMap")
	assert.True(t, f.member.Alive("configmaps", "team-b/late"))
	assert.True(t, f.member.Alive("configmaps", "team-a/plain"))
}

func TestDeleteOfACustomKindNeverAssumesAllNamespaces(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	namespaced, global := f.members[0], f.members[1]
	namespaced.Install(sandbox.CRD{Name: sprockets, Kind: "Sprocket"})
	global.Install(sandbox.CRD{Name: sprockets, Kind: "Sprocket", ClusterScoped: true})
	namespaced.Create(sprocket("a", "x"), sprocket("b", "x"), sandbox.With(sprocket("b", "free"), "free", "spec", "tier"))
	global.Create(sprocket("", "x"), sprocket("", "y"))

	assert.Equal(t, result.Failed, f.deleteWords("--all --yes -- sprocket --all -n c").exits(1).cluster(global.Name).Outcome)
	assert.Len(t, global.Keys(sprockets), 2, "-n cannot narrow these")
	assert.Contains(t, f.deleteWords("--all --yes -- Sprocket x").exits(1).cluster(namespaced.Name).Message, "are namespaced")
	assert.Equal(t, []string{"y"}, global.Keys(sprockets))
	run := f.deleteWords("--all --yes -- sprockets --all").exits(1)
	assert.Equal(t, map[string]result.Outcome{namespaced.Name: result.Blocked, global.Name: result.Deleted}, run.outcomes())
	assert.Contains(t, run.cluster(namespaced.Name).Message, "give -n NAMESPACE or -A")
	f.run("retry", run.reportPath, "--yes", "--force").exits(1)
	f.deleteWords("--all --yes -- sprockets --where", `object.spec.tier == "free"`).exits(1)
	assert.Empty(t, namespaced.Audit().Writes().Strings())

	f.deleteWords("--all --yes -- sprockets -A --where", `object.spec.tier == "free"`).exits(0)
	assert.ElementsMatch(t, []string{"a/x", "b/x"}, namespaced.Keys(sprockets))

	namespaced.Patch(sprockets, "a/x", `{"metadata":{"finalizers":["example.com/cleanup"]}}`)
	const stuck = " --cluster member-1 --yes --wait 0s -- sprockets x -n a"
	assert.Contains(t, f.deleteWords("--force"+stuck).exits(1).Stderr, "--finalizer")
	f.deleteWords(stuck + " --finalizer example.com/*").exits(1)
	assert.True(t, namespaced.Terminating(sprockets, "a/x"))
	assert.Equal(t, result.Forced, f.deleteWords("--force"+stuck+" --finalizer example.com/*").exits(0).cluster(namespaced.Name).Outcome)
	assert.Equal(t, []string{"b/x"}, namespaced.Keys(sprockets))

	// One manifest fits both members.
	global.Create(sprocket("", "x"), sprocket("", "y"))
	namespaced.Create(sprocket("a", "x"), leakedConfigMap("a", "settings"), leakedConfigMap("b", "settings"))
	f.cli.Stdin = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}\n---\n{apiVersion: example.com/v1, kind: Sprocket, metadata: {name: x}}"
	f.deleteWords("--all --yes -- -f - -n a").exits(0)
	assert.Equal(t, []string{"b/x"}, namespaced.Keys(sprockets))
	assert.Equal(t, []string{"y"}, global.Keys(sprockets))
	assert.True(t, namespaced.Gone("configmaps", "a/settings"))
	assert.True(t, namespaced.Alive("configmaps", "b/settings"))
	file := f.cli.WriteFile("all.yaml", sandbox.CRD{Name: sprockets, Kind: "Sprocket"}.YAML()+"\n---\n{apiVersion: example.com/v1, kind: Sprocket, metadata: {name: 'y'}}")
	f.deleteWords("--cluster member-2 --yes -- -f", file).exits(0)
	assert.True(t, global.Gone(sandbox.CRDs, sprockets))
}

func TestDeleteBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	onHub := f.hub.Mark()
	for line, want := range map[string]string{
		"delete -l env=dev cm -n a -l leak=true":         "  fleetsweep delete -l env=dev -- cm -n a -l leak=true\n",
		"delete --all --yes -f app.yaml":                 "  fleetsweep delete --all --yes -- -f app.yaml\n",
		"delete --all --yes -- cm --all":                 "  fleetsweep delete --all --yes -- cm --all -n NAMESPACE\n",
		"delete --all --yes -- -f absent.yaml":           "absent.yaml",
		"delete --all --yes -- -f -":                     "stdin holds no object",
		"delete --yes -- cm x -n a":                      "no members are chosen",
		"delete --all -- cm x -n a":                      "pass --yes",
		"delete --clusters-from - --yes -- -f - -n shop": "stdin can be read only once",
		"plan - --clusters-from -":                       "stdin can be read only once",
		"plan - --all":                                   "(stdin):1: the file holds no policy",
	} {
		assert.Contains(t, f.run(strings.Fields(line)...).exits(2).Stderr, want, line)
	}
	assert.Contains(t, f.run("delete", "--", "cm", "--help").exits(0).Stdout, "After --:")
	for line, want := range map[string]string{
		"--all ":                  "--",
		"--all -- confi":          "configmaps",
		"--all -- -n a pods,secr": "pods,secrets",
		"--all -- cm --fi":        "--filename --finalizer",
		"--all -- -f ":            "yaml yml json",
		"--all -- -n ":            "",
		"--all -- cm ":            "",
	} {
		offered, _, _ := strings.Cut(f.run(strings.Split("__complete delete "+line, " ")...).exits(0).Stdout, ":")
		assert.Equal(t, strings.Fields(want), strings.Fields(offered), line)
	}
	assert.Empty(t, f.hub.AuditSince(onHub).Strings())
	assert.Empty(t, f.member.Audit().Strings())

	// What delete assumes without a request is what a real server says.
	lists, err := f.member.Client.Discovery().ServerPreferredResources()
	require.NoError(t, err)
	for _, list := range lists {
		for _, r := range list.APIResources {
			if scope := names.ScopeOf(r.Name); scope != names.UnknownScope {
				assert.Equal(t, r.Namespaced, scope == names.Namespaced, r.Name)
			}
		}
	}
}
