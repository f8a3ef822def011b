package cli

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const variablePrefix = "FLEETSWEEP"

// serviceVariable matches the variables that Kubernetes gives a Pod for each Service beside it.
var serviceVariable = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)?)$`)

func variableOf(setting string) string {
	return variablePrefix + "_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// checkVariables refuses a variable that is meant for this program but sets nothing: it may be meant as a brake.
func checkVariables(root *cobra.Command) error {
	flags := allFlags(root)
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(variable, "=")
		rest, ours := strings.CutPrefix(strings.ToUpper(name), variablePrefix+"_")
		if !ours || serviceVariable.MatchString(name) {
			continue
		}
		key := strings.ToLower(strings.ReplaceAll(rest, "_", "-"))
		if err := checkSetting(flags, key, variableOf); err != nil && key != configFlag {
			return fmt.Errorf("%s is set, and would have no effect, so unset it: %w", name, err)
		}
		// On Windows, the lookup ignores the letter case.
		if _, read := os.LookupEnv(variableOf(key)); !read {
			return fmt.Errorf("%s is set, and would have no effect: write it as %s", name, variableOf(key))
		}
	}
	return nil
}
