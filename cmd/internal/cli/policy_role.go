package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// roleFlags choose the permissions that policy show prints as RBAC objects.
type roleFlags struct {
	side      step.Side
	withForce bool
}

// write prints a ClusterRole, and a Role for each namespace that the policy is confined to. In YAML, comments come first.
func (f roleFlags) write(w io.Writer, d *policies.Description, format render.Format) error {
	roles := f.roles(d)
	if format == render.FormatJSON {
		if len(roles) == 1 {
			return render.Data(w, roles[0], format)
		}
		return render.Data(w, struct {
			metav1.TypeMeta
			Items []*rbacv1.Role `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, roles}, format)
	}
	var text strings.Builder
	for _, line := range f.comments(d, len(roles) > 1) {
		fmt.Fprintln(&text, strings.TrimSpace("# "+render.Text(line)))
	}
	for i, role := range roles {
		if i > 0 {
			text.WriteString("---\n")
		}
		if err := render.Data(&text, role, render.FormatYAML); err != nil {
			return err
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// roles returns the ClusterRole first. A Role has all the fields that it needs.
func (f roleFlags) roles(d *policies.Description) []*rbacv1.Role {
	newRole := func(kind, namespace string) *rbacv1.Role {
		return &rbacv1.Role{
			APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind,
			Name: "fleetsweep-" + d.Name, Namespace: namespace,
			Rules: []rbacv1.PolicyRule{},
		}
	}
	roles := []*rbacv1.Role{newRole("ClusterRole", "")}
	for _, p := range d.Permissions {
		if p.On != f.side || p.Need == policies.ForSearch || p.Need == policies.ForForce && !f.withForce {
			continue
		}
		at := slices.IndexFunc(roles, func(role *rbacv1.Role) bool { return role.Namespace == p.Namespace })
		if at < 0 {
			at, roles = len(roles), append(roles, newRole("Role", p.Namespace))
		}
		roles[at].Rules = addRule(roles[at].Rules, p)
	}
	return roles
}

// addRule adds a permission to a rule that differs only in its resource or only in its name, or else as a new rule.
func addRule(rules []rbacv1.PolicyRule, p policies.Permission) []rbacv1.PolicyRule {
	for i := range rules {
		switch rule := &rules[i]; {
		case rule.APIGroups[0] != p.Group || !slices.Equal(rule.Verbs, p.Verbs):
		case p.Name == "" && rule.ResourceNames == nil:
			rule.Resources = append(rule.Resources, p.Resource)
			return rules
		case p.Name != "" && rule.ResourceNames != nil && rule.Resources[0] == p.Resource:
			rule.ResourceNames = append(rule.ResourceNames, p.Name)
			return rules
		}
	}
	rule := rbacv1.PolicyRule{APIGroups: []string{p.Group}, Resources: []string{p.Resource}, Verbs: p.Verbs}
	if p.Name != "" {
		rule.ResourceNames = []string{p.Name}
	}
	return append(rules, rule)
}

func (f roleFlags) comments(d *policies.Description, hasRoles bool) []string {
	lines := []string{fmt.Sprintf("The least that %s needs on the %s.", d.Name, f.side)}
	if hasRoles {
		lines = append(lines, "Bind the ClusterRole with a ClusterRoleBinding, and each Role with a RoleBinding.")
	}
	lines = append(lines, d.Remarks...)

	var widen []string
	for _, p := range d.Permissions {
		switch {
		case p.On != f.side || p.Need != policies.ForSearch:
		case p.Namespace == "":
			widen = append(widen, "the ClusterRole")
		default:
			widen = append(widen, "the Role in "+p.Namespace)
		}
	}
	if widen == nil {
		return lines
	}
	return append(lines, "",
		"Before a delete, fleetsweep searches only the kinds that it may list. With a wider role, it would also find",
		"dependents of other kinds. It would show, check and save those too.",
		"For the whole search, add this rule to "+strings.Join(widen, " and ")+". It also allows reading Secrets there.",
		`  - {apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}`)
}
