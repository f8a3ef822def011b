package e2e

import (
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

func inBase64(data []byte) string { return base64.StdEncoding.EncodeToString(data) }

// sweepsAllButTheBroken checks that a sweep empties the first member, which is called whole in this inventory, and
// that each other entry is unreachable for its own reason.
func (f *fixture) sweepsAllButTheBroken(whole string, broken map[string]result.Cause, flags ...string) {
	f.t.Helper()
	f.member.Create(leftover("a"))
	run := f.run(slices.Concat([]string{"run", f.leftoverPolicy(), "--all", "--yes"}, flags)...).exits(1)

	want := map[string]string{whole: "deleted"}
	for name, cause := range broken {
		want[name] = "unreachable: " + string(cause)
	}
	assert.Equal(f.t, want, run.verdicts())
	assert.Equal(f.t, f.member.ID(), string(run.cluster(whole).ID))
	assert.Empty(f.t, leftoversOn(f.member))
}

func TestSecretsInAnotherLayoutAreAnInventory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	const vcluster = `{apiVersion: v1, kind: Secret, metadata: {name: vc-%s, labels: {app: vcluster, vcluster-name: %[1]s}}, data: {%s: %s}}`
	f.hub.Applyf(vcluster, "whole", "config", inBase64(f.member.Kubeconfig()))
	f.hub.Applyf(vcluster, "keyless", "token", inBase64([]byte("abc")))
	f.hub.Applyf(vcluster, "garbled", "config", inBase64([]byte("{[")))

	f.sweepsAllButTheBroken("vc-whole", map[string]result.Cause{"vc-keyless": result.CauseNoCredentials, "vc-garbled": result.CauseBadCredentials},
		"--secret-selector", "app=vcluster", "--secret-key", "config")
}

func TestCredentialsAreFetchedOnlyForSelectedMembers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1, "env=dev")
	f.hub.Register("other", f.member.Unreachable(), "env=prod")
	var wholeLists atomic.Int32
	f.useHub(f.hub.Link(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") && (!strings.Contains(x.Request.Header.Get("Accept"), "PartialObjectMetadataList") || !x.Request.URL.Query().Has("limit")) {
			wholeLists.Add(1)
		}
	}).Access)

	f.run("plan", f.leftoverPolicy(), "-l", "env=dev").exits(0)

	assert.Zero(t, wholeLists.Load(), "lists that were not paged, or had the Secrets' data")
	assert.Equal(t, []string{"get secrets " + f.hub.Namespace + "/member-1"}, f.hub.Audit().Of("get", "secrets").Strings())
}

func TestClusterAPIIsAnInventory(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	f.hub.Install(sandbox.CRD{Name: "clusters.cluster.x-k8s.io", Kind: "Cluster", Version: "v1beta2"})
	for _, key := range []string{"team-a/web", "team-b/web", "team-a/web-user"} {
		namespace, name, _ := strings.Cut(key, "/")
		f.hub.Create(sandbox.NewObject("cluster.x-k8s.io/v1beta2", "Cluster", namespace, name))
	}
	for _, name := range []string{"web-kubeconfig", "web-user-kubeconfig", "web-ca"} {
		f.hub.Applyf(`
apiVersion: v1
kind: Secret
type: cluster.x-k8s.io/secret
metadata: {name: %s, namespace: team-a, labels: {cluster.x-k8s.io/cluster-name: web}}
data: {value: %s}`, name, inBase64(f.member.Kubeconfig()))
	}

	f.sweepsAllButTheBroken("team-a/web", map[string]result.Cause{"team-b/web": result.CauseNoCredentials, "team-a/web-user": result.CauseBadCredentials},
		"--from", "capi", "-A")

	mark := f.hub.Mark()
	run := f.run("plan", f.leftoverPolicy(), "--all", "--from", "capi", "-n", "team-b").exits(1)
	assert.Equal(t, map[string]string{"web": "unreachable: credentials-missing"}, run.verdicts())
	assert.Equal(t, []string{"get secrets team-b/web-kubeconfig"}, f.hub.AuditSince(mark).Of("", "secrets").Strings())
}

