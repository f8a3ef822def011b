package builtin

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
)

// FuzzHelmRecord takes a release in JSON, and a manifest that stands wherever the release says MANIFEST.
func FuzzHelmRecord(f *testing.F) {
	const (
		value  = "hunter2"
		secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {password: " + value + "}\n"
	)
	for _, release := range []string{
		`{"namespace":"a","info":{"status":"deployed"},"chart":{"metadata":{"name":"c","version":"1"}},"config":{"password":"` + value + `"},"manifest":MANIFEST}`,
		`{"chart":{"files":[{"name":"crds/a.yaml","data":"a2luZDogQQ=="}]},"hooks":[{"events":["pre-delete"],"weight":-1,"manifest":MANIFEST},null]}`,
		`{"hooks":[{"manifest":"kind: Job","Manifest":MANIFEST}]}`,
		`{"hooks":[{"manifest":MANIFEST}],"hooks":[{"name":"again"}]}`,
		`{"hooks":"` + value + `"}`, value, "null", "H4sIAAAA",
	} {
		for _, manifest := range []string{
			secret, "---\n# Source: a\n" + secret + "---\n" + configMapA, "kind: Job\nmetadata: {generateName: a-}", "---",
			"kind: List\nitems: [{kind: A, metadata: &a {name: a}}, {kind: B, metadata: *a}]", "a: *" + value, "kind: [" + value,
		} {
			f.Add(release, manifest)
		}
	}
	compressor := gzip.NewWriter(nil)
	f.Fuzz(func(t *testing.T, release, manifest string) {
		quoted, err := json.Marshal(manifest)
		require.NoError(t, err)
		document := []byte(strings.Replace(release, "MANIFEST", string(quoted), 1))
		var compressed bytes.Buffer
		compressor.Reset(&compressed)
		_, _ = compressor.Write(document) // a buffer takes all
		require.NoError(t, compressor.Close())
		encode := base64.StdEncoding.EncodeToString

		read := func(resource kube.Resource, packed string) (kinds []string, readable bool) {
			data := map[string]string{helmRecordKey: packed}
			body, err := json.Marshal(map[string]map[string]string{"metadata": {"namespace": "a", "name": "record"}, "data": data})
			require.NoError(t, err)
			record, err := kube.NewObject(&resource, body)
			require.NoError(t, err)
			parts, err := partsOfRecord(record)
			if err != nil {
				var refusal *policies.Refusal
				require.ErrorAs(t, err, &refusal)
				require.Equal(t, "damaged-release", refusal.Reason)
				require.NotContains(t, refusal.Message, value)
				return nil, false
			}
			for _, part := range parts {
				require.NotEmpty(t, part.Metadata.Name, "a target without a name")
				if kinds = append(kinds, part.Kind); part.hook >= 0 {
					// The executor reads the record again, to create the hook.
					part.object = &uninstall.Object{}
					created, err := new((&helmOnMember{helm: &helm{}}).creation(part).From).Manifest(data)
					require.NoError(t, err)
					require.Equal(t, part.definition().Manifest, created, "the hook that is created is not the one that was planned")
				}
			}
			return kinds, true
		}

		read(kube.BuiltIn("configmaps"), release) // damage to the packing itself
		kinds, readable := read(kube.Secrets, encode([]byte(encode(compressed.Bytes()))))
		if plainKinds, plainReadable := read(kube.BuiltIn("configmaps"), encode(document)); readable {
			require.True(t, plainReadable)
			require.Equal(t, kinds, plainKinds, "how a release is stored makes no difference")
		}
	})
}

func partsOfRecord(record *kube.Object) ([]*helmPart, error) {
	revision, err := decodeRevision(record)
	if err != nil {
		return nil, err
	}
	return (&helmRelease{revisions: []*helmRevision{revision}}).parts()
}
