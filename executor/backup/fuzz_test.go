package backup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const password = "hunter2"

// sealer writes and opens archives with a key that is quick to use.
type sealer struct {
	path string
	key  *age.X25519Identity
}

func newSealer(f *testing.F) sealer {
	key, err := age.GenerateX25519Identity() //nolint:staticcheck // teams have these keys too, and they are the quicker ones
	require.NoError(f, err)
	return sealer{path: filepath.Join(f.TempDir(), "run"+Suffix), key: key}
}

// seal writes an archive whose parts have any content.
func (s sealer) seal(t testing.TB, parts ...string) {
	require.NoError(t, os.RemoveAll(s.path))
	w := NewWriter(s.path, testRun, time.Time{}, Keys{Recipients: []string{s.key.Recipient().String()}})
	defer w.Close()
	for i, part := range parts {
		require.NoError(t, w.addPart(t.Context(), fmt.Sprintf("%s/%06d.jsonl.gz.age", folderOf("a"), i+1), []byte(part)))
	}
}

// load makes the checks that a restore makes before its first write.
func (s sealer) load(t *testing.T, committed int) ([]*Contents, error) {
	archive, err := Open(s.path, testRun, []age.Identity{s.key})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = archive.Close() })
	parts, err := archive.Parts("a", committed)
	if err == nil {
		err = Verify(parts)
	}
	if err != nil {
		return nil, err
	}
	return Load(parts, &Filter{})
}

// recordOf returns the line of an object in namespace a, whose UID is its name.
func recordOf(resource, name, metadata, fields string) string {
	r := kube.BuiltIn(resource)
	return fmt.Sprintf(`{"group":%q,"version":"v1","resource":%q,"kind":%q,"object":{"apiVersion":"v1","kind":%[3]q,"metadata":{"namespace":"a","name":%[4]q,"uid":%[4]q%s}%s}}`+"\n",
		r.Group, r.Name, r.Kind, name, metadata, fields)
}

// FuzzArchiveFile replaces some bytes of an archive with others. That is an error, or it has changed nothing that was saved.
func FuzzArchiveFile(f *testing.F) {
	s := newSealer(f)
	s.seal(f, recordOf("secrets", "one", "", `,"data":{"v":"`+password+`"}`), recordOf("configmaps", "two", "", ""))
	whole, err := os.ReadFile(s.path)
	require.NoError(f, err)
	printed := func(t *testing.T, file []byte) (string, error) {
		require.NoError(t, os.WriteFile(s.path, file, 0o600))
		all, err := s.load(t, 2)
		var text strings.Builder
		for _, contents := range all {
			require.NoError(t, contents.WriteYAML(&text, Options{}))
		}
		return text.String(), err
	}
	for at := uint16(0); int(at) < len(whole); at += 101 {
		f.Add(at, uint16(1), []byte("x"))
		f.Add(at, uint16(512), []byte{})
		f.Add(at, ^uint16(0), []byte{})
	}
	f.Fuzz(func(t *testing.T, at, cut uint16, insert []byte) {
		start := min(int(at), len(whole))
		got, err := printed(t, slices.Concat(whole[:start], insert, whole[min(start+int(cut), len(whole)):]))
		if err != nil {
			require.True(t, errors.Is(err, ErrDamaged) || errors.Is(err, ErrWrongKey), "%v", err)
			return
		}
		want, err := printed(t, whole)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

// FuzzArchiveRecords gives a restore any records, under sound encryption. Whoever has the public key can write those.
func FuzzArchiveRecords(f *testing.F) {
	ownedBy := func(name string) string {
		return fmt.Sprintf(`,"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%[1]q}]`, name)
	}
	const managed = `,"managedFields":[{"manager":"m","fieldsV1":{"f:spec":{"f:nodeName":{}}}}]`
	for _, seed := range []string{
		recordOf("secrets", "s", "", `,"type":"kubernetes.io/service-account-token","data":{"token":"`+password+`"}`),
		recordOf("secrets", "s", `,"labels":"`+password+`"`, ""),
		recordOf("secrets", "s", "", `,"data":{"v":1e999,"w":"`+password+`"}`),
		recordOf("configmaps", "a", ownedBy("b"), "") + recordOf("configmaps", "b", ownedBy("a")+managed, ""),
		strings.Replace(recordOf("configmaps", "a", `,"labels":{"k":"v"}`, ""), `"object"`, `"on":"hub","edit":{"finalizers":["f"],"labels":{"k":"w"}},"object"`, 1),
		recordOf("services", "s", managed, `,"spec":{"type":"NodePort","clusterIP":"127.0.0.9","ports":[{"port":1,"nodePort":30000}]}`),
		recordOf("services", "s", "", `,"spec":{"ports":[{"port":1}],"Ports":[]}`),
		recordOf("pods", "p", managed+`,"deletionTimestamp":"2030-01-01T00:00:00Z"`, `,"spec":{"nodeName":"n"}`) + recordOf("jobs", "j", "", `,"spec":{"selector":{}}`),
		recordOf("persistentvolumes", "v", "", `,"spec":{"claimRef":{"uid":"c"}}`) + recordOf("persistentvolumeclaims", "d-s-0", "", `,"spec":{"volumeName":"v"}`) +
			recordOf("statefulsets", "s", "", `,"spec":{"volumeClaimTemplates":[{"metadata":{"name":"d"}}]}`),
		recordOf("serviceaccounts", "default", "", `,"secrets":[{"name":"s"}]`) + recordOf("configmaps", "a\n---\nb", ownedBy("gone"), ""),
		"{}", "null", `{"object":null}`, `{"object":{}}`, password,
	} {
		f.Add(seed)
	}
	s := newSealer(f)
	f.Fuzz(func(t *testing.T, records string) {
		s.seal(t, records)
		all, err := s.load(t, 1)
		if err != nil {
			require.ErrorIs(t, err, ErrDamaged)
			require.NotContains(t, err.Error(), password)
			return
		}
		options := Options{Include: Classes(), KeepUntil: time.Unix(0, 0)}
		for _, contents := range all {
			var text bytes.Buffer
			// Loading decodes only what a plan needs, so a body that no server would send may fail later.
			if err := contents.WriteYAML(&text, options); err != nil {
				require.NotContains(t, err.Error(), password)
				continue
			}
			plan := contents.Plan(contents.Unseen(), options)
			var created []*Task
			for _, stage := range plan.Stages() {
				created = append(created, stage.Create...)
			}
			require.Equal(t, len(created), strings.Count("\n"+text.String(), "\n---\n"), "one document for each object")
			require.NoError(t, contents.Each(created, func(task *Task, saved *kube.Object) error {
				manifest, err := task.Manifest(saved)
				require.NoError(t, err)
				require.NotEmpty(t, manifest.GetName())
				require.Equal(t, task.Key(), NewKey(task.Resource, manifest.GetNamespace(), manifest.GetName()), "the plan shows what is created")
				require.Empty(t, string(manifest.GetUID())+manifest.GetResourceVersion())
				return nil
			}))
		}
	})
}
