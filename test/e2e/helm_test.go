package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const (
	helmPassword = "hunter2-value"
	helmSettings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, data: {password: '{{ .Values.password }}'}}\n"
	helmExtra    = "{{ if .Values.extra }}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: '{{ .Values.extra }}'}}\n{{ end }}\n"
)

// helmCLI is the real Helm, on one cluster.
type helmCLI struct {
	t   *testing.T
	cli *sandbox.CLI
}

func newHelm(t *testing.T, c *sandbox.Cluster, env ...string) helmCLI {
	t.Helper()
	cli := sandbox.NewRunner(t, sandbox.Need(t, "helm"))
	cli.Env = append(append(cli.Env, env...), "KUBECONFIG="+c.KubeconfigFile(t))
	return helmCLI{t, cli}
}

func (h helmCLI) run(args ...string) string {
	h.t.Helper()
	got := h.cli.Run(args...)
	require.Zero(h.t, got.Code, "%s", got)
	return got.Stdout
}

func (h helmCLI) install(release, chart string, flags ...string) {
	h.t.Helper()
	h.run(append([]string{"install", release, chart, "--create-namespace", "--disable-openapi-validation", "--set", "password=" + helmPassword}, flags...)...)
}

func (h helmCLI) releases() []string {
	h.t.Helper()
	return strings.Fields(h.run("list", "--all-namespaces", "--short"))
}

// writeChart returns the folder of a chart with one template, and the CRDs in its folder crds.
func writeChart(t *testing.T, name, template, crds string) string {
	t.Helper()
	root := t.TempDir()
	for path, text := range map[string]string{
		"Chart.yaml": "{apiVersion: v2, version: 1.0.0, name: " + name + "}", "templates/all.yaml": template, "crds/all.yaml": crds,
	} {
		if text != "" {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(text), 0o600))
		}
	}
	return root
}

// helmHook is a ConfigMap or a Job that is a hook.
func helmHook(kind, name, events string, weight int, deletePolicy string) string {
	annotations := fmt.Sprintf("helm.sh/hook: %q, helm.sh/hook-weight: '%d'", events, weight)
	if deletePolicy != "" {
		annotations += fmt.Sprintf(", helm.sh/hook-delete-policy: %q", deletePolicy)
	}
	body := "apiVersion: v1, data: {password: '{{ .Values.password }}'}"
	if kind == "Job" {
		body = `apiVersion: batch/v1, spec: {backoffLimit: 0, ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never,
  containers: [{name: main, image: example.com/none, args: ['{{ .Values.password }}']}]}}}`
	}
	return fmt.Sprintf("---\n{kind: %s, metadata: {name: %s, annotations: {%s}}, %s}\n", kind, name, annotations, body)
}

const helmJobFailed = `{startTime: "2020-01-01T00:00:00Z", failed: 1, conditions: [
  {type: FailureTarget, status: "True", reason: BackoffLimitExceeded}, {type: Failed, status: "True", reason: BackoffLimitExceeded}]}`

// finishJob gives a Job in the default namespace its last status, once it is there.
func finishJob(t *testing.T, c *sandbox.Cluster, name, status string) {
	t.Helper()
	sandbox.Eventually(t, "Job "+name+" is there", func() bool { return c.Alive("jobs", "default/"+name) })
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	require.NoError(t, err)
	c.Patch("jobs", "default/"+name, string(patch), "status")
}

func assertNoValues(t *testing.T, runs ...*invocation) {
	t.Helper()
	for _, run := range runs {
		text, err := os.ReadFile(run.reportPath)
		require.NoError(t, err)
		assert.NotContains(t, string(text)+run.Stdout+run.Stderr, helmPassword)
	}
}

