package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// sides are the values of a flag that chooses between the member and the hub.
var sides = []string{string(step.Member), string(step.Hub)}

func newPolicyShowCommand() *cobra.Command {
	var (
		pairs []string
		out   outputFlag
		role  roleFlags
	)
	cmd := &cobra.Command{
		Use:   "show POLICY",
		Short: "Show a policy's parameters, its steps, and the RBAC that it needs",
		Example: `  fleetsweep policy show btp-cleanup
  fleetsweep policy show old-previews.yaml --set age=14d

  # The roles for the members, which also allow --force
  fleetsweep policy show btp-cleanup --role member --with-force | kubectl apply -f -`,
		Args:              exactArgs("POLICY"),
		ValidArgsFunction: completePolicies,
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := describePolicy(args[0], pairs)
			w := cmd.OutOrStdout()
			switch {
			case err != nil:
				return err
			case role.side != "" && d.Unset != nil:
				return fmt.Errorf("the role depends on the parameters: give %s with --set", strings.Join(d.Unset, ", "))
			case role.side != "":
				return role.write(w, d, out.format)
			case out.format != render.FormatTable:
				return render.Data(w, d, out.format)
			default:
				return writePolicy(w, d)
			}
		},
	}
	addSetFlag(cmd, &pairs)
	out.add(cmd, "table", "json", "yaml")
	cmd.Flags().Var(choiceValue(&role.side, sides...), "role", "print only the smallest RBAC roles that work, for the member or the hub")
	cmd.Flags().BoolVar(&role.withForce, "with-force", false, "add to the role what --force needs")
	completeFlag(cmd, "role", oneOf(sides))
	return cmd
}

func writePolicy(w io.Writer, d *policies.Description) error {
	var text strings.Builder
	fmt.Fprintln(&text, render.Text(strings.TrimSuffix(d.Name+": "+d.Summary, ": ")))
	if d.Members != "" {
		fmt.Fprintln(&text, "Members:", render.Text(d.Members))
	}
	if err := writeParameters(&text, "Parameters", d.Parameters); err != nil {
		return err
	}
	if len(d.Steps) > 0 {
		text.WriteString("\nSteps:\n")
		if err := render.Data(&text, d.Steps, render.FormatYAML); err != nil {
			return err
		}
	}
	if err := writePolicyTable(&text, "Permissions, besides reading the inventory on the hub",
		[]string{"ON", "NEED", "NAMESPACE", "RESOURCE", "VERBS"}, permissionRows(d)); err != nil {
		return err
	}
	for _, remark := range d.Remarks {
		fmt.Fprintf(&text, "\n%s\n", render.Text(remark))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func writePolicyTable(w io.Writer, title string, header []string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	return render.Table(w, header, rows, render.Options{Format: render.FormatWide})
}

func writeParameters(w io.Writer, title string, parameters []policies.Parameter) error {
	var rows [][]string
	for _, p := range parameters {
		fallback := "(unset)"
		if p.Required() {
			fallback = "(required)"
		}
		kind := cmp.Or(strings.Join(p.OneOf, "|"), string(p.Type), string(policies.String))
		rows = append(rows, []string{p.Name, kind, cmp.Or(p.Default, fallback), p.Description})
	}
	return writePolicyTable(w, title, []string{"NAME", "TYPE", "DEFAULT", "DESCRIPTION"}, rows)
}

func permissionRows(d *policies.Description) (rows [][]string) {
	for _, p := range d.Permissions {
		resource := schema.GroupResource{Group: p.Group, Resource: p.Resource}.String()
		if p.Name != "" {
			resource += " " + p.Name
		}
		rows = append(rows, []string{string(p.On), string(p.Need), cmp.Or(p.Namespace, "(all)"), resource, strings.Join(p.Verbs, ",")})
	}
	return rows
}
