package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func TestKubeconfigFromTheHubRunsNothingAndReadsNoFileUnlessAllowed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	plugin, ran := f.tokenPlugin(f.member.Token)
	as := func(user string) string { return kubeconfigWith(f.member.Access, map[string]string{"me": user}) }
	withoutCA := func(instead string) string {
		return strings.Replace(as("token: "+f.member.Token), "certificate-authority-data: "+inBase64(f.member.CA), instead, 1)
	}
	// Each of these would work, if it were used.
	want := map[string]string{}
	for name, kubeconfig := range map[string]string{
		"exec":       as(pluginUser(plugin, "")),
		"exec-env":   as(pluginUser(plugin, "env: [{name: MODE, value: other}]")),
		"token-file": as("tokenFile: " + f.cli.WriteFile("token", f.member.Token)),
		"ca-file":    withoutCA("certificate-authority: " + f.cli.WriteFile("ca.crt", string(f.member.CA))),
		"unverified": withoutCA("insecure-skip-tls-verify: true"),
	} {
		f.registerKubeconfig(name, kubeconfig)
		want[name] = "unreachable: credentials-unsafe"
	}
	sweep := []string{f.leftoverPolicy(), "--all", "--exclude", "member-1"}

	run := f.run(append([]string{"run", "--yes", "--allow-exec", "sh"}, sweep...)...).exits(1)
	assert.Equal(t, want, run.verdicts())
	assert.NoFileExists(t, ran)
	assert.Empty(t, f.member.Audit())

	plan := f.run(append([]string{"plan", "--allow-exec", "sh " + plugin, "--allow-insecure-tls"}, sweep...)...).exits(1)
	want["exec"], want["unverified"] = "planned", "planned"
	assert.Equal(t, want, plan.verdicts())

	require.NoError(t, os.Remove(ran))
	applied := f.run("apply", plan.reportPath, "--yes").exits(1)
	assert.Equal(t, "unreachable: credentials-unsafe", applied.verdicts()["exec"], "a plan does not say what to trust")
	assert.NoFileExists(t, ran)
	assert.Equal(t, []string{"a"}, leftoversOn(f.member))
}

func TestMemberWithoutCredentialsNeverGetsThoseOfTheHub(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 0)
	f.hub.Create(leftover("a"))
	link := f.hub.Link(nil)
	f.registerKubeconfig("empty", "apiVersion: v1\nkind: Config\n")
	f.registerKubeconfig("anonymous", kubeconfigWith(link.Access, map[string]string{"nobody": ""}))

	run := f.run("run", f.leftoverPolicy(), "--all", "--yes", "--include-hub").exits(1)

	assert.Equal(t, map[string]string{"empty": "unreachable: credentials-invalid", "anonymous": "unreachable: credentials-missing"}, run.verdicts())
	assert.Zero(t, link.Stats().Requests)
	assert.Empty(t, f.hub.Audit().Writes())
}

func TestNoOutputQuotesAMembersCredentials(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	const token = "very-private-token"
	refused := f.member.Access
	refused.Token = token
	// This is where kubectl apply keeps a copy of a Secret's data.
	f.hub.ApplyObjects(sandbox.With(sandbox.MemberSecret("refused", refused), token, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"))
	f.registerKubeconfig("twice", kubeconfigWith(refused, map[string]string{"me": "token: " + token})+"- name: me\n  user: {token: other}\n")
	f.registerKubeconfig("bare", token)

	plan := f.run("plan", f.leftoverPolicy(), "--all", "-o", "json", "--log-level", "debug").exits(1)
	check := f.run("clusters", "--check", "-o", "yaml").exits(1)

	for _, secret := range []string{token, f.member.Token, f.hub.Token} {
		assert.NotContains(t, plan.Stdout+plan.Stderr+check.Stdout+check.Stderr, secret)
	}
}
