package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// mustRun runs a program in the caller's environment, so that go finds its build cache.
func mustRun(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), sandbox.Need(t, program), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "MAKEFLAGS=")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s: %s", cmd, output)
	return string(output)
}

// cheapRelease returns make's variables for a static binary for this machine. A release's own build flags would miss
// the build cache, and cost minutes.
func cheapRelease(t *testing.T) []string {
	t.Helper()
	variables := []string{"PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH, "RELEASE_BUILD=go build", "PUSH=false"}
	if runtime.GOOS == "linux" && mustRun(t, "", "go", "env", "CGO_ENABLED") == "1\n" {
		variables = append(variables, "RELEASE_LDFLAGS=-linkmode external -extldflags -static")
	}
	return variables
}

// ociDocument has the fields of an OCI index, manifest and configuration that a container runtime needs.
type ociDocument struct {
	Manifests, Layers []struct{ Digest string }
	Config            struct {
		Digest           string
		User, WorkingDir string
		Entrypoint, Env  []string
	}
}

// unpackImage returns the root folder and the configuration of the one image in an OCI archive.
func unpackImage(t *testing.T, archive string) (root string, image ociDocument) {
	t.Helper()
	layout, root := t.TempDir(), t.TempDir()
	mustRun(t, layout, "tar", "-xf", archive)
	blob := func(digest string) string {
		return filepath.Join(layout, "blobs", strings.Replace(digest, ":", "/", 1))
	}
	read := func(path string) (document ociDocument) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &document))
		return document
	}
	manifest := read(filepath.Join(layout, "index.json"))
	for len(manifest.Manifests) > 0 {
		manifest = read(blob(manifest.Manifests[0].Digest))
	}
	for _, layer := range manifest.Layers {
		mustRun(t, root, "tar", "--no-same-owner", "-xzf", blob(layer.Digest))
	}
	return root, read(blob(manifest.Config.Digest))
}

// podArgs returns the arguments with which bubblewrap runs a Pod's container as a kubelet would. The volumes are folders,
// by name. The Pod shares this machine's network.
func (f *fixture) podArgs(pod corev1.PodSpec, root string, image ociDocument, volumes map[string]string) []string {
	f.t.Helper()
	container, account := pod.Containers[0], f.hub.ServiceAccount(f.hub.Namespace, pod.ServiceAccountName)
	require.True(f.t, *container.SecurityContext.ReadOnlyRootFilesystem)
	user, group := fmt.Sprint(*pod.SecurityContext.RunAsUser), fmt.Sprint(*pod.SecurityContext.RunAsGroup)
	require.Equal(f.t, user+":"+group, image.Config.User)
	args := []string{
		"--unshare-user", "--unshare-pid", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL", "--uid", user, "--gid", group,
		"--ro-bind", root, "/", "--chdir", image.Config.WorkingDir, "--clearenv",
	}
	mount := func(path string, how ...string) {
		require.NoError(f.t, os.MkdirAll(filepath.Join(root, path), 0o755))
		args = slices.Concat(args, how, []string{path})
	}
	mount("/proc", "--proc")
	mount("/dev", "--dev")
	for name, content := range map[string]string{"token": account.Token, "ca.crt": string(account.CA), "namespace": f.hub.Namespace} {
		f.cli.WriteFile("serviceaccount/"+name, content)
	}
	mount("/var/run/secrets/kubernetes.io/serviceaccount", "--ro-bind", filepath.Join(f.cli.Home, "serviceaccount"))
	for _, m := range container.VolumeMounts {
		require.True(f.t, slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name }), m.Name)
		mount(m.MountPath, map[bool]string{false: "--bind", true: "--ro-bind"}[m.ReadOnly], volumes[m.Name])
	}

	server, err := url.Parse(account.URL)
	require.NoError(f.t, err)
	variables := slices.Concat(image.Config.Env, []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()})
	for _, variable := range container.Env {
		variables = append(variables, variable.Name+"="+variable.Value)
	}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	return slices.Concat(args, image.Config.Entrypoint, container.Args)
}

const loginPlugin = `package main

import "os"

func main() {
	os.Stdout.WriteString(` + "`" + `{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "` + "`" + ` + os.Getenv("LOGIN_TOKEN") + "\"}}")
}`

