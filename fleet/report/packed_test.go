package report

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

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

func TestPropertyPackingLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	word := func() string { return []string{"", "a", "b", "\x00\"\u202e"}[random.IntN(4)] }
	steps := [][]step.Step{nil, {{Name: "s"}}, {{Name: "s", Owns: []string{}}}, {{Name: "s", Wait: step.NewDuration(0)}, {Name: "t"}}}
	for range 50 {
		r := pendingRun("a", "b", "c", "d", "e", "f", "g", "h", "i", "j")
		for i := range r.Clusters {
			c := &r.Clusters[i]
			c.Steps = steps[random.IntN(len(steps))]
			for n := range random.IntN(30) {
				c.Objects = append(c.Objects, result.Object{
					Group: word(), Namespace: word(), Name: word(), UID: types.UID(fmt.Sprint(n)),
					Message: word(), With: types.UID(word()), Terminating: random.IntN(2) == 0,
				})
			}
		}
		r.Summarize()
		path := filepath.Join(t.TempDir(), "report.json")
		require.NoError(t, r.Save(path))
		loaded, err := LoadPacked(path)
		require.NoError(t, err)
		require.Equal(t, r.Digest(), loaded.Digest())

		digest, details := r.Digest(), &Details{}
		for i := range r.Clusters {
			require.NoError(t, details.Pack(&r.Clusters[i]))
		}
		require.Equal(t, digest, details.Of(r).Digest())
	}
}
