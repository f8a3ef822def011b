package cli

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const sampleManifest = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}
`

// stepsOf reads the arguments of delete. stdin has sampleManifest.
func stepsOf(t *testing.T, args []string) (*objectWords, []step.Step, error) {
	t.Helper()
	cmd, _, err := NewCommand().Find([]string{"delete"})
	require.NoError(t, err)
	words, err := newDeleteLine(cmd, args).parse()
	if err != nil {
		return nil, nil, err
	}
	if slices.ContainsFunc(words.files, func(path string) bool { return path != "-" && !strings.HasPrefix(path, "manifests") }) {
		return nil, nil, os.ErrNotExist // a fuzzer's path may lead anywhere
	}
	steps, err := words.steps(strings.NewReader(sampleManifest))
	return words, steps, err
}

func targetsJSON(t *testing.T, steps []step.Step) string {
	t.Helper()
	var targets []step.Target
	for _, s := range steps {
		targets = append(targets, s.Delete...)
	}
	text, err := json.Marshal(targets)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), `"`, "")
}

func TestDeleteReadsKubectlsWords(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("manifests/below", 0o700))
	node := func(name string) string { return "{apiVersion: v1, kind: Node, metadata: {name: " + name + "}}" }
	for path, text := range map[string]string{"manifests/a.yaml": node("top"), "manifests/below/b.yaml": node("deep") + "\r---\r" + node("last")} {
		require.NoError(t, os.WriteFile(filepath.FromSlash(path), []byte(text), 0o600))
	}
	for words, want := range map[string]string{
		"cm,ConfigMap a b a -na":              "[{resource:configmaps,objects:[{namespace:a,name:a},{namespace:a,name:b}]}]",
		"-n a deploy/x pv/y":                  "[{resource:deployments.apps,objects:[{namespace:a,name:x}]},{resource:persistentvolumes,objects:[{name:y}]}]",
		"secrets --namespace=a --all":         "[{resource:secrets,namespaces:[a]}]",
		"secrets -A --all --ignore-not-found": "[{resource:secrets,all:true}]",
		"cm,pv -Al a=b -l c":                  "[{resource:configmaps,selector:a=b,c},{resource:persistentvolumes,selector:a=b,c}]",
		"jobs -A --all --older-than 2w":       "[{resource:jobs.batch,olderThan:14d}]",
		"Widget.example.com w":                "[{resource:Widget.example.com,objects:[{name:w}]}]",
		"-f manifests/":                       "[{resource:nodes,objects:[{name:top}]}]",
		"-Rf manifests":                       "[{resource:nodes,objects:[{name:top},{name:deep},{name:last}]}]",
	} {
		_, steps, err := stepsOf(t, strings.Fields("--all -- "+words))
		require.NoError(t, err, words)
		assert.Equal(t, want, targetsJSON(t, steps), words)
	}
}