func TestKarmadaIsAnInventory(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	assert.Contains(t, f.run("clusters", "--from", "karmada").exits(2).Stderr, "does not serve clusters.cluster.karmada.io")

	f.hub.Install(sandbox.CRD{Name: "clusters.cluster.karmada.io", Kind: "Cluster", Version: "v1alpha1", ClusterScoped: true})
	f.hub.Applyf(`
apiVersion: v1
kind: Secret
metadata: {name: push, namespace: karmada-cluster, labels: {karmada.io/system: "true"}}
data: {token: %s, caBundle: %s}`, inBase64([]byte(f.member.Token)), inBase64(f.member.CA))
	const cluster = `{apiVersion: cluster.karmada.io/v1alpha1, kind: Cluster, metadata: {name: %s}, spec: {%s}}`
	push := fmt.Sprintf(`syncMode: Push, apiEndpoint: %q, secretRef: {namespace: karmada-cluster, name: push}`, f.member.URL)
	f.hub.Applyf(cluster, "push", push)
	f.hub.Applyf(cluster, "unverified", push+", insecureSkipTLSVerification: true")
	f.hub.Applyf(cluster, "pull", "syncMode: Pull")

	f.sweepsAllButTheBroken("push", map[string]result.Cause{"pull": result.CauseNoCredentials, "unverified": result.CauseUnsafeCredentials}, "--from", "karmada")
}

func TestOCMIsAnInventory(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	f.hub.InstallUpstream("ocm/0000_00_clusters.open-cluster-management.io_managedclusters.crd.yaml",
		sandbox.CRD{Name: "managedclusters.cluster.open-cluster-management.io", Kind: "ManagedCluster", ClusterScoped: true})
	for cluster, tokens := range map[string]map[string]string{
		"edge":      {"fleetsweep": f.member.Token, "search": "not-ours"},
		"revoked":   {"admin": "no-longer-valid"},
		"ambiguous": {"admin": f.member.Token, "search": f.member.Token},
		"bare":      {},
	} {
		f.hub.Applyf(`
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: %s}
spec: {hubAcceptsClient: true, managedClusterClientConfigs: [{url: %q}]}`, cluster, f.member.URL)
		for account, token := range tokens {
			f.hub.Applyf(`
apiVersion: v1
kind: Secret
metadata: {name: %s, namespace: %s, labels: {authentication.open-cluster-management.io/is-managed-serviceaccount: "true"}}
data: {token: %s, ca.crt: %s}`, account, cluster, inBase64([]byte(token)), inBase64(f.member.CA))
		}
	}

	f.sweepsAllButTheBroken("edge", map[string]result.Cause{
		"revoked": result.CauseRefusedCredentials, "ambiguous": result.CauseNoCredentials, "bare": result.CauseNoCredentials,
	}, "--from", "ocm")
}

func (f *fixture) addArgoCluster(secret, name, server, config string) {
	f.t.Helper()
	f.hub.Applyf(`
apiVersion: v1
kind: Secret
metadata: {name: %s, labels: {argocd.argoproj.io/secret-type: cluster}}
stringData: {name: %q, server: %q, config: %q}`, secret, name, server, config)
}

func TestArgoCDIsAnInventory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	tls := fmt.Sprintf(`"tlsClientConfig": {"insecure": false, "caData": %q}`, inBase64(f.member.CA))
	f.addArgoCluster("cluster-1", "web", f.member.URL+"/", fmt.Sprintf(`{"bearerToken": %q, %s}`, f.member.Token, tls))
	f.addArgoCluster("cluster-2", "web", f.member.URL, `{"bearerToken": `)
	f.addArgoCluster("cluster-3", "eks", f.member.URL, `{"awsAuthConfig": {"clusterName": "eks"}, `+tls+`}`)
	f.addArgoCluster("cluster-4", "", "", "{}")

	f.sweepsAllButTheBroken("web@cluster-1", map[string]result.Cause{
		"web@cluster-2": result.CauseBadCredentials, "eks": result.CauseUnsafeCredentials, "cluster-4": result.CauseNoCredentials,
	}, "--from", "argocd")
}

