package cli

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parseWithSettings parses a command line and loads its settings, with file as the user's settings file.
func parseWithSettings(t *testing.T, file string, args ...string) (*cobra.Command, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	cmd, rest, err := NewCommand().Find(args)
	require.NoError(t, err)
	if err := cmd.ParseFlags(append(rest, "--config", path)); err != nil {
		return cmd, err
	}
	return cmd, loadSettings(cmd)
}

func TestExampleFileHasEverySettingAtItsDefault(t *testing.T) {
	text, err := os.ReadFile("../../../config.yaml")
	require.NoError(t, err)
	flags := allFlags(NewCommand())
	live, err := parseSettings("config.yaml", text, flags)
	require.NoError(t, err)
	uncommented := regexp.MustCompile(`(?m)^# ([a-z-]+: )`).ReplaceAll(text, []byte("$1"))
	all, err := parseSettings("config.yaml", uncommented, flags)
	require.NoError(t, err)

	for name, flag := range flags {
		if !isSetting(flag) {
			continue
		}
		require.Contains(t, all, name)
		assert.Equal(t, flag.DefValue, strings.Join(live[name].values, ","), "the default of %s", name)
		assert.Regexp(t, `(?m)^# .+\n`+name+`: `, string(uncommented), "%s needs a comment", name)
		assert.NoError(t, fill(flag, all[name].where, all[name].values...))
	}
}

func TestFlagOverridesVariableOverridesFile(t *testing.T) {
	t.Setenv("FLEETSWEEP_MAX_CLUSTERS", "20")
	t.Setenv("FLEETSWEEP_MAX_OBJECTS", "20")
	cmd, err := parseWithSettings(t, "max-clusters: 30\nmax-objects: 30\nmax-open: 30\n", "run", "--max-clusters", "10")
	require.NoError(t, err)
	assert.Equal(t, "10", cmd.Flag("max-clusters").Value.String())
	assert.Equal(t, "20", cmd.Flag("max-objects").Value.String())
	assert.Equal(t, "30", cmd.Flag("max-open").Value.String())
}

func TestConsentComesFromFlagsOnly(t *testing.T) {
	for _, name := range []string{"yes", "force", "all"} {
		_, err := parseWithSettings(t, name+": true\n", "run")
		assert.ErrorContains(t, err, "config.yaml:1: --"+name+" works on the command line only")

		t.Setenv(variableOf(name), "true")
		cmd, err := parseWithSettings(t, "", "run")
		require.NoError(t, err)
		assert.Equal(t, "false", cmd.Flag(name).Value.String())
	}
}

func TestSettingsOfASweepDoNotReachARetrysNames(t *testing.T) {
	cmd, err := parseWithSettings(t, "cluster: [a]\n", "retry")
	require.NoError(t, err)
	assert.Empty(t, cmd.Flag("cluster").Value.String())
}

func TestSettingsFileAsPeopleSaveIt(t *testing.T) {
	const clean = "selector: Env=Dev\nexclude: [a, \"007\"]\nwait: 0\n"
	want := map[string][]string{"selector": {"Env=Dev"}, "exclude": {"a", "007"}, "wait": {"0"}}
	for name, text := range map[string]string{
		"clean":           clean,
		"byte-order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"comments":        "# ours\n\n" + strings.ReplaceAll(clean, "\n", "  # why\n\n"),
		"document marks":  "\ufeff---\r\n" + clean + "---\n",
		"block list":      "selector: 'Env=Dev'\nexclude:\n  - a\n  - 007\nwait: 0",
		"JSON":            `{"selector": "Env=Dev", "exclude": ["a", "007"], "wait": 0}`,
	} {
		entries, err := parseSettings("config.yaml", []byte(text), allFlags(NewCommand()))
		require.NoError(t, err, name)
		got := map[string][]string{}
		for key, entry := range entries {
			got[key] = entry.values
		}
		assert.Equal(t, want, got, name)
	}
}

func TestBadSettingsFileNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"qps: 1\nconcurency: 3\n":         `config.yaml:2: unknown setting "concurency"`,
		"maxClusters: 3\n":                `config.yaml:1: unknown setting "maxClusters": write it as max-clusters`,
		"qps: 1\n\nqps: 2\n":              "config.yaml:3: qps is already set at ",
		"qps: 1\n---\nqps: 2\n":           "config.yaml:3: qps is already set at ",
		"\nmax-open: many\n":              `config.yaml:2: invalid value "many" for max-open: use a whole number`,
		"max-clusters: 0\n":               "1 or more",
		"include-hub: yes\n":              "true or false",
		"selector: {env: dev}\n":          "config.yaml:1: selector takes a value or a list of values",
		"namespace: [a, b]\n":             "config.yaml:1: namespace takes one value",
		"selector:\n":                     "config.yaml:1: selector: the value is empty",
		"selector: ' '\n":                 "the value is empty",
		"cluster: []\n":                   "config.yaml:1: cluster: the value is empty",
		"selector: !canary env=dev\n":     "config.yaml:1: selector: put a value that starts with ! in quotes",
		"- qps: 1\n":                      "config.yaml:1: write each setting as",
		"qps: 1\n  timeout: 2h\n":         "config.yaml: line 2: ",
		strings.Repeat("# long\n", 2<<17): "is larger than a settings file may be",
	} {
		_, err := parseWithSettings(t, text, "run")
		assert.ErrorContains(t, err, want)
	}
}

func TestBlankValuesAreRefused(t *testing.T) {
	flags := allFlags(NewCommand())
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		assert.Error(t, flags[name].Value.Set(""), name)
		assert.Error(t, flags[name].Value.Set(" \t"), name)
	}
	for _, args := range [][]string{{"--cluster", "a,,b"}, {"--exclude", "a, "}, {"--reason", "--dry-run"}} {
		_, err := parseWithSettings(t, "", append([]string{"run"}, args...)...)
		assert.ErrorContains(t, err, "is a shell variable unset?", args)
	}
	t.Setenv("FLEETSWEEP_SELECTOR", "")
	_, err := parseWithSettings(t, "selector: env=dev", "run")
	assert.ErrorContains(t, err, `FLEETSWEEP_SELECTOR: invalid value ""`)
}
