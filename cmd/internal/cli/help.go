package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
)

const groupAnnotation = "fleetsweep.io/group"

// flagGroup is a heading in a command's help.
type flagGroup string

// A flag that is in no group is a common one, and is shown first. Code that declares flags for several commands puts
// them in their groups, so a new command has nothing to do.
const (
	groupCommon      flagGroup = "Flags"
	groupMembers     flagGroup = "Choosing members"
	groupObjects     flagGroup = "Choosing objects"
	groupBrakes      flagGroup = "Brakes"
	groupBackup      flagGroup = "Backups"
	groupInventory   flagGroup = "Finding the inventory"
	groupCredentials flagGroup = "Trusting members' kubeconfigs"
	groupPace        flagGroup = "Speed and load"
	groupAutomation  flagGroup = "Automation"
)

var flagGroups = []flagGroup{groupCommon, groupMembers, groupObjects, groupBrakes, groupBackup, groupInventory, groupCredentials, groupPace, groupAutomation}

// add puts flags of cmd in the group.
func (g flagGroup) add(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		if err := cmd.Flags().SetAnnotation(name, groupAnnotation, []string{string(g)}); err != nil {
			panic(err) // The flag is misspelt.
		}
	}
}

func (g flagGroup) has(flag *pflag.Flag) bool {
	titles, grouped := flag.Annotations[groupAnnotation]
	return slices.Contains(titles, string(g)) || !grouped && g == groupCommon
}

// FlagUsages describes a command's own flags, under a heading for each group.
func FlagUsages(cmd *cobra.Command) string {
	var sections []string
	for _, group := range flagGroups {
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if group.has(flag) {
				flags.AddFlag(flag)
			}
		})
		if flags.HasAvailableFlags() {
			sections = append(sections, string(group)+":\n"+strings.TrimRight(flags.FlagUsages(), "\n"))
		}
	}
	return strings.Join(sections, "\n\n")
}

func init() { cobra.AddTemplateFunc("flagUsages", FlagUsages) }

// groupFlagsInHelp makes the help of root, and of every command under it, show flags in their groups.
func groupFlagsInHelp(root *cobra.Command) {
	const plainList = "Flags:\n{{.LocalFlags.FlagUsages | trimTrailingWhitespaces}}"
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), plainList, "{{flagUsages .}}", 1))
}

// showParametersInHelp ends the help of a command with the parameters of the policy that was typed before --help.
func showParametersInHelp(cmd *cobra.Command) {
	cmd.SetHelpFunc(func(cmd *cobra.Command, line []string) {
		cmd.Root().HelpFunc()(cmd, line)
		if args := cmd.Flags().Args(); len(args) > 0 {
			_ = writeParameters(cmd.OutOrStdout(), "Parameters of "+render.Text(args[0])+", for --set", parametersOf(args))
		}
	})
}
