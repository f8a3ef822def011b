package builtin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const configMapA = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"

func writeManifest(t *testing.T, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	return root
}

func TestManifestIsReadAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"plain":                  configMapA,
		"CRLF and a mark":        "\ufeff" + strings.ReplaceAll("---\n"+configMapA, "\n", "\r\n"),
		"empty documents":        "# head\n---\n\n---\n# only a comment\n---\n" + configMapA + "---\n",
		"JSON":                   "{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"a\"}\n}",
		"JSON escapes":           `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"x": "\/\ud83d\ude00 &a *a"}}`,
		"JSON after a separator": "---\n" + `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"x": "\/"}}`,
		"UTF-16":                 "\xff\xfe" + strings.Join(strings.Split(configMapA, ""), "\x00") + "\x00",
		"aliases":                "apiVersion: v1\nkind: ConfigMap\ndata: &d {name: a}\nmetadata: *d\n",
		"a repeated key":         configMapA + "data: {x: a, x: b}\n",
		"a List":                 "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n",
		"a typed List":           "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n",
		"an empty List":          "apiVersion: v1\nkind: List\n---\n" + configMapA,
		"a List in a List": "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: List\n  items:\n" +
			"  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := readManifest(filepath.Join(writeManifest(t, map[string]string{"m": text}), "m"))
			require.NoError(t, err)
			assert.Equal(t, []identity{{Kind: "ConfigMap", Name: "a"}}, objects)
		})
	}
}

func TestManifestFolderIsReadWithoutHiddenAndOtherFiles(t *testing.T) {
	objects, err := readManifest(writeManifest(t, map[string]string{
		"a.yaml": configMapA, "README.md": "# text", ".git/c.yaml": "x",
		"sub/b.YML": "apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: b, namespace: ns}\nitems: [1]\n",
	}))
	require.NoError(t, err)
	assert.Equal(t, []identity{{Kind: "ConfigMap", Name: "a"}, {"example.com", "AllowList", "ns", "b"}}, objects)
}

func TestBadManifestIsRefusedWithItsPlace(t *testing.T) {
	for want, text := range map[string]string{
		"holds no object": "# nothing\n---\n",
		"m.yaml: the document that starts at line 6": configMapA + "---\nkind: [\n",
		"line 6: this is not a Kubernetes object":    configMapA + "---\nsome text\n",
		"put a line with --- between them":           configMapA + configMapA,
		"needs an apiVersion":                        "kind: ConfigMap\nmetadata: {name: a}\n",
		"is not GROUP/VERSION":                       "apiVersion: apps\nkind: Deployment\nmetadata: {name: a}\n",
		"is not a kind":                              "apiVersion: v1\nkind: Secret.\nmetadata: {name: a}\n",
		"has no metadata.name":                       "apiVersion: v1\nkind: Pod\nmetadata: {generateName: a-}\n",
		"render it first":                            "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: '${NS}'}\n",
		"kustomize build":                            "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
		"no object of this kind can":                 "apiVersion: v1\nkind: Pod\nmetadata: {name: My Pod}\n",
		"must be a list":                             "apiVersion: v1\nkind: List\nitems: 3\n",
		"at most 512 characters":                     "apiVersion: v1\nkind: Pod\nmetadata: {name: " + strings.Repeat("a", 513) + "}\n",
		"more than 20000 objects":                    strings.Repeat(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`, 20_001),
		"its aliases make it":                        "&all {apiVersion: v1, kind: List, items: [*all, *all]}\n",
		"times as large":                             configMapA + "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a,", 1<<16) + "]\n",
		"nested more than 10 deep":                   strings.Repeat(`{"kind":"List","items":[`, 11) + strings.Repeat("]}", 11),
		"like 123 or no in quotes":                   "apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: no}\n",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := readManifest(writeManifest(t, map[string]string{"m.yaml": text}))
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestManifestIsSavedWithoutBodiesAndShownInOrder(t *testing.T) {
	root := writeManifest(t, map[string]string{"m.yaml": `
{apiVersion: v1, kind: Namespace, metadata: {name: ns}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}}
---
{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: hook}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}
`})
	policy, err := Catalog().Open("manifest-uninstall", map[string]string{"manifest": root, "owner": "samples.operator.kyma-project.io/n/s"})
	require.NoError(t, err)
	saved := policy.Saved()
	assert.NotContains(t, saved.Source, "hunter2")

	require.NoError(t, os.RemoveAll(root))
	rules, err := buildManifest(policies.Values(saved.Parameters), saved.Source)
	require.NoError(t, err)
	assert.Empty(t, step.Validate(rules.Steps, field.NewPath("steps")))
	var order []string
	for _, s := range rules.Steps {
		order = append(order, step.ParseResource(s.Delete[0].Resource).Resource)
	}
	assert.Equal(t, []string{"samples", "widgets", "mutatingwebhookconfigurations", "deployments", "secrets", "namespaces"}, order)

	force := rules.Steps[0].Force
	assert.True(t, force.Covers("sample.kyma-project.io/finalizer"))
	assert.True(t, force.Covers("example.com/cleanup"))
	assert.True(t, force.Covers("example.com"))
	assert.False(t, force.Covers("backup.other.io/snapshot"))
	assert.Equal(t, []string{"hook"}, force.Webhooks)
}

func TestFluxInventoryIDs(t *testing.T) {
	id, ok := parseFluxID("_system__flux_edit_rbac.authorization.k8s.io_ClusterRole")
	assert.True(t, ok)
	assert.Equal(t, identity{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole", Name: "system:flux_edit"}, id)

	id, ok = parseFluxID("flux-system_source-controller__Service")
	assert.True(t, ok)
	assert.Equal(t, identity{Kind: "Service", Namespace: "flux-system", Name: "source-controller"}, id)

	for _, bad := range []string{"", "a_b_c", "ns___Service", "ns_name_apps_"} {
		_, ok := parseFluxID(bad)
		assert.False(t, ok, bad)
	}
}
