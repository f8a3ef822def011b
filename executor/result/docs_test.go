package result_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// causeInSource matches the constant of a cause, and the reason that a policy gives.
var causeInSource = regexp.MustCompile(`(?:Cause = |Reason: +|Reason, \w+\.Message = |Reason = )"([a-z-]+)"`)

func TestTheManualExplainsEveryOutcomeAndCause(t *testing.T) {
	var names []string
	for _, outcome := range result.Outcomes() {
		names = append(names, string(outcome))
	}
	for _, folder := range []string{".", "../../fleet", "../../policies", "../../policies/builtin", "../../policies/internal/uninstall"} {
		files, err := filepath.Glob(filepath.Join(folder, "*.go"))
		require.NoError(t, err)
		for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			for _, match := range causeInSource.FindAllSubmatch(source, -1) {
				names = append(names, string(match[1]))
			}
		}
	}
	require.Subset(t, names, []string{"finalizer", "notice", "unlistable", "other-namespace"})

	page, err := os.ReadFile("../../docs/outcomes.md")
	require.NoError(t, err)
	missing := slices.DeleteFunc(names, func(name string) bool { return strings.Contains(string(page), "`"+name+"`") })
	assert.Empty(t, missing, "add these to docs/outcomes.md")
}
