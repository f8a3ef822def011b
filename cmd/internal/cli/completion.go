package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

// completionTimeout is how long a press of Tab may wait for the hub.
const completionTimeout = 5 * time.Second

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long: `Print the script with which a shell completes commands, flags, policies, sources and members' names.

As a kubectl plugin, fleetsweep is completed by kubectl's own script. For that, link the
binary into your PATH as kubectl_complete-fleetsweep, beside kubectl-fleetsweep.`,
		Example: `  # bash, in ~/.bashrc; zsh is alike
  source <(fleetsweep completion bash)

  # fish
  fleetsweep completion fish > ~/.config/fish/completions/fleetsweep.fish`,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		Args:      cobra.MatchAll(exactArgs("the shell"), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(out)
			}
		},
	}
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is misspelt, or completed twice.
	}
}

// matching returns the choices that start with what was typed, and that are safe to hand to a shell's script.
func matching(choices []string, typed string) []string {
	return slices.DeleteFunc(slices.Clone(choices), func(choice string) bool {
		return !strings.HasPrefix(choice, typed) || render.Text(choice) != choice || strings.ContainsAny(choice, "$`;&|<>()'\"\\")
	})
}

func oneOf(choices []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return matching(choices, typed), cobra.ShellCompDirectiveNoFileComp
	}
}

// listOf completes the last item of a list with commas.
func listOf(choices []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		last := strings.LastIndex(typed, ",") + 1
		found := matching(choices, typed[last:])
		for i := range found {
			found[i] = typed[:last] + found[i]
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

func outcomeNames() (names []string) {
	for _, outcome := range result.Outcomes() {
		names = append(names, string(outcome))
	}
	return names
}

// completePolicies offers the built-in policies, and leaves it to the shell to offer files when none of them fits.
func completePolicies(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return matching(builtin.Catalog().Names(), typed), cobra.ShellCompDirectiveDefault
}

func completeSources(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	var sources []string
	for _, source := range inventory.Sources() {
		sources = append(sources, strings.TrimSuffix(source, "DIR"))
	}
	found, directive := matching(sources, typed), cobra.ShellCompDirectiveNoFileComp
	if len(found) == 1 && strings.HasSuffix(found[0], "=") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return found, directive
}

func completeReports(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"json", "journal"}, cobra.ShellCompDirectiveFilterFileExt
}

func (f *accessFlags) completeContexts(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if loadSettings(cmd) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	local, err := kube.LoadLocal(f.kubeconfig)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return oneOf(local.Contexts())(cmd, args, typed)
}

func (f *inventoryFlags) completeMembers(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if loadSettings(cmd) != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	source, err := f.open(cmd)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	defer source.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	members, err := source.List(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.Name
	}
	return listOf(names)(cmd, args, typed)
}

func completeReportedMembers(cmd *cobra.Command, paths []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(paths) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	whole, err := report.LoadPacked(paths...)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	names := make([]string, len(whole.Outline.Clusters))
	for i := range whole.Outline.Clusters {
		names[i] = whole.Outline.Clusters[i].Name
	}
	return listOf(names)(cmd, paths, typed)
}
