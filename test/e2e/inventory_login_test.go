package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// These users are as the AWS CLI and Kyma write them: with a v1beta1 plugin, and no interactiveMode.
const (
	eksUser = `exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: aws, env: [{name: AWS_PROFILE, value: dev}],
    args: [--region, eu-west-1, eks, get-token, --cluster-name, shop, --output, json]}`
	kymaUser = `exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubectl-oidc_login, installHint: Install kubelogin,
    args: [get-token, "--oidc-issuer-url=https://127.0.0.1", --oidc-client-id=shop, --oidc-extra-scope=email]}`
)

// loginScript is a plugin that runs some shell commands, and then prints the token.
func loginScript(first, token string) string {
	return fmt.Sprintf(`%s
echo "{\"apiVersion\": \"client.authentication.k8s.io/v1beta1\", \"kind\": \"ExecCredential\", \"status\": {\"token\": \"%s\"}}"
`, first, token)
}

// installPlugins puts a script on fleetsweep's PATH under each name.
func (f *fixture) installPlugins(script string, names ...string) {
	f.t.Helper()
	bin := f.t.TempDir()
	// A file cannot be executed while a process that another test has forked still has it open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, name := range names {
		require.NoError(f.t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	f.cli.Env = append(f.cli.Env, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func TestKubeconfigsOfEKSAndKymaWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	f.installPlugins(loginScript("", f.hub.Token), "aws", "kubectl-oidc_login")
	cluster := f.hub.Endpoints(1, 0)[0].Access
	for _, user := range []string{eksUser, kymaUser} {
		hub := f.cli.WriteFile("hub", kubeconfigWith(f.hub.Access, map[string]string{"me": user}))
		kubeconfig := kubeconfigWith(cluster, map[string]string{"me": user})
		file := f.cli.WriteFile("fleet/shop", kubeconfig)
		f.run("clusters", "--check", "--from", "contexts", "--kubeconfig", file).exits(0)
		f.run("clusters", "--check", "--from", "files=fleet").exits(0)

		f.registerKubeconfig("shop", kubeconfig)
		refused := f.run("clusters", "--check", "--kubeconfig", hub, "-o", "json").exits(1)
		f.run("clusters", "--check", "--allow-exec", allowExecPattern(t, refused.Stdout)).exits(0)
	}

	f.registerKubeconfig("shop", kubeconfigWith(cluster, map[string]string{"me": eksUser}))
	for _, page := range []string{"docs/inventories.md", "config.yaml"} {
		text, err := os.ReadFile(filepath.Join(sandbox.Root(t), page))
		require.NoError(t, err)
		f.run("clusters", "--check", "--allow-exec", allowExecPattern(t, string(text))).exits(0)
	}
}

func allowExecPattern(t *testing.T, text string) string {
	t.Helper()
	match := regexp.MustCompile(`allow-exec(?: '|: \[")([^'"]*\*[^'"]*)`).FindStringSubmatch(text)
	require.NotNil(t, match, text)
	return match[1]
}

func TestLoginPluginIsNotTakenForTheCluster(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	cluster := f.hub.Endpoints(1, 0)[0].Access
	plan := func(script string, flags ...string) *invocation {
		user := fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: sh, args: [%q]}", f.cli.WriteFile("login", script))
		kubeconfig := f.cli.WriteFile("mine", kubeconfigWith(cluster, map[string]string{"me": user}))
		return f.run(append([]string{"plan", f.leftoverPolicy(), "--all", "--from", "contexts", "--kubeconfig", kubeconfig}, flags...)...)
	}

	plan(loginScript("sleep 4", f.hub.Token), "--connect-timeout", "3s").exits(0)

	failed := plan("exit 3").exits(1).cluster("me")
	assert.Equal(t, result.CauseBadCredentials, failed.Reason)
	assert.Contains(t, failed.Message, `the login plugin "sh" failed`)
	assert.NotContains(t, failed.Message, "cluster is up")

	const hang = "while kill -0 $PPID; do sleep 1; done 2>/dev/null"
	for _, script := range []string{hang, loginScript("if [ -e ran ]; then "+hang+"; fi; : > ran", "refused")} {
		assert.Equal(t, "pending: timeout", plan(script, "--timeout", "2s").exits(1).verdicts()["me"])
	}
}
