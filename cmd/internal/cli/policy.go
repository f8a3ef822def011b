package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

func newPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "List, show and check policies",
		Long:  "List, show and check policies. None of these commands contacts a cluster.",
		Example: `  fleetsweep policy list
  fleetsweep policy show btp-cleanup
  fleetsweep policy validate old-previews.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPolicyListCommand(), newPolicyShowCommand(), newPolicyValidateCommand(), newPolicySchemaCommand())
	return cmd
}

func newPolicyListCommand() *cobra.Command {
	var out outputFlag
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the built-in policies",
		Example: "  fleetsweep policy list",
		Args:    exactArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var rows [][]string
			var list []policies.Description
			for _, d := range builtin.Catalog().Definitions() {
				rows = append(rows, []string{d.Name, d.Summary})
				list = append(list, policies.Description{Name: d.Name, Summary: d.Summary, Parameters: d.Parameters})
			}
			w := cmd.OutOrStdout()
			if out.format == render.FormatJSON || out.format == render.FormatYAML {
				return render.Data(w, list, out.format)
			}
			return render.Table(w, []string{"NAME", "DOES"}, rows, out.options(w))
		},
	}
	out.add(cmd, "table", "wide", "json", "yaml", "csv", "markdown")
	return cmd
}

func newPolicyValidateCommand() *cobra.Command {
	var pairs []string
	cmd := &cobra.Command{
		Use:   "validate POLICY...",
		Short: "Check policies, without a cluster",
		Long: `Check policies and all that they include, without a cluster. The exit code is 2 if one has a fault.

A required parameter that is not set is given a stand-in value.`,
		Example: `  fleetsweep policy validate policies/*.yaml
  fleetsweep policy validate old-previews.yaml --set age=14d`,
		Args: func(cmd *cobra.Command, args []string) error {
			return exactArgs("POLICY")(cmd, args[:min(len(args), 1)])
		},
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(cmd *cobra.Command, args []string) error {
			var faults []error
			for _, name := range args {
				d, err := describePolicy(name, pairs)
				if err == nil && d.Steps == nil && d.Unset != nil {
					err = fmt.Errorf("%s: its steps depend on a file: give %s with --set", name, strings.Join(d.Unset, ", "))
				}
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: valid\n", render.Text(name))
				}
				faults = append(faults, err)
			}
			return errors.Join(faults...)
		},
	}
	addSetFlag(cmd, &pairs)
	return cmd
}

func newPolicySchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a policy file, for editors",
		Example: `  # Then start a policy with: # yaml-language-server: $schema=policy.schema.json
  fleetsweep policy schema > policy.schema.json`,
		Args: exactArgs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(cmd.OutOrStdout(), policies.Schema)
			return err
		},
	}
}

func describePolicy(nameOrFile string, pairs []string) (*policies.Description, error) {
	set, err := policies.ParseSet(pairs)
	if err != nil {
		return nil, err
	}
	return builtin.Catalog().Describe(nameOrFile, set)
}