func TestArgoCDsEntryForSomeNamespacesIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	f.addArgoCluster("shared", "shared", f.member.URL,
		fmt.Sprintf(`{"bearerToken": %q, "tlsClientConfig": {"caData": %q}}`, f.member.Token, inBase64(f.member.CA)))
	sweep := []string{"run", f.leftoverPolicy(), "--from", "argocd", "--all", "--yes"}

	f.hub.Patch("secrets", "shared", `{"stringData": {"namespaces": "team-a, team-b", "clusterResources": "true"}}`)
	refused := f.run(sweep...).exits(1).cluster("shared")
	assert.Equal(t, result.CauseUnsafeCredentials, refused.Reason)
	assert.Contains(t, refused.Message, "team-a, team-b")
	assert.Empty(t, f.member.Audit())

	f.hub.Patch("secrets", "shared", `{"stringData": {"namespaces": ""}}`)
	assert.Equal(t, result.Deleted, f.run(sweep...).exits(0).cluster("shared").Outcome)
}

func TestArgoCDsInClusterEntryIsTheHub(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 0)
	f.hub.Create(leftover("a"))
	// With a dead proxy, the name in the entry is never looked up, whatever is made of it.
	f.cli.Env = append(f.cli.Env, "HTTPS_PROXY="+f.hub.Unreachable().URL)
	f.addArgoCluster("local", "in-cluster", "https://kubernetes.default.svc", `{"tlsClientConfig": {"insecure": false}}`)
	f.addArgoCluster("limited", "limited", "https://kubernetes.default.svc", `{"bearerToken": "not-the-hubs"}`)
	sweep := []string{"run", f.leftoverPolicy(), "--from", "argocd", "--all", "--yes", "--allow-empty"}

	assert.Equal(t, map[string]string{"in-cluster": "skipped: hub", "limited": "skipped: hub"}, f.run(sweep...).exits(0).verdicts())
	assert.Empty(t, f.hub.Audit().Writes())

	run := f.run(append(sweep, "--include-hub")...).exits(1)
	assert.Equal(t, map[string]string{"in-cluster": "deleted", "limited": "unreachable: credentials-refused"}, run.verdicts())
	assert.Empty(t, leftoversOn(f.hub))
}

// tokenPlugin writes an exec plugin that prints the token, and returns its path and that of the file which shows that it ran.
func (f *fixture) tokenPlugin(token string) (script, trace string) {
	f.t.Helper()
	script = f.cli.WriteFile("plugins/login", fmt.Sprintf(`touch "$0.ran"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}'
`, token))
	return script, script + ".ran"
}

// pluginUser gives the script to sh, since a file that was just written cannot be executed while another test forks.
func pluginUser(script, more string) string {
	return fmt.Sprintf(`exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: sh, args: [%q], %s}`, script, more)
}

// kubeconfigWith returns a kubeconfig for the server, with a context for each user. The current one is the first by name.
func kubeconfigWith(server sandbox.Access, users map[string]string) string {
	names := slices.Sorted(maps.Keys(users))
	var contexts, entries strings.Builder
	for _, name := range names {
		fmt.Fprintf(&contexts, "- name: %s\n  context: {cluster: only, user: %[1]s, namespace: %q}\n", name, server.Namespace)
		fmt.Fprintf(&entries, "- name: %s\n  user: {%s}\n", name, users[name])
	}
	return fmt.Sprintf("apiVersion: v1\nkind: Config\ncurrent-context: %s\nclusters:\n- name: only\n  cluster:\n    server: %s\n    certificate-authority-data: %s\ncontexts:\n%susers:\n%s",
		names[0], server.URL, inBase64(server.CA), &contexts, &entries)
}

