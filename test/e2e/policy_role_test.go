package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// userWithPrintedRoles returns a user of the cluster who has what `policy show` prints for the arguments, and the rules.
func (f *fixture) userWithPrintedRoles(c *sandbox.Cluster, args []string, rules ...rbacv1.PolicyRule) sandbox.Access {
	t := f.t
	t.Helper()
	printed := sandbox.Parse(t, f.run(append([]string{"policy", "show"}, args...)...).exits(0).Stdout)
	roles := make([]rbacv1.Role, len(printed))
	for i, o := range printed {
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &roles[i]))
	}
	require.Equal(t, "ClusterRole", roles[0].Kind)
	user := c.NewUser(append(roles[0].Rules, rules...)...)
	for i, role := range roles[1:] {
		c.ApplyObjects(printed[1+i])
		c.Applyf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %s, name: %s},
  roleRef: {kind: Role, name: %[2]s}, subjects: [{kind: User, name: %q}]}`, role.Namespace, role.Name, user.User)
		rule := role.Rules[0]
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.User, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: role.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0], Name: cmp.Or(rule.ResourceNames...),
			},
		}}
		sandbox.Eventually(t, "the Role holds", func() bool {
			answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{})
			return err == nil && answer.Status.Allowed
		})
	}
	return user
}

// sweepsUnderPrintedRoles plans and applies a policy with no more than its printed roles, on the member and on the hub.
// No request may be refused.
func (f *fixture) sweepsUnderPrintedRoles(outcome result.Outcome, policy string, flags ...string) result.Cluster {
	f.t.Helper()
	args := append([]string{policy}, flags...)
	f.hub.Register(f.member.Name, f.userWithPrintedRoles(f.member, append(args, "--role", "member")), btpTrial)
	inventory := []rbacv1.PolicyRule{sandbox.Allow("get,list", "", "secrets"), onlyNamed(sandbox.Allow("get", "", "namespaces"), "kube-system")}
	f.useHub(f.userWithPrintedRoles(f.hub, append(args, "--role", "hub"), inventory...))

	plan := f.start(slices.Concat([]string{"plan"}, args, []string{"--cluster", f.member.Name, "-n", f.hub.Namespace})...)
	plan.endsAs(result.Planned)
	got := f.start("apply", plan.reportPath, "--yes").endsAs(outcome)
	for _, c := range []*sandbox.Cluster{f.member, f.hub} {
		refused := c.Audit().Where(func(r sandbox.Request) bool {
			return r.Code == http.StatusForbidden && strings.Contains(r.User, c.User+"-")
		})
		assert.Empty(f.t, refused.Strings())
	}
	return got
}

func TestEveryBuiltInWorksUnderItsPrintedRoles(t *testing.T) {
	t.Parallel()
	scenes := map[string]func(t *testing.T, policy string){
		"btp-cleanup": func(t *testing.T, policy string) {
			f := newFixture(t, 1)
			f.member.InstallBTP()
			f.member.Create(sandbox.BTPInstance("apps", "db"), sandbox.BTPBinding("apps", "login", "db"))
			f.member.OperateBTP(0)
			f.sweepsUnderPrintedRoles(result.Deleted, policy)
			assert.Empty(t, f.member.Keys(sandbox.BTPInstances))
		},
		"trial-decommission": func(t *testing.T, policy string) {
			f := newTrialFixture(t)
			m := f.member
			m.Install(sandbox.CRD{Name: "widgets.example.com", Kind: "Widget"})
			m.Create(sandbox.BTPInstance("shop", "db"), sandbox.Deployment("shop", "web"), sandbox.Deployment("default", "hello"),
				sandbox.NewObject("v1", "Secret", "default", "token"), sandbox.NewObject("example.com/v1", "Widget", "default", "w"))
			trialBalancer(m, "shop")
			m.StartControllers()
			m.OperateBTP(0)
			m.Operate(sandbox.Operator{Resource: "services", Finalizer: trialBalancerCleanup})
			f.sweepsUnderPrintedRoles(result.Deleted, policy)
			assert.True(t, m.Gone("namespaces", "shop") && m.Gone("widgets.example.com", "default/w") && f.trialIsMarked())
		},
		"ttl-objects": func(t *testing.T, policy string) {
			f := newFixture(t, 1)
			f.member.Applyf("{apiVersion: v1, kind: Secret, metadata: {namespace: apps, name: old, %s}}", ttlExpired)
			ttlConfigMap(f.member, "apps/old", ttlExpired)
			f.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "resources=configmaps")
			f.sweepsUnderPrintedRoles(result.Deleted, policy)
			assert.True(t, f.member.Gone("configmaps", "apps/old") && f.member.Gone("secrets", "apps/old"))
		},
		"vendor-cleanup": func(t *testing.T, policy string) {
			s := newRuleScene(t, vendorCRDs[1])
			s.member.Create(sandbox.NewObject("storage.example.com/v1", "Pool", "", "pool"))
			s.add("Secret", "default/borrowed", ruleHeld)
			s.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "domain=example.com")
			assert.Empty(t, s.member.Keys(sandbox.CRDs))
			assert.Empty(t, s.member.Get("secrets", "default/borrowed").GetFinalizers())
		},
		"flux-uninstall": func(t *testing.T, policy string) {
			f := newFixture(t, 1)
			m := f.member
			m.InstallFlux()
			m.Create(sandbox.FluxKustomization(t, "shop", "apps"), fluxWorkload("shop"))
			m.StartControllers()
			f.sweepsUnderPrintedRoles(result.Deleted, policy)
			assert.Empty(t, m.Keys(sandbox.CRDs))
		},
		"ocm-unjoin": func(t *testing.T, policy string) {
			f := newFixture(t, 1)
			m := f.member
			m.InstallOCM()
			m.CreateNamespace(ocmAgentNamespace)
			m.Create(sandbox.Klusterlet("klusterlet", m.Name, "Singleton"))
			m.StartControllers()
			m.OperateOCM()
			f.sweepsUnderPrintedRoles(result.Deleted, policy)
			assert.True(t, m.Gone("deployments", ocmOperatorKey))
		},
		"karmada-unjoin": func(t *testing.T, policy string) {
			f := newFixtureWithOwnHub(t, 1)
			hub, m := f.hub, f.member
			hub.InstallKarmada()
			hub.Create(append(sandbox.ClusterRole("system:karmada:member-1:agent"), sandbox.KarmadaWork(m.Name, "web"),
				sandbox.With(sandbox.KarmadaCluster(m.Name, "Pull", "True"), m.ID(), "spec", "id"))...)
			joinKarmada(m)
			hub.StartControllers()
			hub.OperateKarmada()
			m.StartControllers()
			assert.Empty(t, f.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "workloads=delete").Leftovers)
			assert.True(t, m.Gone("namespaces", "karmada-cluster"))
		},
		"helm-uninstall": func(t *testing.T, policy string) {
			f := newFixture(t, 1)
			m, helm := f.member, newHelm(t, f.member)
			// The hook's Role grants a right that the printed role does not have.
			const hookRights = `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}},
 rules: [{apiGroups: [""], resources: [configmaps], verbs: [update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: "1"}},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hook}, subjects: [{kind: ServiceAccount, name: default}]}
