package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// renderChart runs Helm with values such as "replicas=2".
func (f *fixture) renderChart(values ...string) sandbox.Result {
	f.t.Helper()
	args := []string{"template", "fleetsweep", filepath.Join(sandbox.Root(f.t), "deploy/chart"), "--include-crds", "--namespace", f.hub.Namespace}
	for _, value := range values {
		args = append(args, "--set", value)
	}
	return sandbox.NewRunner(f.t, sandbox.Need(f.t, "helm")).Run(args...)
}

func (f *fixture) applyChart(values ...string) {
	f.t.Helper()
	rendered := f.renderChart(values...)
	require.Zero(f.t, rendered.Code, "%s", rendered)
	f.hub.Apply(rendered.Stdout)
}

// startChartHub does what a kubelet would: it runs the Deployment's command line as its ServiceAccount.
// A hook, if there is one, sees its requests.
func (f *fixture) startChartHub(hook ...sandbox.Hook) *hubProcess {
	f.t.Helper()
	pod := hubDecode[appsv1.Deployment](f, f.hub.Get("deployments.apps", "fleetsweep")).Spec.Template.Spec
	account := f.hub.ServiceAccount(f.hub.Namespace, pod.ServiceAccountName)
	for _, h := range hook {
		account = account.Via(f.hub.Link(h))
	}
	hub := f.launchHub(append(pod.Containers[0].Args, "--kubeconfig", account.KubeconfigFile(f.t)))
	for _, probe := range []*corev1.Probe{pod.Containers[0].LivenessProbe, pod.Containers[0].ReadinessProbe} {
		code, _ := hub.get(probe.HTTPGet.Path)
		require.Equal(f.t, http.StatusOK, code)
	}
	return hub
}

// person is someone who has one of the chart's roles and nothing else.
type person struct {
	*fixture
	kubeconfig string
}

func (f *fixture) personWithRole(role string) *person {
	f.t.Helper()
	f.hub.Applyf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fleetsweep-%[1]s}
subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]`, role, f.hub.Namespace)
	access := f.hub.ServiceAccount(f.hub.Namespace, role)
	p := &person{fixture: &fixture{t: f.t, cli: sandbox.NewCLI(f.t)}, kubeconfig: access.KubeconfigFile(f.t)}
	p.useHub(access)
	sandbox.Eventually(f.t, "the role applies", func() bool { return p.kubectl("", "auth", "can-i", "list", hubSweeps).Code == 0 })
	return p
}

func (p *person) kubectl(stdin string, args ...string) sandbox.Result {
	p.t.Helper()
	kubectl := sandbox.NewRunner(p.t, sandbox.Tool(p.t, "kubectl"))
	kubectl.Home, kubectl.Env, kubectl.Stdin = p.cli.Home, []string{"KUBECONFIG=" + p.kubeconfig}, stdin
	return kubectl.Run(args...)
}

// hubRefusals returns the controller's requests that RBAC refused.
func (f *fixture) hubRefusals() []string {
	return f.hub.Audit().Where(func(r sandbox.Request) bool {
		return r.Code == http.StatusForbidden && strings.HasSuffix(r.User, ":fleetsweep")
	}).Strings()
}

// admitAsRestricted has the server judge a Pod by the restricted Pod Security Standard.
func (f *fixture) admitAsRestricted(spec corev1.PodSpec) {
	f.t.Helper()
	f.hub.Patch("namespaces", f.hub.Namespace, `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"restricted"}}}`)
	spec.ServiceAccountName = "fleetsweep"
	_, err := f.hub.Client.CoreV1().Pods(f.hub.Namespace).Create(f.t.Context(),
		&corev1.Pod{Name: "probe", Spec: spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	require.NoError(f.t, err)
	assert.True(f.t, *spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem)
}

func TestHubCleansAFleetOnScheduleUnderTheChartsRBAC(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 2)
	late := f.members[1]
	f.hub.Delete("secrets", late.Name)
	for _, member := range f.members {
		member.InstallBTP()
		member.Create(sandbox.BTPInstance("team", "db"), sandbox.BTPBinding("team", "app", "db"))
		member.OperateBTP(0)
	}
	f.applyChart()
	hub := f.startChartHub()
	const spec = `policy: {name: btp-cleanup, set: {plans: any, active: "true"}}, all: true, schedule: "@every 1s"`

	f.applySweep(spec + ", force: true, maxClusters: 2")
	assert.Equal(t, hubSummary{result.Planned: 1}, f.awaitRun(2).Summary)
	assert.Empty(t, f.member.Audit().Writes(), "the default mode is plan")

	f.applySweep(spec + ", mode: run, maxClusters: 2")
	f.member.WaitGone(sandbox.BTPInstances, "team/db")
	assert.Empty(t, late.Audit())
	f.hub.Register(late.Name, late.Access)
	late.WaitGone(sandbox.BTPInstances, "team/db")
	status := f.awaitStatus("a clean fleet", func(s *v1.SweepStatus) bool { return s.Summary[result.Clean] == 2 })
	assert.Equal(t, v1.TriggerSchedule, status.LastRun.Trigger)
	assert.Equal(t, "system:serviceaccount:default:fleetsweep", f.hubReport(status.LastRun.Report).LastRun().Caller)
	f.awaitEvent("Finished")

	_, exposed := hub.get("/metrics")
	alerts := f.renderChart("alerts.enabled=true").Stdout
	used := regexp.MustCompile(`(\w+)\{namespace=`).FindAllStringSubmatch(alerts, -1)
	require.NotEmpty(t, used)
	for _, metric := range used {
		assert.Contains(t, exposed, "\n"+metric[1]+"{", "an alert needs it")
	}

	f.hub.Delete(hubSweeps, hubSweep)
	f.hub.WaitGone(hubSweeps, hubSweep)
	assert.Empty(t, f.hubRefusals())
}

func TestHubChartGrantsWhatKymaAndDecommissioningNeed(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	const runtimes = "runtimes.infrastructuremanager.kyma-project.io"
	f.applyChart("rbac.sources={kyma}", "rbac.markMembers=true")
	f.hub.Applyf(`apiVersion: v1
kind: Secret
metadata:
  name: kubeconfig-a
  labels: {kyma-project.io/runtime-id: a, kyma-project.io/broker-plan-name: trial, operator.kyma-project.io/managed-by: infrastructure-manager}
stringData: {config: %q}`, f.member.Kubeconfig())
	f.startChartHub()

	f.applySweep("policy: {name: btp-cleanup}, from: kyma, clusters: [a]")
	assert.Equal(t, hubSummary{result.Clean: 1}, f.awaitRun(1).Summary, "without the Runtime kind")

	f.hub.Install(sandbox.CRD{Name: runtimes, Kind: "Runtime"})
	f.hub.Apply("apiVersion: infrastructuremanager.kyma-project.io/v1\nkind: Runtime\nmetadata: {name: a, labels: {kyma-project.io/broker-plan-name: trial}}")
	f.applySweep("policy: {name: trial-decommission}, from: kyma, clusters: [a], mode: run, maxClusters: 1")
	status := f.awaitRun(2)
	require.Equal(t, v1.StateReady, status.State, "%+v", status)
	marked := f.hub.Get(runtimes, "a")
	assert.Contains(t, fmt.Sprint(marked.GetLabels(), marked.GetAnnotations()), "fleetsweep.io/decommissioned")
	assert.Empty(t, f.hubRefusals())
}

func (f *fixture) installPrometheusKinds() {
	f.hub.Install(
		sandbox.CRD{Name: "servicemonitors.monitoring.coreos.com", Kind: "ServiceMonitor"},
		sandbox.CRD{Name: "prometheusrules.monitoring.coreos.com", Kind: "PrometheusRule"},
	)
}

func TestHubChartIsValidWithEveryOption(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 0)
	f.installPrometheusKinds()
	f.applyChart("serviceMonitor.enabled=true", "serviceMonitor.labels.release=a", "alerts.enabled=true", "alerts.labels.release=a",
		"replicas=2", "persistence.accessMode=ReadWriteMany", "persistence.storageClassName=shared", "rbac.sources={secrets,kyma,capi,argocd}",
		"rbac.extraRules[0].apiGroups={apps}", "rbac.extraRules[0].resources={deployments}", "rbac.extraRules[0].verbs={list}",
		"extraArgs={--concurrency=8}", "env[0].name=A", "env[0].value=b", "nodeSelector.a=b", "imagePullSecrets[0].name=a", "podAnnotations.a=b")
	assert.Equal(t, "a", f.hub.Get("prometheusrules.monitoring.coreos.com", "fleetsweep").GetLabels()["release"])
	f.admitAsRestricted(hubDecode[appsv1.Deployment](f, f.hub.Get("deployments.apps", "fleetsweep")).Spec.Template.Spec)

	assert.Contains(t, f.renderChart("replicas=2").Stderr, "ReadWriteMany")
	assert.Contains(t, f.renderChart("replicaCount=2").Stderr, "replicaCount")
}

func TestShardJobsCoverTheFleetAndMergeTheirReports(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	for i, link := range f.member.Endpoints(7, 0) {
		f.hub.Register(fmt.Sprint("trial-", i), link.Access, "kyma-project.io/broker-plan-name=trial")
	}
	f.applyChart()
	for _, file := range []string{"shards.yaml", "merge.yaml"} {
		f.hub.ApplyFile(filepath.Join(sandbox.Root(t), "deploy/job", file))
	}
	shards, merge := hubDecode[batchv1.Job](f, f.hub.Get("jobs.batch", "fleetsweep-shards")), hubDecode[batchv1.Job](f, f.hub.Get("jobs.batch", "fleetsweep-merge"))
	f.useHub(f.hub.ServiceAccount(f.hub.Namespace, shards.Spec.Template.Spec.ServiceAccountName))
	runPod := func(job *batchv1.Job, index int) string {
		f.admitAsRestricted(job.Spec.Template.Spec)
		args := slices.Clone(job.Spec.Template.Spec.Containers[0].Args)
		for i := range args {
			args[i] = strings.NewReplacer("$(SHARD)", strconv.Itoa(index), "/reports", f.cli.Home, "=14d", "=1ms").Replace(args[i])
		}
		ran := f.cli.Run(args...)
		require.Zero(t, ran.Code, "%s", ran)
		return ran.Stdout
	}

	for index := range int(*shards.Spec.Completions) {
		runPod(shards, index)
	}
	merged := &invocation{t: t, reportPath: f.cli.WriteFile("merged.json", runPod(merge, 0))}
	assert.Equal(t, 7, merged.report().Summary[result.Clean])
	assert.Empty(t, f.hubRefusals())
}

func TestScheduledSweepPage(t *testing.T) {
	t.Parallel()
	f := newFixtureWithOwnHub(t, 1)
	f.member.StartControllers()
	f.member.Create(withFinalizers(sandbox.NewObject("v1", "ConfigMap", "preview-1", "held"), "example.com/held"))
	f.installPrometheusKinds()
	notified := make(chan struct{}, 8)
	webhook := f.serveHubWebhook(func(http.ResponseWriter, *http.Request) { notified <- struct{}{} })
	page := f.openPage("docs/scheduled-sweep.md")
	require.NoError(t, os.Symlink(sandbox.Need(t, "helm"), filepath.Join(page.bin, "helm")))
	require.NoError(t, os.Symlink(filepath.Join(sandbox.Root(t), "deploy"), filepath.Join(f.cli.Home, "deploy")))
	f.cli.WriteFile("dev-1.kubeconfig", string(f.member.Kubeconfig()))
	f.cli.Env = append(f.cli.Env, "IMAGE=fleetsweep", "WEBHOOK_URL="+webhook.URL)

	page.skip("make image")
	page.run("helm install").exits(0)
	f.hub.Namespace = "fleet"
	f.startChartHub()
	page.run("create rolebinding").exits(0)
	page.run("create secret generic dev-1").exits(0)
	page.run("kind: Sweep", "olderThan: 7d", "olderThan: 1ms", "  selector:", "  wait: 100ms\n  selector:").exits(0)
	assert.Regexp(t, `old-previews +inline +plan .* Ready`, page.run("fleetsweep.io/run").exits(0).Stdout)
	assert.Contains(t, page.run("fleetsweep report").exits(0).Stdout, "preview-1")
	assert.Empty(t, f.member.Audit().Writes())

	page.run("sweep-webhook").exits(0)
	page.run("alerts.enabled").exits(0)
	assert.True(t, f.hub.Exists("prometheusrules.monitoring.coreos.com", "fleetsweep"))
	assert.Regexp(t, `old-previews +inline +run .* Warning`, page.run(`"mode": "run"`).exits(0).Stdout)
	sandbox.Eventually(t, "a notification", func() bool { return len(notified) > 0 })

	assert.Contains(t, page.run("fleetsweep retry").exits(1).Stdout, "stuck")
	assert.Contains(t, page.run("--force").exits(0).Stdout, "ConfigMap preview-1/held")
	assert.True(t, f.member.Gone("namespaces", "preview-1"))
	assert.Contains(t, page.run("delete orphanrecords").exits(0).Stdout, "deleted")
	page.run("suspend").exits(0)
	assert.Empty(t, f.hubRefusals())
}
