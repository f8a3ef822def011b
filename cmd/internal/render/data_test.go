package render_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	yamlv3 "go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
)

func TestDataKeepsValuesAndShowsHiddenCharacters(t *testing.T) {
	type item struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	}
	for _, format := range []render.Format{render.FormatJSON, render.FormatYAML} {
		for _, items := range [][]item{nil, {}, {{"a\u202eb\u009b", map[string]string{"on": "yes"}}, {Name: "10"}}} {
			var out strings.Builder
			require.NoError(t, render.Data(&out, items, format))
			assert.Regexp(t, `^[ -~\n]+\n$`, out.String())
			var read []item
			require.NoError(t, yaml.Unmarshal([]byte(out.String()), &read))
			assert.Equal(t, items, read)
		}
	}
}

// anyJSON makes values of every shape. Some keys are about as long as YAML allows without a mark.
func anyJSON(depth int) *rapid.Generator[any] {
	text := rapid.OneOf(awkwardText(), rapid.StringMatching(`[yYnN]|O[nN]|[a-zE][\w./-]{0,6}|`))
	shapes := []*rapid.Generator[any]{text.AsAny(), rapid.Int32().AsAny(), rapid.Bool().AsAny(), rapid.Just[any](nil)}
	if depth > 0 {
		key := rapid.OneOf(rapid.String(), rapid.SampledFrom(awkwardPieces), rapid.Map(rapid.IntRange(1020, 1030), func(n int) string { return strings.Repeat("k", n) }))
		inner := anyJSON(depth - 1)
		shapes = append(shapes, rapid.SliceOfN(inner, 0, 3).AsAny(), rapid.MapOfN(key, inner, 0, 3).AsAny())
	}
	return rapid.OneOf(shapes...)
}

func TestPropertyYAMLLibrariesReadWhatTheJSONSays(t *testing.T) {
	checkSeeded(t, func(t *rapid.T) {
		value := rapid.SliceOfN(anyJSON(4), 0, 20).Draw(t, "value")
		want, err := json.Marshal(value)
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, render.Data(&out, value, render.FormatYAML))

		asOlder, err := yaml.YAMLToJSON([]byte(out.String()))
		require.NoError(t, err, out.String())
		require.JSONEq(t, string(want), string(asOlder), "YAML 1.1")
		var read any
		require.NoError(t, yamlv3.Unmarshal([]byte(out.String()), &read))
		asNewer, err := json.Marshal(read)
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(asNewer), "YAML 1.2")
	})
}