// The members differ in their values, revisions and storage.
func TestHelmUninstallRemovesEachMembersOwnRelease(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 2)
	chart := writeChart(t, "shop", helmSettings+helmExtra, "")
	first, second := newHelm(t, f.members[0]), newHelm(t, f.members[1], "HELM_DRIVER=configmap")
	first.install("web", chart, "-n", "a", "--set", "extra=old")
	first.run("upgrade", "web", chart, "-n", "a", "--reuse-values", "--disable-openapi-validation", "--set", "extra=new")
	first.install("other", chart, "-n", "a")
	second.install("web", chart, "-n", "b")
	second.install("web", chart, "-n", "c")
	f.members[0].Create(sandbox.NewObject("v1", "Secret", "a", "old"))

	ambiguous := f.run("plan", "helm-uninstall", "--all", "--set", "release=web")
	assert.EqualValues(t, "ambiguous-release", ambiguous.cluster("member-2").Reason)

	plan := f.run("plan", "helm-uninstall", "--all", "--set", "release=w*", "--set", "namespace=*", "--set", "chart=shop-1.*").exits(0)
	applied := f.run("apply", plan.reportPath, "--yes").exits(0)

	assert.Equal(t, map[string]result.Outcome{"member-1": result.Deleted, "member-2": result.Deleted}, applied.outcomes())
	assertWritesInOrder(t, f.members[0].Audit(), "delete secrets a/new", "delete secrets a/sh.helm.release.v1.web.v2")
	assert.ElementsMatch(t, []string{"a/old", "a/sh.helm.release.v1.other.v1"}, f.members[0].Keys("secrets"))
	assert.Equal(t, []string{"other"}, first.releases())
	assert.Empty(t, second.releases())
	assert.True(t, f.members[1].Gone("configmaps", "b/web"))
	assertNoValues(t, plan, applied)
	f.teardown("helm-uninstall", "--set", "release=other", "--set", "chart=another").endsUntouched(result.Clean)
	first.install("web", chart, "-n", "a")
	second.install("web", chart, "-n", "b")
}

func TestHelmUninstallRefusesBadParametersBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 0)
	for set, want := range map[string]string{
		"hooks=skip": "--set release=", "release=shop/web": "--set namespace", "namespace=Prod": "lower-case", "include=pvcs": "crds, hooks or claims",
	} {
		assert.Contains(t, f.run("plan", "helm-uninstall", "--all", "--set", set).exits(2).Stderr, want)
	}
}

func TestHelmUninstallLeavesWhatHelmLeavesUnlessItIsIncluded(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m, helm := f.member, newHelm(t, f.member)
	chart := writeChart(t, "shop", helmSettings+helmHook("ConfigMap", "migration", "pre-install", 0, "")+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: licence, annotations: {helm.sh/resource-policy: keep}}}\n"+
		"---\n{apiVersion: v1, kind: Secret, metadata: {name: moved}}\n"+
		statefulSet("name: db", "data"), manifestGadgetCRD)
	helm.install("web", chart)
	m.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	m.Patch("secrets", "default/moved", `{"metadata":{"annotations":{"meta.helm.sh/release-name":"other"}}}`)
	m.StartControllers()
	uninstall := f.teardown("helm-uninstall", "--set", "release=web")

	m.Patch("secrets", "default/sh.helm.release.v1.web.v1", `{"metadata":{"labels":{"fleetsweep.io/keep":"true"}}}`)
	uninstall.endsUntouched(result.Kept)
	m.Patch("secrets", "default/sh.helm.release.v1.web.v1", `{"metadata":{"labels":{"fleetsweep.io/keep":null}}}`)

	got := uninstall.ends(result.Kept)
	assert.ElementsMatch(t, []string{"Secret default/licence", "Secret default/moved"}, namesWith(got, result.ObjectKept))
	var left []string
	for _, leftover := range got.Leftovers {
		left = append(left, leftover.Name)
	}
	assert.ElementsMatch(t, []string{manifestGadgets, "migration", "data-db-0"}, left)
	assert.Empty(t, helm.releases())
	assert.True(t, m.Alive("persistentvolumeclaims", "default/data-db-0"))

	m.Delete("secrets", "default/moved")
	helm.install("web", chart)
	assert.Empty(t, f.teardown("helm-uninstall", "--set", "release=web", "--set", "include=crds,hooks,claims").goesAsPlanned(result.Kept).Leftovers)
	assert.Empty(t, m.Keys(sandbox.CRDs))
	assert.Empty(t, m.Keys("persistentvolumeclaims"))
	assert.True(t, m.Gone("configmaps", "default/migration"))
	assert.Equal(t, []string{"default/licence"}, m.Keys("secrets"))
}

