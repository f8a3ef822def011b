package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

// completionTimeout is how long a press of Tab may wait for the hub.
const completionTimeout = 5 * time.Second

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Long: `Print a script that lets a shell complete commands, flags, policies, parameters and the names of members.

As a kubectl plugin, fleetsweep is completed by kubectl's own script. For that, link the
binary into your PATH as kubectl_complete-fleetsweep, beside kubectl-fleetsweep.`,
		Example: `  # bash, in ~/.bashrc; the same works for zsh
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

// completeFilesOnlyForPaths keeps the shell from offering files as the value of any other flag.
func completeFilesOnlyForPaths(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, completed := cmd.GetFlagCompletionFunc(flag.Name); !completed && !slices.Contains([]string{"bool", "file", "folder", "key"}, flag.Value.Type()) {
			completeFlag(cmd, flag.Name, cobra.NoFileCompletions)
		}
	})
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

// wordsOf returns the values of an enumeration as they are typed.
func wordsOf[T ~string](values []T) (words []string) {
	for _, value := range values {
		words = append(words, string(value))
	}
	return words
}

// completePolicies offers the built-in policies, and leaves it to the shell to offer files when none of them fits.
func completePolicies(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return matching(builtin.Catalog().Names(), typed), cobra.ShellCompDirectiveDefault
}

// completeParameters offers the parameters of the policy that the first argument names, and then their values.
func completeParameters(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	name, _, named := strings.Cut(typed, "=")
	var choices []string
	for _, p := range parametersOf(args) {
		switch values := p.OneOf; {
		case !named:
			choices = append(choices, p.Name+"=")
		case p.Name != name:
		case p.Type == policies.Path:
			return nil, cobra.ShellCompDirectiveDefault
		default:
			if p.Type == policies.Bool {
				values = []string{"true", "false"}
			}
			for _, value := range values {
				choices = append(choices, name+"="+value)
			}
		}
	}
	if !named {
		return matching(choices, typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return matching(choices, typed), cobra.ShellCompDirectiveNoFileComp
}

// parametersOf returns the parameters of the policy that the first argument names, if it can be read.
func parametersOf(args []string) []policies.Parameter {
	if len(args) > 0 {
		if d, err := describePolicy(args[0], nil); err == nil {
			return d.Parameters
		}
	}
	return nil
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