func TestTheImageRunsASweepAsTheChartsPod(t *testing.T) {
	t.Parallel()
	bwrap, archive := sandbox.Need(t, "bwrap"), filepath.Join(t.TempDir(), "image.tar")
	sandbox.Need(t, "helm")
	mustRun(t, sandbox.Root(t), "make", append(cheapRelease(t), "image", "VERSION=0.0.0-test", "IMAGE_ARCHIVE="+archive)...)
	root, image := unpackImage(t, archive)
	certificates, err := os.ReadFile(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	require.NoError(t, err)
	assert.Greater(t, strings.Count(string(certificates), "BEGIN CERTIFICATE"), 50)

	f := newFixtureWithOwnHub(t, 1)
	litter := hubLitter(f.member, "a")
	plugins := filepath.Dir(f.cli.WriteFile("plugins/login.go", loginPlugin))
	mustRun(t, plugins, "go", "build", "login.go")
	kubeconfig := kubeconfigWith(f.member.Access, map[string]string{
		"plugin": "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: login}",
	})
	f.hub.Patch("secrets", f.member.Name, fmt.Sprintf(`{"stringData": {"kubeconfig": %q}}`, kubeconfig))
	f.applyChart("extraArgs={--allow-exec=login,--listen=127.0.0.1:0}", "env[0].name=LOGIN_TOKEN", "env[0].value="+f.member.Token,
		"extraVolumes[0].name=plugins", "extraVolumes[0].emptyDir.medium=Memory",
		"extraVolumeMounts[0].name=plugins", "extraVolumeMounts[0].mountPath=/usr/local/plugins", "extraVolumeMounts[0].readOnly=true")
	spec := hubDecode[appsv1.Deployment](f, f.hub.Get("deployments.apps", "fleetsweep")).Spec.Template.Spec
	require.NoError(t, os.Mkdir(f.hubStateDir(), 0o700))
	pod := sandbox.NewRunner(t, bwrap).Start(f.podArgs(spec, root, image, map[string]string{"reports": f.hubStateDir(), "plugins": plugins})...)
	pod.WaitForOutput("/metrics")

	f.applySweep(hubRun + `, schedule: "@yearly", timeZone: Asia/Tokyo`)
	status := f.runSweep(1)
	require.Equal(t, hubSummary{result.Deleted: 1}, status.Summary, "%+v\n%s", status, pod.Stderr())
	assert.True(t, f.member.Gone("configmaps", litter))
	assert.Equal(t, 15, status.NextRun.UTC().Hour(), "midnight in Tokyo")
	assert.Equal(t, "system:serviceaccount:default:fleetsweep", f.hubReport("latest.json").LastRun().Caller)
	assert.Contains(t, f.personWithRole("viewer").run("report", "sweep/tidy").exits(0).Stdout, "deleted")
	assert.Empty(t, f.hubRefusals())
}

// Each alert fires for the series that it is about, and for no other.
func TestTheChartsAlertsFire(t *testing.T) {
	t.Parallel()
	promtool := sandbox.NewRunner(t, sandbox.Need(t, "promtool"))
	rendered := mustRun(t, sandbox.Root(t), "helm", "template", "deploy/chart", "-n", "fleet", "--set", "alerts.enabled=true", "-s", "templates/alerts.yaml")
	rules, err := yaml.Marshal(sandbox.Parse(t, rendered)[0].Object["spec"])
	require.NoError(t, err)
	promtool.WriteFile("rules.yaml", string(rules))
	checked := promtool.Run("check", "rules", "rules.yaml")
	require.Zero(t, checked.Code, "%s", checked)

	const sweep = `namespace="fleet", sweep="tidy"`
	// The values are for a healthy and a troubled controller, every five minutes for 25 hours.
	series := []struct{ alert, name, healthy, troubled string }{
		{"FleetsweepHubDown", `leader_election_master_status{namespace="fleet", name="fleetsweep-hub"}`, "1+0x300", "0+0x300"},
		{"FleetsweepSweepFailed", `fleetsweep_sweep_state{` + sweep + `, state="Error"}`, "0+0x300", "1+0x300"},
		{"FleetsweepMembersUnfinished", `fleetsweep_last_run_members{` + sweep + `, outcome="stuck"}`, "0+0x300", "2+0x300"},
		{"FleetsweepObjectsForced", `fleetsweep_forced_objects_total{` + sweep + `}`, "3+0x300", "0+0x298 1 1"},
		{"FleetsweepOrphans", `fleetsweep_orphans{` + sweep + `}`, "1+0x200 0+0x99", "1+0x300"},
		{"FleetsweepBypassInPlace", `fleetsweep_last_run_members_needing_undo{` + sweep + `}`, "0+0x300", "1+0x300"},
	}
	require.Equal(t, len(series), strings.Count(string(rules), "alert: "))
	var tests strings.Builder
	tests.WriteString("rule_files: [rules.yaml]\nevaluation_interval: 5m\ntests:\n")
	for _, firing := range series {
		tests.WriteString("- interval: 5m\n  input_series:\n")
		for _, s := range series {
			fmt.Fprintf(&tests, "  - {series: %q, values: %q}\n", s.name, map[bool]string{false: s.healthy, true: s.troubled}[s == firing])
		}
		fmt.Fprintf(&tests, `  promql_expr_test:
  - {expr: 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 25h, exp_samples: [{labels: '{alertname=%q}', value: 1}]}
`, firing.alert)
	}
	tested := promtool.Run("test", "rules", promtool.WriteFile("tests.yaml", tests.String()))
	assert.Zero(t, tested.Code, "%s", tested)
}