`
			helm.install("plain", writeChart(t, "plain", helmSettings+helmHook("ConfigMap", "skipped", "pre-delete", 0, ""), ""))
			helm.install("web", writeChart(t, "shop", helmSettings+manifestOperator+manifestService+hookRights+
				helmHook("ConfigMap", "notice", "post-delete", 0, "hook-succeeded"), manifestGadgetCRD))
			m.StartControllers()
			withoutHooks := f.run("policy", "show", policy, "--role", "member", "-o", "json", "--set", "release=plain", "--set", "hooks=skip")
			assert.NotRegexp(t, `"(create|bind|escalate)"`, withoutHooks.exits(0).Stdout)
			f.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "release=plain", "--set", "hooks=skip")
			f.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "release=web", "--set", "include=crds,hooks")
			assertWritesInOrder(t, m.Audit().By("fleetsweep"), "create roles default/hook", "create rolebindings default/hook",
				"delete deployments default/operator", "create configmaps default/notice")
			assert.Empty(t, slices.Concat(helm.releases(), m.Keys(sandbox.CRDs), m.Keys("deployments")))
		},
		"manifest-uninstall": func(t *testing.T, policy string) {
			f := newFixture(t, 1)
			m := f.member
			const service = "---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}\n"
			const role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: operator, namespace: default}}\n"
			m.Apply(manifestGadgetCRD + manifestSettings + manifestOperator + service + strings.Replace(role, ", namespace: default", "", 1))
			m.Create(sandbox.NewObject("example.com/v1", "Gadget", "other", "unlisted"))
			m.StartControllers()
			f.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "manifest="+f.cli.WriteFile("settings.yaml", manifestSettings))
			f.sweepsUnderPrintedRoles(result.Deleted, policy, "--set", "instances=delete",
				"--set", "manifest="+f.cli.WriteFile("all.yaml", manifestGadgetCRD+manifestOperator+service+role))
			assert.Empty(t, slices.Concat(m.Keys(sandbox.CRDs), m.Keys("deployments")))
		},
	}
	for _, d := range builtin.Catalog().Definitions() {
		policy, scene := d.Name, scenes[d.Name]
		require.NotNil(t, scene, "%s has no scene", policy)
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			scene(t, policy)
		})
	}
}

func TestThePrintedRolesReachNoFurtherThanThePolicy(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m := f.member
	policy := func(name, steps string) string {
		return f.cli.WriteFile(name+".yaml", fmt.Sprintf("{apiVersion: fleetsweep.io/v1, kind: Policy, metadata: {name: %s}, spec: {steps: [%s]}}", name, steps))
	}
	m.Create(sandbox.NewObject("v1", "ConfigMap", "shop", "settings"), sandbox.NewObject("v1", "ConfigMap", "shop", "other"))
	one := policy("one", "{name: s, delete: [{resource: cm, namespaces: [shop], names: [settings]}]}")

	printed := f.run("policy", "show", one, "--role", "member").exits(0).Stdout
	assert.Contains(t, printed, "# For the whole search, add this rule to the Role in shop.")
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "List", "items": [
	  {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "fleetsweep-one"}, "rules": [
	    {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system", "shop"], "verbs": ["get"]}]},
	  {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "fleetsweep-one", "namespace": "shop"}, "rules": [
	    {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["settings"], "verbs": ["delete", "get", "list", "watch"]},
	    {"apiGroups": [""], "resources": ["pods", "replicationcontrollers"], "verbs": ["list"]},
	    {"apiGroups": ["apps"], "resources": ["daemonsets", "deployments", "replicasets", "statefulsets"], "verbs": ["list"]},
	    {"apiGroups": ["batch"], "resources": ["cronjobs", "jobs"], "verbs": ["list"]}]}]}`,
		f.run("policy", "show", one, "--role", "member", "-o", "json").exits(0).Stdout)
	got := f.sweepsUnderPrintedRoles(result.Deleted, one)
	assert.Contains(t, strings.Join(got.Notes, "\n"), "may not list")
	assert.True(t, m.Gone("configmaps", "shop/settings") && m.Alive("configmaps", "shop/other"))

	user := withLabel(sandbox.Deployment("shop", "user"), "fleetsweep.io/keep", "true")
	m.Create(sandbox.With(user, []any{map[string]any{"name": "v", "configMap": map[string]any{"name": "other"}}}, "spec", "template", "spec", "volumes"),
		sandbox.NewObject("v1", "ConfigMap", "shop", "unused"))
	got = f.sweepsUnderPrintedRoles(result.Kept, policy("owns", "{name: s, owns: [], delete: [{resource: cm, namespaces: [shop]}]}"))
	assert.Contains(t, strings.Join(got.Notes, "\n"), "may not list")
	assert.True(t, m.Gone("configmaps", "shop/unused") && m.Alive("configmaps", "shop/other"), "a kept workload needs it")
	m.Delete("deployments", "shop/user")

	manifest := f.run("policy", "show", "manifest-uninstall", "--role", "member", "-o", "json", "--set", "manifest="+f.cli.WriteFile("m.yaml", manifestSettings))
	assert.NotRegexp(t, `secrets|\*`, manifest.exits(0).Stdout)

	// The executor lists up to eight namespaces one by one, and the roles have to follow that.
	m.StartControllers()
	for _, count := range []int{8, 9} {
		var namespaces []string
		for i := range count {
			namespaces = append(namespaces, fmt.Sprint("team-", i))
			m.Create(sandbox.Deployment(namespaces[i], "web"))
		}
		sandbox.Eventually(t, "every Deployment has its Pod", func() bool { return len(m.Keys("pods")) == count })
		teams := policy(fmt.Sprint("teams-", count), "{name: s, owns: [rs, pods], delete: [{resource: deployments, namespaces: ["+strings.Join(namespaces, ",")+"]}]}")
		assert.Len(t, namesWith(f.sweepsUnderPrintedRoles(result.Deleted, teams), result.ObjectCascade), 2*count)
		assert.Empty(t, m.Keys("pods"))
	}
}

func TestOwnerIsBlockedWhereItsDependentsMayNotBeListed(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Secret", "default/precious", ruleKept+", "+ruleOwnedBy(s.add("Widget", "default/owner", "")))
	s.hub.Register(s.member.Name, s.member.NewUser(
		sandbox.Allow("get,list", "", "namespaces"), sandbox.Allow("get,list,watch,delete", "example.com", "widgets"),
		sandbox.Allow("get", "apiextensions.k8s.io", "customresourcedefinitions")))

	s.sweep(ruleDeleteWidgets).ends(result.Blocked)
	assert.Empty(t, s.member.Audit().Of("delete", "").Strings())

	s.member.Patch("secrets", "default/precious", `{"metadata": {"labels": null}}`)
	s.sweepsUnderPrintedRoles(result.Deleted, s.policy(ruleDeleteWidgets))
	assert.False(t, s.member.Exists("secrets", "default/precious"))
}