func TestDeleteNamesTheCauseAndTheCorrectedCommand(t *testing.T) {
	for _, c := range []struct{ typed, cause, corrected string }{
		{"-l env=dev cm -n a -l leak=true --yes", "-- is missing", "-l env=dev --yes -- cm -n a -l leak=true"},
		{"cm -n a --all", "-- is missing", "--cluster MEMBER -- cm -n a --all"},
		{"--all -n a cm x", "-- is missing", "--all -- cm x -n a"},
		{"--all -f app.yaml", "-- is missing", "--all -- -f app.yaml"},
		{"--all cm -- x -n a", `"cm" chooses objects`, "--all -- cm x -n a"},
		{"--all -- cm x -n a --dry-run=client --report p.json", "--dry-run does not choose", "--all --dry-run --report p.json -- cm x -n a"},
		{"--all", "no objects are chosen", "--all -- RESOURCE NAME"},
		{"--all -- cm -n a", "no objects are chosen", "--all -- cm -n a -l KEY=VALUE"},
		{"--all -- cm --all", "configmaps are namespaced", "--all -- cm --all -n NAMESPACE"},
		{"--all -n a -- cm x", "is for the inventory", "--all -- cm x -n a"},
		{"--all -- -f -", "gives ConfigMap settings no namespace", "--all -- -f - -n NAMESPACE"},
		{"--all --yes -- pvc,pv -n a --all", "persistentvolumes are in no namespace", "--all -- persistentvolumes --all"},
		{"--all -- cm x -A", "-A cannot find it", "--all -- cm x -n NAMESPACE"},
		{"--all -- cm -n a -A --all", "contradict", "--all -- cm -n a --all"},
		{"--all -- cm x -n a --all", "--all contradicts", "--all -- cm x -n a"},
		{"--all -- cm -n a --all -l x", "--all contradicts -l", "--all -- cm -n a -l x"},
		{"--all -- cm x -n a -l x", "not by both", "--all -- cm x -n a"},
		{"--all -- cm x -n a -n b", "given twice", "--all -- cm x -n b"},
		{"--all -- cm x,y -n a", "spaces, not commas", "--all -- cm x y -n a"},
		{"--all -- cm a.b-* -n a", "a name is exact", `--all -- configmaps -n a --where 'object.metadata.name.matches("^a[.]b-.*$")'`},
		{"--all -- all,cm -n a -l x", `"all" stands for`, "--all -- " + categoryAll + ",cm -n a -l x"},
		{"--all -- cm -A --older-than 0s", "more than zero", "--all -- cm -A --older-than 14d"},
		{"--all -- cm -A --selecter=x", "unknown flag", "--all -- cm -A --selector=x"},
		{"--all -- cm x -n a --cascade=orphan", "is not supported", ""},
		{"--all -- cm x -n a --wait=false", "always waits", ""},
		{"--all -- cm x -n a --context prod", "--from contexts --cluster NAME", ""},
		{"--all -- cm/a/x -n a", "is not RESOURCE/NAME", ""},
		{"--all -- cm/x y -n a", "is not RESOURCE/NAME", ""},
		{"--all -- cm, secrets -n a", "no spaces", ""},
		{"--all -- cm X -n a", "no object of this kind can have this name", ""},
		{"--all -- cm --all -n *", "name one namespace", ""},
		{"--all -- cm -A -l=a==(", "not a label selector", ""},
		{"--all -- cm -A --selector=", "is a shell variable unset?", ""},
		{"--all -- cm -A --where nonsense", "--where", ""},
	} {
		_, _, err := stepsOf(t, strings.Fields(c.typed))
		require.ErrorContains(t, err, c.cause, c.typed)
		if c.corrected != "" {
			_, corrected, _ := strings.Cut(err.Error(), "\n")
			assert.Equal(t, "fleetsweep delete "+c.corrected, corrected, c.typed)
		}
	}
}

func TestDeleteExamplesAreValid(t *testing.T) {
	for line := range strings.Lines(newDeleteCommand(nil).Example) {
		if example, isCommand := strings.CutPrefix(line, "  fleetsweep delete "); isCommand {
			example, _, _ = strings.Cut(strings.Replace(example, "app.yaml", "-", 1), " > ")
			_, _, err := stepsOf(t, strings.Fields(example))
			assert.NoError(t, err, line)
		}
	}
}

// FuzzDeleteWords takes arguments with | between them. Its seeds are random lines of words that belong to delete.
func FuzzDeleteWords(f *testing.F) {
	objects := []string{"cm", "cm|x", "pv", "ns|a|b", "deploy/x|pv/y", "widgets.example.com", "wd|x", "cm,wd", "-f|-", "all", "cm|*", ""}
	flags := []string{
		"-n|a", "-n|a", "-A", "-A", "--all", "--all", "-l|a=b", "-Al|!a", "-l| ", "--older-than|1d", "--all=false", "-A=false", "--finalizer|a.io/*",
		`--where|object.metadata.name == "${x} $${y}"`, "--where|!has(object.spec)", "-n", "--", "--yes", "-=", "-é", "x",
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		line := "--|" + objects[random.IntN(len(objects))]
		for range random.IntN(4) {
			line += "|" + flags[random.IntN(len(flags))]
		}
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words, steps, err := stepsOf(t, strings.Split(line, "|"))
		if err != nil {
			return
		}
		for _, s := range steps {
			for _, target := range s.Delete {
				if len(target.Objects)+len(target.Names) > 0 {
					continue
				}
				assert.True(t, words.all || target.Selector != "" || target.Where != "" || target.OlderThan != nil, "all objects, without --all")
				guarded := slices.ContainsFunc(s.Unless, func(g step.Guard) bool { return g.Exists.Resource == target.Resource })
				assert.True(t, words.allNamespaces || len(target.Namespaces) == 1 || names.ScopeOf(target.Resource) == names.ClusterScoped || guarded,
					"all namespaces, without -A")
			}
		}

		var printed strings.Builder
		require.NoError(t, writePolicyFile(&printed, deletePolicyName, steps))
		fromFile, err := policies.NewCatalog().OpenStdin(strings.NewReader(printed.String()), nil)
		require.NoError(t, err, printed.String())
		fromWords, err := policies.FromSteps(deletePolicyName, steps)
		require.NoError(t, err)
		want, err := fromWords.Resolve(t.Context(), policies.Env{})
		require.NoError(t, err)
		got, err := fromFile.Resolve(t.Context(), policies.Env{})
		require.NoError(t, err)
		assert.Equal(t, want.Steps, got.Steps, "the printed policy differs")
	})
}
