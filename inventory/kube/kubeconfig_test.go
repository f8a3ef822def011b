package kube_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	password  = "hunter2"
	ourServer = "server: https://127.0.0.1:6443"
	ourToken  = "token: " + password
)

func kubeconfig(cluster, user string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: main
contexts:
- name: main
  context: {cluster: main, user: main, namespace: fleet}
clusters:
- name: main
  cluster: {%s}
users:
- name: main
  user: {%s}
`, cluster, user)
}

func plugin(fields string) string {
	return "exec: {apiVersion: client.authentication.k8s.io/v1, " + fields + "}"
}

func TestKubeconfigFromAClusterIsRefusedWithoutBeingQuoted(t *testing.T) {
	t.Parallel()
	clean := kubeconfig(ourServer, ourToken)
	for name, test := range map[string]struct {
		text string
		want error
		says string
	}{
		"exec":              {kubeconfig(ourServer, plugin("command: login, args: ["+password+"]")), kube.ErrUnsafeCredentials, "--allow-exec"},
		"auth provider":     {kubeconfig(ourServer, "auth-provider: {name: oidc, config: {id-token: "+password+"}}"), kube.ErrUnsafeCredentials, "auth-provider"},
		"token file":        {kubeconfig(ourServer, "tokenFile: absent"), kube.ErrUnsafeCredentials, "tokenFile"},
		"certificate file":  {kubeconfig(ourServer, "client-certificate: absent"), kube.ErrUnsafeCredentials, "client-certificate"},
		"key file":          {kubeconfig(ourServer, "client-key: absent"), kube.ErrUnsafeCredentials, "client-key"},
		"CA file":           {kubeconfig(ourServer+", certificate-authority: absent", ourToken), kube.ErrUnsafeCredentials, "certificate-authority"},
		"no verification":   {kubeconfig(ourServer+", insecure-skip-tls-verify: true", ourToken), kube.ErrUnsafeCredentials, "--allow-insecure-tls"},
		"plain http":        {kubeconfig("server: HTTP://127.0.0.1:6443", ourToken), kube.ErrUnsafeCredentials, "plain http"},
		"no scheme":         {kubeconfig("server: 127.0.0.1:6443", ourToken), kube.ErrBadCredentials, "https://"},
		"no server":         {kubeconfig("", ourToken), kube.ErrBadCredentials, "server"},
		"password in URL":   {kubeconfig("server: https://me:"+password+"@127.0.0.1", ourToken), kube.ErrBadCredentials, "server"},
		"bad proxy":         {kubeconfig(ourServer+", proxy-url: ftp://me:"+password+"@127.0.0.1", ourToken), kube.ErrBadCredentials, "proxy"},
		"anonymous":         {kubeconfig(ourServer, ""), kube.ErrNoCredentials, "no token"},
		"empty":             {" \n", kube.ErrNoCredentials, "empty"},
		"no contexts":       {"{}", kube.ErrBadCredentials, "0 contexts"},
		"unknown context":   {strings.Replace(clean, "current-context: main", "current-context: other", 1), kube.ErrBadCredentials, `"other"`},
		"unknown user":      {strings.Replace(clean, "user: main", "user: other", 1), kube.ErrBadCredentials, "lacks the user"},
		"only a token":      {password, kube.ErrBadCredentials, "not a kubeconfig"},
		"unknown alias":     {kubeconfig(ourServer, "token: *"+password), kube.ErrBadCredentials, "not a kubeconfig"},
		"broken YAML":       {clean + "\t" + password, kube.ErrBadCredentials, "line 13"},
		"one name, 2 users": {clean + "- name: main\n  user: {token: other}\n", kube.ErrBadCredentials, "two different"},
		"large by aliases":  {clean + "a: &a " + strings.Repeat("x", 1000) + "\nb: [" + strings.Repeat("*a,", 2000) + "]", kube.ErrBadCredentials, "aliases"},
		"alias of itself":   {clean + "a: &a [*a]", kube.ErrBadCredentials, "aliases"},
		"too large":         {clean + strings.Repeat("#", kube.MaxKubeconfigBytes), kube.ErrBadCredentials, "1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config, err := kube.Trust{}.RESTConfig([]byte(test.text))
			require.ErrorIs(t, err, test.want)
			assert.Nil(t, config)
			assert.ErrorContains(t, err, test.says)
			assert.NotContains(t, err.Error(), password)
		})
	}
}

func TestExecPluginMustMatchAnAllowedCommandLine(t *testing.T) {
	t.Parallel()
	trust := kube.Trust{AllowExec: []string{"", "login", "PROFILE=team-* cloud token --cluster * --region=*"}}
	const cloud = "command: cloud, args: [token, --cluster, a/b, --region=north]"
	for fields, allowed := range map[string]bool{
		"command: login": true,
		cloud:            true,
		cloud + ", env: [{name: PROFILE, value: team-a}]":                true,
		cloud + ", env: [{name: PROFILE, value: admin}]":                 false,
		cloud + ", env: [{name: PROFILE=team-a, value: b}]":              false,
		cloud + ", env: [{name: PATH, value: bin}]":                      false,
		"command: login, env: [{name: LD_PRELOAD, value: a.so}]":         false,
		"command: login, args: [--debug]":                                false,
		"command: ./login":                                               false,
		"command: ''":                                                    false,
		"command: cloud, args: [token, --cluster, a]":                    false,
		"command: cloud, args: [token, --cluster, --debug, --region=a]":  false,
		"command: cloud, args: [delete, --cluster, a, --region=a]":       false,
		"command: cloud, args: [token, --cluster, a, --region=a, extra]": false,
	} {
		config, err := trust.RESTConfig([]byte(kubeconfig(ourServer, plugin(fields))))
		if !allowed {
			assert.ErrorIs(t, err, kube.ErrUnsafeCredentials, fields)
		} else if assert.NoError(t, err, fields) {
			assert.Equal(t, clientcmdapi.NeverExecInteractiveMode, config.ExecProvider.InteractiveMode)
		}
	}
}

func TestRefusalShowsAPatternThatAllowsThePluginAndNoSecret(t *testing.T) {
	t.Parallel()
	for fields, pattern := range map[string]string{
		"command: kubectl, args: [oidc-login, get-token, --oidc-client-secret=" + password + "]":          "kubectl oidc-login get-token --oidc-client-secret=*",
		"command: login, args: [-p, opensesame, -p" + password + ", --" + password + ", 'two words', '']": "login -p * -* -* * *",
		"command: bin/login, env: [{name: KEY, value: " + password + "}]":                                 "KEY=* bin/login",
	} {
		text := []byte(kubeconfig(ourServer, plugin(fields)))
		_, err := kube.Trust{}.RESTConfig(text)
		assert.ErrorContains(t, err, "--allow-exec '"+pattern+"'")
		_, err = kube.Trust{AllowExec: []string{pattern}}.RESTConfig(text)
		assert.NoError(t, err, pattern)
	}
	_, err := kube.Trust{}.RESTConfig([]byte(kubeconfig(ourServer, plugin(`command: login, env: [{name: "A';B", value: c}]`))))
	assert.NotContains(t, err.Error(), "'", "nothing that would leave the quotes is offered for pasting")
}

func TestAllowingInsecureTLSAllowsNothingElse(t *testing.T) {
	t.Parallel()
	trust, unverified := kube.Trust{AllowInsecureTLS: true}, ourServer+", insecure-skip-tls-verify: true"
	config, err := trust.RESTConfig([]byte(kubeconfig(unverified, ourToken)))
	require.NoError(t, err)
	assert.True(t, config.Insecure)
	_, err = trust.RESTConfig([]byte(kubeconfig(unverified, "tokenFile: absent")))
	assert.ErrorIs(t, err, kube.ErrUnsafeCredentials)
}

func TestKubeconfigAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	clean := kubeconfig(ourServer, ourToken)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":                  clean,
		"CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":        "\ufeff" + clean,
		"UTF-16":                 wide,
		"comments":               "# exported\n---\n" + strings.ReplaceAll(clean, "\n", " # note\n\n"),
		"stray spaces":           strings.ReplaceAll(kubeconfig(`server: " https://127.0.0.1:6443 "`, `token: "`+password+`\n"`), "\n", "  \n"),
		"repeated entry":         clean + "- name: main\n  user: {" + ourToken + "}\n",
		"aliases":                strings.Replace(strings.Replace(clean, "context: main", "context: &name main", 1), "user: main", "user: *name", 1),
		"no current context":     strings.Replace(clean, "current-context: main\n", "", 1),
		"an unused, unsafe user": clean + "- name: other\n  user: {tokenFile: absent}\n",
	} {
		config, err := kube.Trust{}.RESTConfig([]byte(text))
		if assert.NoError(t, err, name) {
			assert.Equal(t, []string{"https://127.0.0.1:6443", password}, []string{config.Host, config.BearerToken}, name)
		}
	}
}

func TestOwnKubeconfigsAreMergedAsKubectlDoes(t *testing.T) {
	dir := t.TempDir()
	second := strings.ReplaceAll(kubeconfig("server: https://127.0.0.1:7443", ourToken), "main", "second") + "- name: main\n  user: {token: shadowed}\n"
	for name, text := range map[string]string{"first": kubeconfig(ourServer, "tokenFile: token"), "second": second, "token": "from-file"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
	paths := []string{filepath.Join(dir, "absent"), filepath.Join(dir, "empty"), filepath.Join(dir, "first"), filepath.Join(dir, "second")}
	t.Setenv("KUBECONFIG", strings.Join(paths, string(filepath.ListSeparator)))

	local, err := kube.LoadLocal("")
	require.NoError(t, err)
	assert.Equal(t, paths[1:], local.Files)
	assert.Equal(t, []string{"main", "second"}, local.Contexts())
	config, namespace, err := local.RESTConfig("")
	require.NoError(t, err)
	assert.Equal(t, "fleet", namespace)
	assert.Equal(t, filepath.Join(dir, "token"), config.BearerTokenFile)

	_, err = kube.LoadLocal(paths[0])
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestExpiryIsThatOfWhatRunsOutFirst(t *testing.T) {
	t.Parallel()
	token := func(claims string) string {
		return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".e30"
	}
	yearLong, _, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	require.NoError(t, err)
	certificate := rest.TLSClientConfig{CertData: yearLong}

	assert.WithinDuration(t, time.Now().AddDate(1, 0, 0), kube.Expiry(&rest.Config{TLSClientConfig: certificate}), 72*time.Hour)
	assert.Equal(t, int64(1000), kube.Expiry(&rest.Config{TLSClientConfig: certificate, BearerToken: token(`{"exp":1000}`)}).Unix())
	for _, silent := range []string{"", password, "a.b.c", token("{}"), token(`{"exp":999999999999}`)} {
		assert.Zero(t, kube.Expiry(&rest.Config{BearerToken: silent}), silent)
	}
}
