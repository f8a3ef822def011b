package report

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func pendingRun(names ...string) *Report {
	r := &Report{
		APIVersion: APIVersion, Kind: Kind, Mode: ModeRun, Policy: policies.Saved{Name: "p"},
		Selection: inventory.Selection{All: true}, Runs: []Run{{ID: "run-" + names[0], Command: "run", Started: noon}},
	}
	for _, name := range names {
		r.Clusters = append(r.Clusters, result.Cluster{Name: name, Outcome: result.Pending})
	}
	r.Summarize()
	return r
}

func forced(name string) result.Decision {
	return result.Decision{Kind: "Widget", Name: name, UID: "uid", Action: result.ActionForced, Finalizers: []string{name}}
}

// killedJournal returns the journal of a run that decided to force two objects.
func killedJournal(t testing.TB) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "r.json")
	j, err := Begin(path, pendingRun("a", "b"))
	require.NoError(t, err)
	require.NoError(t, j.Commit(result.Event{Cluster: "a", Decisions: []result.Decision{forced("one")}}))
	require.NoError(t, j.Commit(result.Event{Cluster: "a", Decisions: []result.Decision{forced("two")}}))
	data, err := os.ReadFile(JournalPath(path))
	require.NoError(t, err)
	require.NoError(t, j.Finish(AsPacked(pendingRun("a", "b"))))
	return data
}

func load(t *testing.T, name string, data []byte) (*Report, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return Load(strings.TrimSuffix(path, journalSuffix))
}

func TestAJournalCutAnywhereKeepsEveryCommittedLine(t *testing.T) {
	journal := killedJournal(t)
	for end := bytes.IndexByte(journal, '\n') + 1; end <= len(journal); end++ {
		r, err := replay(bytes.NewReader(journal[:end]))
		require.NoError(t, err, "cut at %d", end)
		require.GreaterOrEqual(t, len(r.Clusters[0].Decisions), bytes.Count(journal[:end], []byte("\n"))-1, "cut at %d", end)
	}
}

func TestADamagedLineBeforeTheLastIsAnError(t *testing.T) {
	_, err := load(t, "r.json.journal", bytes.Replace(killedJournal(t), []byte(`"one"`), []byte(`"one`), 1))
	require.ErrorContains(t, err, "line 2 is damaged")
}

func TestAJournalBecomesItsReport(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "r.json")
	r := pendingRun("a")
	j, err := Begin(path, r)
	require.NoError(t, err)
	require.True(t, InProgress(path))
	_, err = Begin(path, r)
	require.ErrorIs(t, err, fs.ErrExist)

	require.NoError(t, j.Finish(AsPacked(r)))
	require.False(t, InProgress(path))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 1)
	info, err := files[0].Info()
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	require.ErrorIs(t, r.Save(path), fs.ErrExist)

	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("sha256:%x", sha256.Sum256(saved)), r.Digest())
}

func TestAReportAsPeopleSaveItHasTheSameDigest(t *testing.T) {
	r := pendingRun("a", "b\u202e\u009b")
	var saved bytes.Buffer
	require.NoError(t, r.Encode(&saved))
	require.NotContains(t, saved.String(), "\u202e")
	loaded, err := load(t, "r.json", []byte("\ufeff"+strings.ReplaceAll(saved.String(), "\n", "\r\n\r\n")))
	require.NoError(t, err)
	require.Equal(t, r.Digest(), loaded.Digest())
}

func TestLoadRefusesWhatItDoesNotUnderstand(t *testing.T) {
	var saved bytes.Buffer
	require.NoError(t, pendingRun("a", "b").Encode(&saved))
	for _, edit := range [][3]string{
		{`"all"`, `"everything"`, `unknown object member name "everything" within "/selection"`},
		{`"mode": "run"`, `"mode": "run", "mode": "plan"`, "line 4: not a report, which is JSON: duplicate"},
		{`"mode": "run"`, `"mode": run`, "line 4"},
		{`"mode": "run"`, `"mode": "plan"`, `pin ""`},
		{"fleetsweep.io/v1", "fleetsweep.io/v9", "not a report"},
		{"\n  ]\n}", "]}{}", "more after the report"},
		{`"name":"b"`, `"name":"a"`, "listed twice"},
		{`"outcome":"pending"`, `"outcome":"fine"`, "not an outcome"},
	} {
		_, err := load(t, "r.json", []byte(strings.Replace(saved.String(), edit[0], edit[1], 1)))
		require.ErrorContains(t, err, edit[2])
	}
}

// endless is a stream of one byte.
type endless byte

func (b endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(b)}, len(p))), nil
}

func TestAStreamThatNeverEndsIsRefusedEarly(t *testing.T) {
	for start, rest := range map[string]endless{"": 0, " ": ' ', "[": '[', `{"kind": "`: 'a', `{"summary": {"clean": `: '1'} {
		for _, decode := range []func(io.Reader) (*Report, error){Read, replay} {
			stream := &io.LimitedReader{R: io.MultiReader(strings.NewReader(start), rest), N: 4 * maxTokenBytes}
			_, err := decode(stream)
			require.ErrorContains(t, err, "not a report", start)
			require.Positive(t, stream.N, start)
		}
	}
}

func TestMergeJoinsShardsAndLosesNoDecision(t *testing.T) {
	first, second, again := pendingRun("a"), pendingRun("b"), pendingRun("a")
	first.Selection.Shard, second.Selection.Shard = &inventory.Shard{Index: 0, Count: 3}, &inventory.Shard{Index: 1, Count: 3}
	first.Clusters[0].Decisions = []result.Decision{forced("one")}
	again.Selection, again.Runs[0].ID = first.Selection, "again"
	again.Clusters[0].Outcome, again.Clusters[0].Started = result.Clean, noon

	merged, err := Merge(again, second, first)
	require.NoError(t, err)
	require.Nil(t, merged.Selection.Shard)
	require.Equal(t, Summary{result.Forced: 1, result.Pending: 1}, merged.Summary)
	require.Equal(t, first.Clusters[0].Decisions, merged.Clusters[0].Decisions)
	require.Len(t, merged.Runs, 3)
	require.Contains(t, merged.Warnings[0], "only shards [0 1] of 3")

	second.HubID = "another"
	_, err = Merge(first, second)
	require.ErrorContains(t, err, "hub")
}

func FuzzReplay(f *testing.F) {
	journal := killedJournal(f)
	f.Add(journal)
	f.Add(journal[:len(journal)-9])
	f.Add(slices.Concat(journal, []byte(`{"cluster":"b","replace":{"name":"b","outcome":"clean"}}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := replay(bytes.NewReader(data))
		if err != nil {
			return
		}
		var saved bytes.Buffer
		require.NoError(t, r.Encode(&saved))
		read, err := Read(&saved)
		require.NoError(t, err, "what a journal gives can be saved, and read again")
		require.Len(t, read.Clusters, len(r.Clusters))
		for i := range r.Clusters {
			require.Equal(t, r.Clusters[i].Outcome, read.Clusters[i].Outcome)
			require.Len(t, read.Clusters[i].Decisions, len(r.Clusters[i].Decisions))
		}

		if bytes.HasSuffix(data, []byte("\n")) {
			torn, err := replay(io.MultiReader(bytes.NewReader(data), strings.NewReader(`{"cluster":"a","decisions":[{"na`)))
			require.NoError(t, err)
			require.Equal(t, r.Clusters, torn.Clusters, "a line that a kill has cut short takes nothing with it")
		}
	})
}
