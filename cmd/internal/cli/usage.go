package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

func usageError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		if advice := adviseOnFlag(cmd, unknown.GetSpecifiedName()); advice != "" {
			return fmt.Errorf("%w; %s", err, advice)
		}
	}
	return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
}

// restoreFilters maps kubectl's flags to those of restore. In other commands, kubectl's would choose members.
var restoreFilters = map[string]string{"n": "in-namespace", "namespace": "in-namespace", "l": "object-selector", "selector": "object-selector"}

// adviseOnFlag says what to use instead of a flag that cmd lacks, if it knows.
func adviseOnFlag(cmd *cobra.Command, name string) string {
	if name == "dry-run" {
		return fmt.Sprintf("'%s plan' shows what would be removed, and changes nothing", cmd.Root().DisplayName())
	}
	if instead := restoreFilters[name]; instead != "" && cmd.Name() == "restore" {
		return "to choose objects, use --" + instead
	}
	if len(name) == 1 {
		return "" // A single letter is similar to too many names.
	}
	var owners, names []string
	for _, other := range cmd.Root().Commands() {
		if other.Flags().Lookup(name) != nil {
			owners = append(owners, other.Name())
		}
	}
	if len(owners) > 0 {
		return fmt.Sprintf("it is for %s, but not for %s", strings.Join(owners, ", "), cmd.Name())
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if near := similar(name, names); len(near) > 0 {
		return "did you mean --" + strings.Join(near, " or --") + "?"
	}
	return ""
}

// similarSettings returns the settings that a key may have been meant as.
func similarSettings(flags map[string]*pflag.Flag, key string) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(flags)), func(name string) bool { return !isSetting(flags[name]) })
	return similar(key, names)
}

// similar returns the names that are close to what was typed. Cobra has that rule only for commands.
func similar(typed string, names []string) []string {
	// Two typing errors turn a short word into another one, so allow fewer there.
	parent := &cobra.Command{SuggestionsMinimumDistance: min(len(typed)/3, 2)}
	for _, name := range names {
		parent.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	return parent.SuggestionsFor(typed)
}

// exactArgs wants one argument for each name, and none that is blank.
func exactArgs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > len(names) {
			err := fmt.Errorf("unexpected argument %q", args[len(names)])
			if cmd.Flags().Lookup("cluster") != nil {
				err = fmt.Errorf("%w: members are named with --cluster A,B", err)
			}
			return usageError(cmd, err)
		}
		for i, name := range names {
			if i >= len(args) || strings.TrimSpace(args[i]) == "" {
				return usageError(cmd, fmt.Errorf("%s is missing", name))
			}
		}
		return nil
	}
}

var policyExtensions = []string{".yaml", ".yml"}

// notAPolicy improves on the error of opening a policy, where the argument is something else.
func notAPolicy(argument string, err error) error {
	if filepath.Ext(argument) == ".json" {
		if _, loading := report.Load(argument); loading == nil {
			return fmt.Errorf("%s is a plan or a report, not a policy: give it to apply, retry or report", argument)
		}
	}
	if _, absent := os.Stat(argument); absent != nil && !isBuiltIn(argument) {
		for _, extension := range policyExtensions {
			if _, absent := os.Stat(argument + extension); absent == nil {
				return fmt.Errorf("there is no policy %q: did you mean the file %s?", argument, argument+extension)
			}
		}
	}
	return err
}

// notAReport improves on the error of loading a report, where the argument is something else.
func notAReport(argument string, err error) error {
	if filepath.Ext(argument) == backup.Suffix {
		return fmt.Errorf("%s is a backup, not a report: give the JSON file beside it", argument)
	}
	if isBuiltIn(argument) || slices.Contains(policyExtensions, filepath.Ext(argument)) {
		return fmt.Errorf("%w; a policy goes to plan or run, which write the JSON file that is wanted here", err)
	}
	return err
}

func isBuiltIn(policy string) bool { return slices.Contains(builtin.Catalog().Names(), policy) }