func TestContextsAreAnInventoryAndTheirPluginsWork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	plugin, _ := f.tokenPlugin(f.member.Token)
	path := f.cli.WriteFile("mine.yaml", kubeconfigWith(f.member.Access, map[string]string{"whole": pluginUser(plugin, ""), "broken": "tokenFile: absent"}))

	f.sweepsAllButTheBroken("whole", map[string]result.Cause{"broken": result.CauseBadCredentials}, "--from", "contexts", "--kubeconfig", path)
	assert.Empty(t, f.hub.Audit())
}

func TestFilesAreAnInventory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.cli.WriteFile("fleet/tokens/web", f.member.Token)
	f.cli.WriteFile("fleet/.DS_Store", "not a kubeconfig")
	f.cli.WriteFile("fleet/notes.txt", "not a kubeconfig")
	web := f.cli.WriteFile("fleet/..data/web.yaml", kubeconfigWith(f.member.Access, map[string]string{"web": "tokenFile: tokens/web"}))
	require.NoError(t, os.Symlink(web, filepath.Join(f.cli.Home, "fleet", "web.yaml")))

	f.sweepsAllButTheBroken("web.yaml", map[string]result.Cause{"notes.txt": result.CauseBadCredentials}, "--from", "files=fleet")
}

func TestHubIsReachedWithTheUsersOwnPluginOrTokenFile(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	plugin, _ := f.tokenPlugin(f.hub.Token)
	f.cli.WriteFile("token", f.hub.Token+"\n")
	path := f.cli.WriteFile("hub.yaml", kubeconfigWith(f.hub.Access, map[string]string{"plugin": pluginUser(plugin, ""), "file": "tokenFile: token"}))

	for _, context := range []string{"plugin", "file"} {
		assert.Contains(t, f.run("clusters", "--kubeconfig", path, "--context", context).exits(0).Stdout, "member-1")
	}
}

func TestListsAndKubeconfigsWorkAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	f.member.Create(leftover("a"))
	asSaved := func(text string) string {
		return "\ufeff# from the wiki\r\n\r\n" + strings.ReplaceAll(text, "\n", "  \r\n\r\n")
	}
	kubeconfig := func(access sandbox.Access) string {
		return asSaved(kubeconfigWith(access, map[string]string{"me": "token: " + access.Token}) + "- name: me # again\n  user: {token: " + access.Token + "}\n")
	}
	f.registerKubeconfig("saved", kubeconfig(f.member.Access))
	hub, list := f.cli.WriteFile("hub.yaml", kubeconfig(f.hub.Access)), asSaved(" saved # expired\nsaved\n")

	f.cli.Stdin = list
	assert.Equal(t, map[string]string{"saved": "planned"}, f.run("plan", f.leftoverPolicy(), "--kubeconfig", hub, "--clusters-from", "-").exits(0).verdicts())
	run := f.run("run", f.leftoverPolicy(), "--yes", "--kubeconfig", hub, "--clusters-from", f.cli.WriteFile("list.txt", list)).exits(0)
	assert.Equal(t, map[string]string{"saved": "deleted"}, run.verdicts())
	assert.Empty(t, leftoversOn(f.member))

	empty := f.cli.WriteFile("empty.txt", asSaved(""))
	assert.Contains(t, f.run("run", f.leftoverPolicy(), "--yes", "--all", "--clusters-from", empty).exits(2).Stderr, "names no cluster")
}

func (f *fixture) registerKubeconfig(name, kubeconfig string) {
	f.t.Helper()
	f.hub.ApplyObjects(sandbox.With(sandbox.MemberSecret(name, sandbox.Access{}), inBase64([]byte(kubeconfig)), "data", "kubeconfig"))
}
