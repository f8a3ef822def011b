package policies_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var now = time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)

// head takes up four lines.
const head = "apiVersion: fleetsweep.io/v1\nkind: Policy\nmetadata: {name: test}\nspec:\n"

// writeFiles writes pairs of a name and a text into a new folder, and returns the path of the first.
func writeFiles(t *testing.T, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		path := filepath.Join(dir, pairs[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(pairs[i+1]), 0o600))
	}
	return filepath.Join(dir, pairs[0])
}

func openText(t *testing.T, text string, set map[string]string) (policies.Policy, error) {
	t.Helper()
	return builtin.Catalog().Open(writeFiles(t, "p.yaml", text), set)
}

func resolve(t *testing.T, p policies.Policy) []step.Step {
	t.Helper()
	resolution, err := p.Resolve(t.Context(), policies.Env{Member: policies.Member{Name: "trial-7"}, Now: now})
	require.NoError(t, err)
	return resolution.Steps
}

func stepsOf(t *testing.T, text string, set map[string]string) []step.Step {
	t.Helper()
	p, err := openText(t, text, set)
	require.NoError(t, err)
	return resolve(t, p)
}