func TestHelmUninstallRunsHooksAsHelmDoes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m, helm := f.member, newHelm(t, f.member)
	chart := writeChart(t, "shop", helmSettings+
		helmHook("Job", "backup", "pre-delete", 1, "hook-succeeded")+
		helmHook("ConfigMap", "script", "pre-delete", -1, "hook-succeeded")+
		helmHook("ConfigMap", "notice", "post-install,post-delete", 0, ""), "")
	helm.install("web", chart)
	installed := m.Mark()

	plan := f.run("plan", "helm-uninstall", "--all", "--set", "release=web").exits(0)
	assert.Regexp(t, `create +1 Job.*default/backup`, plan.Stdout)
	applying := f.start("apply", plan.reportPath, "--yes")
	finishJob(t, m, "backup", helmJobFailed)
	failed := applying.endsAs(result.Failed)
	assert.Contains(t, failed.Message, "Job default/backup")
	assert.Contains(t, failed.Message, "hooks=skip")
	assert.True(t, m.Alive("configmaps", "default/web"))
	assert.True(t, m.Alive("jobs", "default/backup"), "only hook-failed deletes a hook that has failed")
	assert.True(t, m.Gone("configmaps", "default/script"))

	// The retry runs the hooks again, is killed while the Job runs, and is finished without a third Job.
	first := m.Get("jobs", "default/backup").GetUID()
	killed := f.start("retry", applying.reportPath, "--yes")
	sandbox.Eventually(t, "the Job is replaced", func() bool {
		job := m.Find("jobs", "default/backup")
		return job != nil && job.GetUID() != first
	})
	killed.process.Kill()
	retry := f.start("retry", killed.reportPath, "--yes")
	finishJob(t, m, "backup", policyJobComplete(t, m))
	retry.endsAs(result.Deleted)

	assert.Equal(t, []string{
		"create configmaps default/script", "create jobs default/backup", "delete configmaps default/script",
		"create configmaps default/script", "delete jobs default/backup", "create jobs default/backup",
		"delete jobs default/backup", "delete configmaps default/script",
		"delete configmaps default/web",
		"delete configmaps default/notice", "create configmaps default/notice",
		"delete secrets default/sh.helm.release.v1.web.v1",
	}, m.AuditSince(installed).Writes().Succeeded().Strings())
	assert.Equal(t, helmPassword, m.Get("configmaps", "default/notice").Object["data"].(map[string]any)["password"])
	assertNoValues(t, plan, applying, retry)
	assert.Empty(t, helm.releases())

	// The server quotes the value that it refuses.
	helm.install("web", writeChart(t, "shop", helmSettings+strings.Replace(helmHook("Job", "bad", "pre-delete", 0, ""), "Never", "'{{ .Values.password }}'", 1), ""))
	uninstall := f.teardown("helm-uninstall", "--set", "release=web")
	refused := uninstall.begin()
	assert.Contains(t, refused.endsAs(result.Failed).Message, "restartPolicy")
	assertNoValues(t, refused)
	uninstall.ends(result.Deleted, "--set", "hooks=skip")
}

func TestHelmUninstallFinishesWhatHelmCannot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m, helm := f.member, newHelm(t, f.member)
	m.Apply(manifestGadgetCRD)
	plain := writeChart(t, "shop", helmSettings+helmExtra, "")
	helm.install("unserved", writeChart(t, "shop", helmSettings+gadget("name: g", ""), ""))
	m.Delete(sandbox.CRDs, manifestGadgets)
	m.WaitGone(sandbox.CRDs, manifestGadgets)
	helm.install("history", plain)
	helm.run("uninstall", "history", "--keep-history")
	m.Create(sandbox.NewObject("v1", "ConfigMap", "default", "history"))

	// Helm is killed while it waits: for a hook of an upgrade, and for an object to go.
	interrupt := func(release, status string, args ...string) {
		process := helm.cli.Start(args...)
		sandbox.Eventually(t, release+" is "+status, func() bool {
			for _, record := range m.List("secrets") {
				if record.GetLabels()["name"] == release && record.GetLabels()["status"] == status {
					return true
				}
			}
			return false
		})
		process.Kill()
	}
	helm.install("pending", plain, "--set", "extra=only-before")
	interrupt("pending", "pending-upgrade", "upgrade", "pending", writeChart(t, "shop", helmSettings+helmHook("Job", "wait", "pre-upgrade", 0, ""), ""))
	helm.install("halfway", writeChart(t, "shop", helmSettings+helmHook("Job", "never", "pre-delete", 0, ""), ""))
	interrupt("halfway", "uninstalling", "uninstall", "halfway")

	got := f.teardown("helm-uninstall", "--set", "chart=shop", "--set", "hooks=skip").goesAsPlanned(result.Deleted)

	assert.Contains(t, accountOf(got), "does not serve Gadget.example.com")
	assert.Empty(t, m.Keys("secrets"))
	assert.Equal(t, []string{"default/history"}, slices.DeleteFunc(m.Keys("configmaps"), func(key string) bool { return !strings.HasPrefix(key, "default/") }))
	assert.Empty(t, helm.releases())
	helm.install("pending", plain)
}

