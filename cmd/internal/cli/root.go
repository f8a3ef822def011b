package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

//go:generate go run ../reference ../../../docs/commands.md

// version is set by the linker in a release.
var version string

// NewCommand returns the root command, with all others under it.
func NewCommand() *cobra.Command {
	logs := &logging{}
	root := &cobra.Command{
		Use:   "fleetsweep",
		Short: "Remove things from many Kubernetes clusters, and prove that they are gone",
		Long: `Remove things from many Kubernetes clusters, and prove that they are gone.

The inventory is the list of your clusters, and a member is one cluster in it. The
inventory is on a hub cluster or, with --from contexts, in your kubeconfig. A policy says
what to remove. Every run writes a report, which retry and restore take as their input.

The exit code is 0 if every member finished, 1 if some did not, 2 if nothing was
started, and 130 after an interrupt.`,
		Example: `  # Find what is stuck in the clusters of your kubeconfig
  fleetsweep diagnose --from contexts

  # Delete objects from all of them, and undo that
  fleetsweep delete --from contexts --all --report deleted.json -- configmaps -n team-a -l leak=true
  fleetsweep restore deleted.json

  # List the members of the inventory on a hub
  fleetsweep clusters

  # See what a policy would remove, then remove exactly that
  fleetsweep plan btp-cleanup --all --older-than 14d --report plan.json
  fleetsweep apply plan.json --report run.json

  # Try the members that did not finish again
  fleetsweep retry run.json`,
		Version:           buildVersion(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		DisableAutoGenTag: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if isShellSupport(cmd) {
				return nil
			}
			if err := checkVariables(cmd.Root()); err != nil {
				return err
			}
			if err := loadSettings(cmd); err != nil {
				return err
			}
			logs.start(cmd)
			return nil
		},
	}
	root.SetFlagErrorFunc(usageError)
	groupFlagsInHelp(root)
	// Declared here to have no shorthand: kubectl's users take -v for verbosity.
	root.Flags().Bool("version", false, "print the version")
	root.PersistentFlags().Var(pathValue(new(string)), configFlag,
		"settings file (default: fleetsweep/config.yaml in the user's config folder)")
	logs.add(root)

	root.AddCommand(
		newClustersCommand(),
		newDiagnoseCommand(),
		newPlanCommand(logs),
		newApplyCommand(logs),
		newRunCommand(logs),
		newDeleteCommand(logs),
		newRetryCommand(logs),
		newRestoreCommand(logs),
		newReportCommand(),
		newPolicyCommand(),
		newHubCommand(),
		newCompletionCommand(),
	)
	walk(root, completeFilesOnlyForPaths)
	return root
}

// isShellSupport reports whether cmd only prints help or completions, which must work with broken settings too.
func isShellSupport(cmd *cobra.Command) bool {
	return cmd.Name() == "help" || cmd.Name() == "completion" || cmd.Name() == cobra.ShellCompRequestCmd
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
