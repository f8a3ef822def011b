package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// output returns all that a command line prints. It is split at each space.
func output(t *testing.T, line string) string {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	var out strings.Builder
	Main(t.Context(), strings.Split("fleetsweep "+line, " "), Streams{In: strings.NewReader(""), Out: &out, Err: &out})
	return out.String()
}

func TestTheEverydayJobsAreCompleted(t *testing.T) {
	// The number at the end is cobra's directive: 0 offers files, 4 none, 6 adds no space either, and 8 filters them.
	for line, want := range map[string]string{
		"del":                                    "delete :4",
		"delete --all -- cronj":                  "cronjobs :4",
		"diagnose --stuck-for 1":                 "1h 1d :4",
		"diagnose --older-than ":                 ":4",
		"diagnose --report ":                     ":0",
		"restore ":                               "json journal :8",
		"restore r.json --include jobs,v":        "jobs,volumes :4",
		"restore r.json --resource secr":         "secrets :4",
		"restore r.json --on ":                   "member hub :4",
		"restore r.json --name ":                 ":4",
		"run helm":                               "helm-uninstall :0",
		"run helm-uninstall --set re":            "release= :6",
		"plan helm-uninstall --set hooks=":       "hooks=run hooks=skip :4",
		"plan vendor":                            "vendor-cleanup :0",
		"policy show vendor-cleanup --set ":      "domain= exceptResources= :6",
		"run btp-cleanup --set active=t":         "active=true :4",
		"run manifest-uninstall --set manifest=": ":0",
		"run no-such-policy --set ":              ":6",
	} {
		offered, _, _ := strings.Cut(output(t, "__completeNoDesc "+line), "Completion ended")
		assert.Equal(t, strings.Fields(want), strings.Fields(offered), line)
	}
}

func TestHelpAndErrorsLeadToTheEverydayJobs(t *testing.T) {
	for line, want := range map[string]string{
		"delete --help":                 `\n  fleetsweep delete .* -- `,
		"diagnose --help":               `\n  fleetsweep diagnose --from contexts`,
		"restore --help":                `(?s)\n  fleetsweep restore run.json .*\nChoosing objects:`,
		"run helm-uninstall --help":     `(?s)\n  fleetsweep run helm-uninstall .*\nParameters of helm-uninstall.*\nrelease `,
		"plan vendor-cleanup --help":    `(?s)\n  fleetsweep plan vendor-cleanup .*\nParameters of vendor-cleanup.*\ndomain `,
		"helm-uninstall":                `Did you mean this\?\s+run`,
		"restore run.json -n shop":      `use --in-namespace`,
		"restore run.json --selector=a": `use --object-selector`,
		"restore run.abcdef.backup":     `is a backup, not a report`,
		"restore sweep/nightly":         `on the controller's volume`,
	} {
		assert.Regexp(t, want, output(t, line), line)
	}
}
