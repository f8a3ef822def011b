package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func newPolicyShowCommand() *cobra.Command {
	var (
		pairs     []string
		out       outputFlag
		role      step.Side
		withForce bool
	)
	cmd := &cobra.Command{
		Use:   "show POLICY",
		Short: "Show a policy's parameters, its steps, and the RBAC that it needs",
		Example: `  fleetsweep policy show btp-cleanup
  fleetsweep policy show old-previews.yaml --set age=14d

  # A ClusterRole for the members, which also allows --force
  fleetsweep policy show btp-cleanup --role member --with-force | kubectl apply -f -`,
		Args:              exactArgs("POLICY"),
		ValidArgsFunction: completePolicies,
		RunE: func(cmd *cobra.Command, args []string) error {
			d, err := describePolicy(args[0], pairs)
			w := cmd.OutOrStdout()
			switch {
			case err != nil:
				return err
			case role != "" && d.Unset != nil:
				return fmt.Errorf("the role depends on the parameters: give %s with --set", strings.Join(d.Unset, ", "))
			case role != "":
				return render.Data(w, policyRole(d, role, withForce), out.format)
			case out.format != render.FormatTable:
				return render.Data(w, d, out.format)
			default:
				return writePolicy(w, d)
			}
		},
	}
	addSetFlag(cmd, &pairs)
	out.add(cmd, "table", "json", "yaml")
	sides := []string{string(step.Member), string(step.Hub)}
	cmd.Flags().Var(choiceValue(&role, sides...), "role", "print only a ClusterRole, for the member or the hub")
	cmd.Flags().BoolVar(&withForce, "with-force", false, "add to the role what --force needs")
	completeFlag(cmd, "role", oneOf(sides))
	return cmd
}

func policyRole(d *policies.Description, side step.Side, withForce bool) *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: "fleetsweep-" + d.Name},
		Rules:      []rbacv1.PolicyRule{},
	}
	for _, p := range d.Permissions {
		if p.On == side && (p.Need == policies.Always || p.Need == policies.ForForce && withForce) {
			rule := rbacv1.PolicyRule{APIGroups: []string{p.Group}, Resources: []string{p.Resource}, Verbs: p.Verbs}
			if p.Name != "" {
				rule.ResourceNames = []string{p.Name}
			}
			role.Rules = append(role.Rules, rule)
		}
	}
	return role
}

func writePolicy(w io.Writer, d *policies.Description) error {
	var text strings.Builder
	fmt.Fprintln(&text, render.Text(strings.TrimSuffix(d.Name+": "+d.Summary, ": ")))
	if d.Members != "" {
		fmt.Fprintln(&text, "Members:", render.Text(d.Members))
	}
	if err := writePolicyTable(&text, "Parameters", []string{"NAME", "TYPE", "DEFAULT", "DESCRIPTION"}, parameterRows(d)); err != nil {
		return err
	}
	if len(d.Steps) > 0 {
		text.WriteString("\nSteps:\n")
		if err := render.Data(&text, d.Steps, render.FormatYAML); err != nil {
			return err
		}
	}
	if err := writePolicyTable(&text, "Permissions, besides reading the inventory on the hub",
		[]string{"ON", "NEED", "RESOURCE", "VERBS"}, permissionRows(d)); err != nil {
		return err
	}
	for _, remark := range d.Remarks {
		fmt.Fprintf(&text, "\n%s\n", render.Text(remark))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func writePolicyTable(text *strings.Builder, title string, header []string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintf(text, "\n%s:\n", title)
	return render.Table(text, header, rows, render.Options{Format: render.FormatWide})
}

func parameterRows(d *policies.Description) (rows [][]string) {
	for _, p := range d.Parameters {
		fallback := "(unset)"
		if p.Required() {
			fallback = "(required)"
		}
		kind := cmp.Or(strings.Join(p.OneOf, "|"), string(p.Type), string(policies.String))
		rows = append(rows, []string{p.Name, kind, cmp.Or(p.Default, fallback), p.Description})
	}
	return rows
}

func permissionRows(d *policies.Description) (rows [][]string) {
	for _, p := range d.Permissions {
		resource := schema.GroupResource{Group: p.Group, Resource: p.Resource}.String()
		if p.Name != "" {
			resource += " " + p.Name
		}
		rows = append(rows, []string{string(p.On), string(p.Need), resource, strings.Join(p.Verbs, ",")})
	}
	return rows
}
