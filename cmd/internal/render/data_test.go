package render_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
