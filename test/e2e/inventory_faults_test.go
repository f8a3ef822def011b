package e2e

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// frontWith returns access to a server through a proxy on loopback. front may answer a request by itself, and rewrite
// changes the server's answers.
func frontWith(t *testing.T, server sandbox.Access, front func(http.ResponseWriter, *http.Request) bool, rewrite func(*http.Response) error) sandbox.Access {
	t.Helper()
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(server.RESTConfig())
	require.NoError(t, err)
	proxy.ModifyResponse, proxy.ErrorHandler = rewrite, func(http.ResponseWriter, *http.Request, error) {}
	listener := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if front == nil || !front(w, r) {
			proxy.ServeHTTP(w, r)
		}
	}))
	listener.EnableHTTP2 = true
	listener.StartTLS()
	t.Cleanup(listener.Close)
	server.URL, server.CA = listener.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})
	return server
}

func TestClustersCheckShowsClockSkew(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	for name, skew := range map[string]time.Duration{"early": 5*time.Hour + 30*time.Second, "late": -48 * time.Hour, "right": 0} {
		f.hub.Register(name, frontWith(t, f.hub.Access, nil, func(answer *http.Response) error {
			answer.Header.Set("Date", time.Now().Add(skew).UTC().Format(http.TimeFormat))
			return nil
		}))
	}
	table := f.run("clusters", "--check").exits(0).Stdout
	assert.Regexp(t, `(?m)^early .*clock skew: 5h ahead`, table)
	assert.Regexp(t, `(?m)^late .*clock skew: 2d behind`, table)
	assert.NotRegexp(t, `(?m)^right .*clock`, table)
	assert.Contains(t, f.run("clusters", "--check", "-o", "json").exits(0).Stdout, `"clockSkewSeconds": -1728`)
}

func TestDenialThatNoGrantLiftsIsQuoted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	const notAuthorized = `User "me" cannot delete resource "configmaps" in API group "" in the namespace "default"`
	for message, quoted := range map[string]string{
		notAuthorized + `: GKE Warden authz [denied by managed-namespaces-limitation]: the namespace "default" is managed`: "GKE Warden authz [denied by",
		notAuthorized + ": this team's objects are frozen":                                                                 "objects are frozen",
		"a protected object cannot be deleted":                                                                             "a protected object cannot be deleted",
		notAuthorized:                                                                                                      "",
		notAuthorized + `: RBAC: clusterrole.rbac.authorization.k8s.io "sweep" not found`:                                  "",
	} {
		status := apierrors.NewForbidden(schema.GroupResource{Resource: "configmaps"}, "a", errors.New(message)).Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		f.hub.Register(f.member.Name, frontWith(t, f.member.Access, func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method != http.MethodDelete {
				return false
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusForbidden)
			return assert.NoError(t, json.NewEncoder(w).Encode(status))
		}, nil))

		member := f.run("run", f.leftoverPolicy(), "--all", "--yes").exits(1).cluster(f.member.Name)
		assert.Equal(t, result.Blocked, member.Outcome, message)
		assert.Contains(t, member.Message, quoted)
		assert.Equal(t, quoted == "", strings.Contains(member.Message, "grant it"), member.Message)
	}
}

func TestHubThatGoesAwayIsNamed(t *testing.T) {
	t.Parallel()
	f := newKymaFixture(t, 1)
	f.addKymaRuntime("trial", "trial", kymaMonth, f.member.Access)
	policy := f.cli.WriteFile("on-hub.yaml", fmt.Sprintf(`
apiVersion: fleetsweep.io/v1
kind: Policy
metadata: {name: on-hub}
spec:
  steps:
    - {name: member, delete: [{resource: configmaps, selector: leftover=true}]}
    - {name: hub, on: hub, delete: [{resource: configmaps, namespaces: [%s]}]}`, f.hub.Namespace))
	link := f.hub.Link(nil)
	f.useHub(link.Access)

	for _, request := range [][2]string{{"get", "runtimes"}, {"get", "secrets"}, {"list", "configmaps"}} {
		link.SetHook(func(x *sandbox.Exchange) {
			if x.Is(request[0], request[1]) {
				x.Reset()
			}
		})
		member := f.run("run", policy, "--from", "kyma", "--all", "--yes").exits(1).cluster("trial")
		assert.Contains(t, member.Message, "on the hub", request)
		assert.Contains(t, member.Message, "check that the hub is up", request)
		assert.Equal(t, result.Failed, member.Outcome, request)
	}
}

func TestClosedPipeStopsNoRun(t *testing.T) {
	t.Parallel()
	f := newHeldFixture(t, 1)
	f.member.AddWebhook(sandbox.Webhook{Name: "leftover-operator", Resource: "configmaps", Operations: "UPDATE"})
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, reader.Close())
	defer writer.Close()
	exitCode := func(args ...string) int {
		cmd := exec.CommandContext(t.Context(), f.cli.Program, args...)
		cmd.Env, cmd.Stdout, cmd.Stderr = slices.Concat(f.cli.Env, []string{"HOME=" + f.cli.Home}), writer, writer
		if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
			require.NoError(t, err)
		}
		return cmd.ProcessState.ExitCode()
	}

	run := &invocation{t: t, reportPath: filepath.Join(t.TempDir(), "run.json")}
	require.Zero(t, exitCode("run", f.leftoverPolicy(), "--all", "--yes", "--force", "--wait", "0s", "--log-level", "debug", "--report", run.reportPath))
	assert.Equal(t, map[string]string{"member-1": "forced"}, run.verdicts())
	assert.Empty(t, leftoversOn(f.member))
	assert.False(t, f.leftoverWebhookIsBypassed())
	assert.Equal(t, 1, exitCode("report", run.reportPath, "--fail-on", "forced"))
}

func TestInputThatNeverEndsIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	const zeros = "/dev/zero"
	require.NoError(t, os.Symlink(zeros, filepath.Join(f.cli.Home, "killed.json.journal")))
	for says, commands := range map[string][][]string{
		"line 1: not a report": {{"report", zeros}, {"report", "killed.json"}, {"apply", zeros, "--yes"}, {"retry", zeros, "--yes"}},
		"larger than":          {{"clusters", "--config", zeros}, {"clusters", "--clusters-from", zeros}, {"clusters", "--kubeconfig", zeros}},
	} {
		for _, command := range commands {
			assert.Contains(t, f.run(command...).exits(2).Stderr, says, command)
		}
	}
}
