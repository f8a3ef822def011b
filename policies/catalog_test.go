package policies_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func including(entries ...string) string {
	return head + "  steps:\n    - " + strings.Join(entries, "\n    - ") + "\n"
}

// reopen takes a policy through a report, to a catalog that has no files.
func reopen(t *testing.T, catalog *policies.Catalog, p policies.Policy) policies.Policy {
	t.Helper()
	text, err := json.Marshal(p.Saved())
	require.NoError(t, err)
	var saved policies.Saved
	require.NoError(t, json.Unmarshal(text, &saved))
	again, err := catalog.WithoutFiles().Reopen(saved)
	require.NoError(t, err)
	assert.Equal(t, p.Saved(), again.Saved())
	return again
}

func TestIncludesAreSplicedInAndSavedWithThePolicy(t *testing.T) {
	path := writeFiles(t,
		"p.yaml", head+`  parameters: [{name: plans, type: list}]
  steps:
    - {include: btp-cleanup, set: {plans: "${plans}", active: true}}
    - {include: lib/outer.yaml, name: shared}
`,
		"lib/outer.yaml", including("include: widgets.yaml"),
		"lib/widgets.yaml", widgets)
	p, err := builtin.Catalog().Open(path, map[string]string{"plans": "free,trial"})
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(filepath.Dir(path)))
	again := reopen(t, builtin.Catalog(), p)

	var names []string
	for _, s := range resolve(t, again) {
		names = append(names, s.Name)
	}
	assert.Equal(t, []string{"btp-cleanup/bindings", "btp-cleanup/reference-instances", "btp-cleanup/instances", "btp-cleanup/parameter-secrets", "shared/test/widgets"}, names)
	assert.Equal(t, resolve(t, p), resolve(t, again))

	member := func(plan, env string) policies.Member {
		return policies.Member{Labels: map[string]string{"kyma-project.io/broker-plan-name": plan, "env": env}}
	}
	assert.NoError(t, again.Eligible(member("free", "dev"), now))
	assert.ErrorContains(t, again.Eligible(member("aws", "dev"), now), "its plan is aws")
	assert.ErrorContains(t, again.Eligible(member("free", "prod"), now), "env=dev")
}

func TestABadIncludeIsRefused(t *testing.T) {
	var deep, wide []string
	for i := range policies.MaxIncludeDepth + 2 {
		deep = append(deep, fmt.Sprintf("%d.yaml", i), including(fmt.Sprintf("include: %d.yaml", i+1)))
	}
	for i := range policies.MaxIncludes + 1 {
		wide = append(wide, fmt.Sprintf("{include: w.yaml, name: n%d}", i))
	}
	half := widgets + strings.Repeat("#", policies.MaxFileSize/2)
	for says, files := range map[string][]string{
		"includes itself":             {"a.yaml", including("include: b.yaml"), "b.yaml", including("include: ./a.yaml")},
		"more than 8 deep":            deep,
		"64 includes at most":         {"a.yaml", including(wide...), "w.yaml", widgets},
		"1 MiB at most":               {"a.yaml", including(wide[:2]...), "w.yaml", half},
		"did you mean btp-cleanup?":   {"a.yaml", including("include: btp-claenup")},
		"no such file":                {"a.yaml", including("include: b.yaml")},
		"a name of its own":           {"a.yaml", including("include: btp-cleanup", "include: btp-cleanup")},
		"did you mean plans?":         {"a.yaml", including("{include: btp-cleanup, set: {plan: a}}")},
		"the value is empty":          {"a.yaml", including(`{include: btp-cleanup, set: {plans: ""}}`)},
		"known only inside a step":    {"a.yaml", including(`{include: btp-cleanup, set: {plans: "${member}"}}`)},
		"b.yaml:11: ":                 {"a.yaml", including("include: b.yaml"), "b.yaml", strings.Replace(widgets, "team=web", "", 1)},
		"include takes no parameters": {"a.yaml", including("include: ${v}") + "  parameters: [{name: v, default: b.yaml}]"},
	} {
		_, err := builtin.Catalog().Open(writeFiles(t, files...), nil)
		assert.ErrorContains(t, err, says)
		assert.ErrorContains(t, err, files[0]+":")
	}
}

// namesInFile is a built-in policy that deletes the ConfigMaps that a file names.
var namesInFile = policies.NewCatalog(policies.Definition{
	Name:       "named",
	Parameters: []policies.Parameter{{Name: "file", Type: policies.Path}},
	Read: func(values policies.Values) (string, error) {
		text, err := os.ReadFile(values["file"])
		return string(text), err
	},
	Build: func(_ policies.Values, source string) (policies.Rules, error) {
		return policies.Rules{Steps: []step.Step{{Name: "a", Delete: []step.Target{{Resource: "configmaps", Names: strings.Fields(source)}}}}}, nil
	},
})

func TestAPathIsRelativeToWhereItIsWritten(t *testing.T) {
	path := writeFiles(t,
		"p.yaml", including("{include: lib/pass.yaml, name: given, set: {file: names}}", "include: lib/pass.yaml"),
		"lib/pass.yaml", including(`{include: named, set: {file: "${file}"}}`)+"  parameters: [{name: file, type: path, default: names}]",
		"names", "outer", "lib/names", "inner")
	p, err := namesInFile.Open(path, nil)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(filepath.Dir(path)))

	steps := resolve(t, reopen(t, namesInFile, p))
	assert.Equal(t, []string{"outer"}, steps[0].Delete[0].Names)
	assert.Equal(t, []string{"inner"}, steps[1].Delete[0].Names)
}

func TestACatalogWithoutFilesReadsNone(t *testing.T) {
	path := writeFiles(t, "p.yaml", widgets)
	_, err := namesInFile.WithoutFiles().Open(path, nil)
	assert.ErrorContains(t, err, "no built-in policy")
	_, err = namesInFile.WithoutFiles().Open("named", map[string]string{"file": path})
	assert.ErrorContains(t, err, "none can be read here")
}

func TestStepsMakeAPolicyEvenUnderABuiltInsName(t *testing.T) {
	steps := []step.Step{{Name: "a", Keep: []step.KeepMark{}, Delete: []step.Target{{Resource: "pods", OlderThan: step.NewDuration(time.Hour)}}}}
	p, err := policies.FromSteps("btp-cleanup", steps)
	require.NoError(t, err)
	assert.Equal(t, step.Resolve(steps, now), resolve(t, reopen(t, builtin.Catalog(), p)))

	steps[0].Delete[0].Names = []string{}
	_, err = policies.FromSteps("p", steps)
	assert.ErrorContains(t, err, "steps[0].delete[0].names")
	_, err = policies.FromSteps("p", nil)
	assert.ErrorContains(t, err, "no steps")
}

func TestASavedFilterThatIsUnknownIsNotDropped(t *testing.T) {
	_, err := builtin.Catalog().Reopen(policies.Saved{
		Name: "p", Origin: policies.OriginSteps,
		Source: `[{"name": "a", "delete": [{"resource": "pods", "all": true, "onlyIdle": true}]}]`,
	})
	assert.ErrorContains(t, err, "onlyIdle")
}
