package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// completeObjectWords completes the separator, and the words after it. It asks no member.
func completeObjectWords(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	// Cobra's arguments do not show where the separator is. The first here is __complete, and the last is being typed.
	args := typedArgs(cmd)
	typed, line := args[len(args)-1], newDeleteLine(cmd, args[1:len(args)-1])
	if !line.separated {
		return matching([]string{separator}, typed), cobra.ShellCompDirectiveNoFileComp
	}

	// If a flag still lacks its value, it takes what is being typed.
	after := newDeleteLine(cmd, args[1:]).after
	switch last := after[len(after)-1]; {
	case len(last.args) == 2 && last.flag == "filename":
		return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
	case len(last.args) == 2:
	case strings.HasPrefix(typed, "-"):
		var flags []string
		line.objectFlags.VisitAll(func(flag *pflag.Flag) { flags = append(flags, "--"+flag.Name) })
		slices.Sort(flags)
		return oneOf(flags)(cmd, nil, typed)
	case !line.after.has("", "filename"):
		return listOf(names.BuiltInPlurals())(cmd, nil, typed)
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
