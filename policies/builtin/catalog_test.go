package builtin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// A built-in policy's steps are not validated when it is opened, since that would compile CEL at every start.
func TestBuiltInStepsAreValidWithTheDefaults(t *testing.T) {
	for _, d := range Catalog().Definitions() {
		if d.Read != nil {
			continue // its steps come from a file, and it has tests of its own
		}
		t.Run(d.Name, func(t *testing.T) {
			values := policies.Values{}
			for _, p := range d.Parameters {
				if p.Default != "" {
					values[p.Name] = p.Default
				} else if !p.Optional {
					values[p.Name] = "example.com"
				}
			}
			_, err := Catalog().Open(d.Name, values)
			require.NoError(t, err, "a default fails its own check")

			rules, err := d.Build(values, "")
			require.NoError(t, err)
			assert.NotEmpty(t, rules.Steps)
			assert.Empty(t, step.Validate(rules.Steps, field.NewPath("steps")))
		})
	}
}

func TestBTPGuardsAreIndexedAndReadNoSecretData(t *testing.T) {
	for _, source := range []string{btpBinds, btpWatches} {
		match, err := step.Compile(source)
		require.NoError(t, err)
		assert.NotNil(t, match.Join, source)
		assert.False(t, match.NeedsBody(step.ObjectVar), source)
	}
}
