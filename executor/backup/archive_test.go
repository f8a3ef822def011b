package backup

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const testRun = "20300101-000000-abcdef"

// shelf is a folder for archives, and a key that lies elsewhere.
type shelf struct {
	t    *testing.T
	path string
	keys Keys
}

func newShelf(t *testing.T) *shelf {
	return &shelf{t: t, path: Path(filepath.Join(t.TempDir(), "run.json"), testRun), keys: Keys{File: filepath.Join(t.TempDir(), "config", "backup.key")}}
}

func (s *shelf) writer() *Writer {
	w := NewWriter(s.path, testRun, time.Now().Add(time.Hour), s.keys)
	s.t.Cleanup(func() { w.Close() })
	return w
}

func (s *shelf) parts(member string, committed int) ([]Part, error) {
	identities, err := s.keys.Identities()
	require.NoError(s.t, err)
	archive, err := Open(s.path, testRun, identities)
	if err != nil {
		return nil, err
	}
	s.t.Cleanup(func() { _ = archive.Close() })
	parts, err := archive.Parts(member, committed)
	if err == nil {
		err = Verify(parts)
	}
	return parts, err
}

// object parses YAML. A resource that is not built in belongs to example.com.
func object(t *testing.T, resource, text string) *kube.Object {
	t.Helper()
	r := kube.Resource{Group: "example.com", Version: "v1", Name: "widgets", Kind: "Widget"}
	if resource != r.Name {
		r = kube.BuiltIn(resource)
	}
	body, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	o, err := kube.NewObject(&r, body)
	require.NoError(t, err)
	return o
}

func secret(t *testing.T, name, value string) *Record {
	o, err := kube.NewObject(&kube.Secrets, fmt.Appendf(nil, `{"metadata":{"namespace":"a","name":%q,"uid":%[1]q},"data":{"v":%q}}`, name, value))
	require.NoError(t, err)
	return NewRecord(step.Member, o, nil)
}

func commit(t *testing.T, s *Saver, records ...*Record) int {
	for _, record := range records {
		assert.NoError(t, s.Add(t.Context(), record))
	}
	parts, err := s.Commit(t.Context())
	assert.NoError(t, err)
	return parts
}

func savedNames(t *testing.T, parts []Part) (names []string) {
	all, err := Load(parts, &Filter{})
	require.NoError(t, err)
	for _, contents := range all {
		for _, item := range contents.items {
			names = append(names, item.Name)
		}
	}
	return names
}

func TestNothingToSaveMakesNoFileAndNoKey(t *testing.T) {
	s := newShelf(t)
	w := s.writer()
	assert.Zero(t, commit(t, w.Saver("a")))
	assert.False(t, w.Close())
	assert.NoFileExists(t, s.path)
	assert.NoFileExists(t, s.keys.File)
}

func TestMembersShareAnArchiveThatShowsNothing(t *testing.T) {
	s := newShelf(t)
	w, members := s.writer(), []string{"a", "a/b", "..", strings.Repeat("ü", 200)}
	var saving sync.WaitGroup
	for i, member := range members {
		saving.Go(func() { commit(t, w.Saver(member), secret(t, fmt.Sprint("password-", i), "hunter2")) })
	}
	saving.Wait()
	require.True(t, w.Close())

	for i, member := range members {
		parts, err := s.parts(member, 1)
		require.NoError(t, err)
		assert.Equal(t, []string{fmt.Sprint("password-", i)}, savedNames(t, parts))
	}
	data, err := os.ReadFile(s.path)
	require.NoError(t, err)
	assert.NotContains(t, string(data), "hunter2")
	assert.NotContains(t, string(data), "password")
	for _, path := range []string{s.path, s.keys.File} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
}

func TestAnArchiveThatIsCutAnywhereKeepsWhatWasCommitted(t *testing.T) {
	s := newShelf(t)
	saver := s.writer().Saver("a")
	var ends []int
	for _, name := range []string{"first", "second"} {
		commit(t, saver, secret(t, name, "x"))
		info, err := os.Stat(s.path)
		require.NoError(t, err)
		ends = append(ends, int(info.Size()))
	}
	whole, err := os.ReadFile(s.path)
	require.NoError(t, err)

	for size := 0; size <= ends[1]; size += 64 {
		require.NoError(t, os.WriteFile(s.path, whole[:size], 0o600))
		parts, err := s.parts("a", 0)
		require.NoError(t, err, "cut at %d", size)
		for i, end := range ends {
			require.True(t, size < end || len(parts) > i, "cut at %d", size)
		}
		if _, err = s.parts("a", 2); len(parts) < 2 {
			require.ErrorIs(t, err, ErrDamaged, "cut at %d", size)
		}
	}
}

func TestAChangedByteIsDamageOrHarmless(t *testing.T) {
	s := newShelf(t)
	saver := s.writer().Saver("a")
	commit(t, saver, secret(t, "first", "x"))
	commit(t, saver, secret(t, "second", "x"))
	whole, err := os.ReadFile(s.path)
	require.NoError(t, err)

	var refused int
	for at := 0; at < len(whole); at += 37 {
		changed := bytes.Clone(whole)
		changed[at] ^= 1
		require.NoError(t, os.WriteFile(s.path, changed, 0o600))
		if parts, err := s.parts("a", 2); err == nil {
			require.Equal(t, []string{"first", "second"}, savedNames(t, parts), "byte %d", at)
		} else {
			require.ErrorIs(t, err, ErrDamaged, "byte %d", at)
			refused++
		}
	}
	assert.Greater(t, refused, len(whole)/37/2)
}

