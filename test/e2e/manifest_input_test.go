package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestManifestUninstallReadsWhatKubectlReads(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	asJSON := func(name, value string) string {
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {"x": "%s"}}`, name, value)
	}
	asYAML := func(name string) string { return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n" }
	var keys strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&keys, "key-%d: x\n", i)
	}
	for name, text := range map[string]string{
		"JSON objects in a row": asJSON("a", "") + asJSON("b", ""),
		"JSON escapes":          asJSON("a", `\/`) + "\n" + asJSON("b", `\ud83d\ude00`),
		"joined YAML files":     "\ufeff---\r\n" + asYAML("a") + "\ufeff---\n" + asYAML("b"),
		"joined JSON files":     "\ufeff" + asJSON("a", "") + "\r\n\ufeff" + asJSON("b", ""),
		"many keys in one map":  asYAML("a") + keys.String() + "---\n" + asYAML("b"),
	} {
		f.member.Create(sandbox.Parse(t, asYAML("a")+"---\n"+asYAML("b"))...)
		got := f.uninstallManifest(text).ends(result.Deleted)
		assert.ElementsMatch(t, []string{"ConfigMap default/a", "ConfigMap default/b"}, namesWith(got, result.ObjectDeleted), name)
	}
}

func TestManifestUninstallRefusesAHugeManifestQuickly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	ones := strings.Repeat("1,", 6<<20)
	for path, want := range map[string]string{
		f.cli.WriteFile("list.json", "["+ones+"1]"):                          "more than 500000 lines and values",
		f.cli.WriteFile("field.yaml", "kind: Pod\nspec: ["+ones+"1]"):        "more than 500000 lines and values",
		f.cli.WriteFile("items.json", `{"kind":"List","items":[`+ones+"1]}"): "not a Kubernetes object",
		"/dev/zero": "larger than 64 MiB",
	} {
		assert.Contains(t, f.run("plan", "manifest-uninstall", "--all", "--set", "manifest="+path).exits(2).Stderr, want)
	}
}

func TestManifestUninstallFindsAMisspeltKindOrRefusesIt(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	m.Apply(manifestGadgetCRD + manifestSettings + manifestOperator + "---\n{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}")
	object := func(apiVersion, kind, name string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}}\n", apiVersion, kind, name)
	}
	for _, mistake := range []string{
		object("v1", "ConfigMapp", "settings"), object("v1", "Deployment", "operator"), object("app/v1", "Deployment", "operator"),
		object("example.com/v1", "Gadgett", "g"), object("exmaple.com/v1", "Gadget", "g"),
	} {
		assert.EqualValues(t, "unknown-kind", f.uninstallManifest(mistake).endsUntouched(result.Blocked).Reason, mistake)
	}
	f.uninstallManifest(object("policy/v1beta1", "PodSecurityPolicy", "old") + object("other.example.com/v1", "Gadget", "other")).endsUntouched(result.Clean)

	got := f.uninstallManifest(object("v1", "Configmap", "settings")+object("extensions/v1beta1", "deployment", "operator"), "--set", "owner=Gadget/g").
		ends(result.Deleted)
	assert.Equal(t, []string{"delete gadgets default/g", "delete deployments default/operator", "delete configmaps default/settings"},
		m.Audit().Writes().Succeeded().Strings())
	assert.Contains(t, accountOf(got), "default is assumed")
}
