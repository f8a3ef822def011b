package report

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func TestPackedReportsAreTheSameAsLoadedOnes(t *testing.T) {
	first, second := pendingRun("a", "b"), pendingRun("b", "c", "d")
	for _, r := range []*Report{first, second} {
		for i := range r.Clusters {
			c := &r.Clusters[i]
			c.Outcome, c.Approval, c.Steps = result.Forced, &result.Approval{}, []step.Step{{Name: "s", Owns: []string{}}}
			c.Objects, c.Decisions = []result.Object{{Ref: forced(c.Name).Ref}}, []result.Decision{forced(r.Runs[0].ID)}
			c.Leftovers, c.Absent = []step.Leftover{{Name: "\u202e"}}, []string{"widgets"}
		}
	}
	second.Clusters[2].Outcome, second.Clusters[2].Absent = result.Stuck, nil
	first.Summarize()
	paths := []string{filepath.Join(t.TempDir(), "1.json"), filepath.Join(t.TempDir(), "2.json")}
	require.NoError(t, first.Save(paths[0]))
	require.NoError(t, second.Save(paths[1]))

	one, err := LoadPacked(paths[0])
	require.NoError(t, err)
	assert.Empty(t, one.Outline.Clusters[0].Objects)
	assert.Equal(t, first.Clusters[0].Objects, one.Member(&one.Outline.Clusters[0]).Objects)
	assert.Equal(t, first.Digest(), one.Digest())

	edited, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	unknown := filepath.Join(t.TempDir(), "edited.json")
	require.NoError(t, os.WriteFile(unknown, bytes.Replace(edited, []byte(`"owns"`), []byte(`"own"`), 1), 0o600))
	_, err = LoadPacked(unknown)
	assert.ErrorContains(t, err, "the report was edited")

	both, err := LoadPacked(paths...)
	require.NoError(t, err)
	merged, err := Merge(first, second)
	require.NoError(t, err)
	assert.Equal(t, merged.Digest(), both.Digest())
}
