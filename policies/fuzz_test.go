package policies_test

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still give another
	os.Exit(m.Run())
}

// FuzzLoad gives the loader its text as a saved policy, so that no include can reach the file system.
func FuzzLoad(f *testing.F) {
	f.Add(widgets, "a")
	f.Add(withParameter("{name: v, type: list}", `names: &n ["${v}", "${member}"]`+"\n          exceptNames: *n"), "a,b")
	f.Add(withParameter("{name: v}", "where: object.metadata.name == params.v"), `"`)
	for _, text := range examples(f) {
		f.Add(text, "1h")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		source, err := json.Marshal(map[string]string{"file": "p.yaml", "text": text})
		require.NoError(t, err)
		for _, set := range []map[string]string{nil, {"v": value}} {
			p, err := policies.NewCatalog().Reopen(policies.Saved{Origin: policies.OriginFile, Source: string(source), Parameters: set})
			if err != nil {
				require.ErrorContains(t, err, "p.yaml")
				continue
			}
			resolution, err := p.Resolve(t.Context(), policies.Env{Member: policies.Member{Name: "member-name"}, Now: now})
			require.NoError(t, err)

			// What a report keeps must still be valid: no filter is lost on the way.
			saved, err := json.Marshal(resolution.Steps)
			require.NoError(t, err)
			var steps []step.Step
			require.NoError(t, json.Unmarshal(saved, &steps))
			require.NotEmpty(t, steps)
			require.Empty(t, step.Validate(steps, field.NewPath("steps")))
		}
	})
}