func TestMemoryDoesNotGrowWithTheArchive(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const objects, size, bound = 128, 192 << 10, 8 << 20 // 32 MiB in base64
	s, before, random := newShelf(t), heap(), make([]byte, size)
	saver := s.writer().Saver("a")
	for i := range objects {
		_, _ = rand.Read(random)
		require.NoError(t, saver.Add(t.Context(), secret(t, fmt.Sprint(i), base64.StdEncoding.EncodeToString(random))))
	}
	assert.Less(t, heap()-before, int64(bound), "while saving")

	parts, err := s.parts("a", commit(t, saver))
	require.NoError(t, err)
	all, err := Load(parts, &Filter{})
	require.NoError(t, err)
	var seen int
	require.NoError(t, all[0].Each(all[0].Plan(NewLive(), Options{}).Tasks, func(_ *Task, saved *kube.Object) error {
		if seen++; seen == objects {
			assert.Less(t, heap()-before, int64(bound), "while restoring")
		}
		assert.Greater(t, len(saved.Body()), size)
		return nil
	}))
	assert.Equal(t, objects, seen)
}

func TestKeys(t *testing.T) {
	hybrid, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	classic, err := age.GenerateX25519Identity() //nolint:staticcheck // teams have such keys
	require.NoError(t, err)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "keys.txt")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	messy := func(key fmt.Stringer) string { return file("\ufeff# ours\r\n \r\n  " + key.String() + " \r\n") }

	for recipient, identity := range map[string]fmt.Stringer{hybrid.Recipient().String(): hybrid, messy(classic.Recipient()): classic} {
		s := newShelf(t)
		s.keys.Recipients = []string{recipient}
		commit(t, s.writer().Saver("a"), secret(t, "first", "x"))
		assert.NoFileExists(t, s.keys.File, "no private key is needed")
		_, err = s.keys.Identities()
		assert.ErrorContains(t, err, "--backup-key")

		s.keys.File = messy(identity)
		_, err = s.parts("a", 1)
		assert.NoError(t, err)

		other, err := age.GenerateHybridIdentity()
		require.NoError(t, err)
		s.keys.File = messy(other)
		_, err = s.parts("a", 1)
		assert.ErrorIs(t, err, ErrWrongKey)
	}

	for want, recipients := range map[string][]string{
		"is a private key":       {classic.String()},
		"a file of only those":   {messy(classic)},
		"not a valid age public": {classic.Recipient().String() + "x"},
		"nor a file":             {filepath.Join(t.TempDir(), "missing")},
		"is larger than":         {file(strings.Repeat("#\n", maxKeyFileSize))},
		"keys of one kind":       {hybrid.Recipient().String(), classic.Recipient().String()},
	} {
		err := Keys{Recipients: recipients}.Check()
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), classic.String())
	}

	s := newShelf(t)
	s.keys.File = filepath.Join(filepath.Dir(s.path), "backup.key")
	saver := s.writer().Saver("a")
	require.NoError(t, saver.Add(t.Context(), secret(t, "first", "x")))
	_, err = saver.Commit(t.Context())
	assert.ErrorContains(t, err, "beside the backup")
	assert.NoFileExists(t, s.keys.File)
}

func TestRunsThatStartTogetherAgreeOnOneKey(t *testing.T) {
	keys := newShelf(t).keys
	shelves := make([]*shelf, 8)
	var saving sync.WaitGroup
	for i := range shelves {
		shelves[i] = newShelf(t)
		shelves[i].keys = keys
		saving.Go(func() { commit(t, shelves[i].writer().Saver("a"), secret(t, "first", "x")) })
	}
	saving.Wait()
	for _, s := range shelves {
		_, err := s.parts("a", 1)
		assert.NoError(t, err)
	}
}

func TestPruneRemovesOnlyArchivesThatHaveExpired(t *testing.T) {
	index, beside, linked := t.TempDir(), newShelf(t), newShelf(t)
	commit(t, beside.writer().Saver("a"), secret(t, "first", "x"))
	w := linked.writer()
	w.Index = index
	commit(t, w.Saver("a"), secret(t, "first", "x"))
	folder := filepath.Dir(beside.path)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "database.backup"), []byte("someone's dump"), 0o600))
	require.NoError(t, os.Symlink("/unmounted", filepath.Join(folder, "elsewhere.backup")))

	for _, after := range []time.Duration{0, 2 * time.Hour} {
		assert.FileExists(t, beside.path)
		assert.FileExists(t, linked.path)
		require.NoError(t, Prune(folder, time.Now().Add(after)))
		require.NoError(t, Prune(index, time.Now().Add(after)))
	}
	assert.NoFileExists(t, linked.path)
	for place, want := range map[string]int{folder: 2, index: 0} {
		left, err := os.ReadDir(place)
		require.NoError(t, err)
		assert.Len(t, left, want)
	}
}