func TestHelmUninstallIsBlockedByWhatWouldMakeItWrong(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	m, helm := f.member, newHelm(t, f.member)
	chart := writeChart(t, "shop", helmSettings+helmExtra, "")
	helm.install("web", chart)
	uninstall := f.teardown("helm-uninstall", "--set", "release=web")

	m.Install(sandbox.CRD{Name: "helmreleases.helm.toolkit.fluxcd.io", Kind: "HelmRelease", Version: "v2"})
	m.Apply("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}, spec: {releaseName: web}}")
	assert.Contains(t, uninstall.endsUntouched(result.Blocked).Message, "HelmRelease default/shop")
	m.Patch("helmreleases.helm.toolkit.fluxcd.io", "default/shop", `{"spec":{"suspend":true}}`)
	m.Patch("configmaps", "default/web", `{"metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"shop:/ConfigMap:default/web"}}}`)
	assert.EqualValues(t, "gitops-managed", uninstall.endsUntouched(result.Blocked).Reason)

	plan := f.run("plan", "helm-uninstall", "--all", "--set", "release=web", "--set", "gitops=ignore").exits(0)
	helm.run("upgrade", "web", chart, "--disable-openapi-validation", "--set", "extra=later")
	assert.Contains(t, f.start("apply", plan.reportPath, "--yes").endsAs(result.Blocked).Message, "the release has changed")
	assert.True(t, m.Alive("configmaps", "default/web"))

	// A mark that comes after the plan keeps what it would have kept before.
	helm.install("late", chart, "--set", "extra=late")
	plan = f.run("plan", "helm-uninstall", "--all", "--set", "release=late").exits(0)
	const record, mark = "default/sh.helm.release.v1.late.v1", `{"metadata":{"annotations":{"fleetsweep.io/keep":%q}}}`
	m.Patch("secrets", record, fmt.Sprintf(mark, "true"))
	applied := f.start("apply", plan.reportPath, "--yes")
	assert.Contains(t, applied.endsAs(result.Blocked).Message, "marked to keep after")
	assert.True(t, m.Alive("secrets", "default/late"))
	m.Patch("secrets", record, fmt.Sprintf(mark, "false"))
	m.Patch("configmaps", "default/late", fmt.Sprintf(mark, "true"))
	retried := f.start("retry", applied.reportPath, "--yes")
	assert.Contains(t, retried.endsAs(result.Blocked).Message, "marked to keep after")
	assert.True(t, m.Gone("secrets", "default/late") && m.Alive("secrets", record))
	m.Patch("configmaps", "default/late", fmt.Sprintf(mark, "false"))
	f.start("retry", retried.reportPath, "--yes").endsAs(result.Deleted)

	// The record outlasts an object that is stuck.
	m.Patch("secrets", "default/later", `{"metadata":{"finalizers":["example.com/cleanup"]}}`)
	stuck := uninstall.ends(result.Stuck, "--set", "gitops=ignore", "--wait", "0s")
	assert.Contains(t, stuck.Message, "--set finalizers=")
	assert.Equal(t, []string{"web"}, helm.releases())
	uninstall.ends(result.Forced, "--set", "gitops=ignore", "--set", "finalizers=example.com/cleanup", "--wait", "0s", "--force")
	assert.Empty(t, helm.releases())
}

func TestHelmUninstallWorksInASweep(t *testing.T) {
	t.Parallel()
	f := newFixture(t, 1)
	helm := newHelm(t, f.member)
	helm.install("web", writeChart(t, "shop", helmSettings+helmHook("ConfigMap", "notice", "post-delete", 0, ""), ""))
	f.startHub()

	f.applySweep("policy: {name: helm-uninstall, set: {release: web}}, all: true, mode: run, maxClusters: 1")

	assert.Equal(t, hubSummary{result.Deleted: 1}, f.awaitRun(1).Summary)
	assert.True(t, f.member.Alive("configmaps", "default/notice"))
	assert.Empty(t, helm.releases())
}
