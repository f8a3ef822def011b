package policies_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

func examples(tb testing.TB) map[string]string {
	tb.Helper()
	paths, err := filepath.Glob("../examples/policies/*.yaml")
	require.NoError(tb, err)
	require.NotEmpty(tb, paths)
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(tb, err)
		texts[path] = string(text)
	}
	return texts
}

func TestTheSchemaAgreesWithTheLoader(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(policies.Schema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("policy.json", document))
	schema := compiler.MustCompile("policy.json")
	validate := func(text string) error {
		// This converter reads YAML 1.1, in which a plain "on" is true.
		converted, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "  on: ", `  "on": `)))
		require.NoError(t, err)
		instance, err := jsonschema.UnmarshalJSON(bytes.NewReader(converted))
		require.NoError(t, err)
		return schema.Validate(instance)
	}

	for path, text := range examples(t) {
		_, err := builtin.Catalog().Describe(path, nil)
		assert.NoError(t, err)
		assert.NoError(t, validate(text), path)
	}
	valid := strings.Replace(widgets, "123", "web", 1)
	require.NoError(t, validate(valid))
	for old, with := range map[string]string{
		"selector:": "selecter:", "team=web": `""`, "[preview-*]": "[]", "7d": "soon", "then: keep": "then: stay",
		"wait: 5m": "include: a.yaml", "kind: Policy": "kind: Sweep", "- name: widgets": "- settle: 1s",
	} {
		assert.Error(t, validate(strings.Replace(valid, old, with, 1)), with)
	}
}
