package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// addWidgetDeletedAnHourAgo writes to etcd, since the API lets nobody choose a deletionTimestamp.
func (s ruleScene) addWidgetDeletedAnHourAgo() {
	s.t.Helper()
	s.member.Replicate(s.add("Widget", "default/model", ""), 1, func(_ int, widget *sandbox.Object) {
		widget.SetName("old")
		widget.SetFinalizers([]string{"example.com/cleanup"})
		widget.SetDeletionTimestamp(&metav1.Time{Time: time.Now().Add(-time.Hour)})
		widget.SetDeletionGracePeriodSeconds(new(int64))
	})
	s.member.Delete(ruleWidgets, "model")
}

// setClockBack registers the member behind a proxy whose Date headers are an hour slow.
func (s ruleScene) setClockBack() {
	s.t.Helper()
	target, err := url.Parse(s.member.URL)
	require.NoError(s.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(s.member.RESTConfig())
	require.NoError(s.t, err)
	proxy.ModifyResponse = func(answer *http.Response) error {
		answer.Header.Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		return nil
	}
	server := httptest.NewUnstartedServer(proxy)
	server.EnableHTTP2 = true
	server.StartTLS()
	s.t.Cleanup(server.Close)

	access := s.member.Access
	access.URL, access.CA = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.hub.Register(s.member.Name, access)
}

func TestForceNeedsTheFlagAndTakesOnlyTheFinalizersThatThePolicyNames(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "finalizers: [example.com/other, example.com/cleanup]", "spec: {bucket: b-1}")

	run := s.sweep(ruleForceWidgets, "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "--force")
	withheld := run.decision(result.ActionWithheld)
	assert.True(t, withheld.Forceable)
	assert.Equal(t, map[string]string{"bucket": "b-1"}, withheld.LeftBehind)
	s.sweep(ruleDeleteWidgets, "--force", "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "force.finalizers")
	require.Equal(t, []string{"delete widgets default/a"}, s.writes())

	run = s.retry(run, "--force", "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "example.com/other")
	assert.Equal(t, []string{"example.com/other"}, s.member.Get(ruleWidgets, "a").GetFinalizers())
	forced := run.decision(result.ActionForced)
	assert.Equal(t, []string{"example.com/cleanup"}, forced.Finalizers)
	assert.True(t, forced.Confirmed)

	s.member.Operate(sandbox.Operator{Resource: ruleWidgets, Finalizer: "example.com/other"})
	s.retry(run).ends(result.Forced)
}

func TestForceGivesEachObjectItsWait(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetDeletedAnHourAgo()
	s.add("Widget", "default/young", ruleHeld)

	s.sweep(ruleForceWidgets+"  wait: 2s", "--force").ends(result.Forced)

	writes := s.member.Audit().Writes().Where(func(r sandbox.Request) bool { return r.Name == "young" })
	require.Equal(t, []string{"delete widgets default/young", "patch widgets default/young"}, writes.Strings())
	assert.GreaterOrEqual(t, writes[1].Received.Sub(writes[0].Received), 2*time.Second)
}

func TestForceCountsTheWaitFromTheDeletionByTheServersClock(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetDeletedAnHourAgo()
	const steps = ruleForceWidgets + "  wait: 30m"

	// By this server's clock, the Widget has only just been deleted.
	s.setClockBack()
	run := s.begin(steps, "--force")
	sandbox.Eventually(t, "the run waits", func() bool { return !run.process.Running() || len(s.member.Audit().Of("watch", ruleWidgets)) > 0 })
	run.process.Signal(os.Interrupt)
	run.wait().exits(130)
	require.Empty(t, s.writes())

	s.hub.Register(s.member.Name, s.member.Access)
	s.sweep(steps, "--force", "--timeout", "30s").ends(result.Forced)
	assert.True(t, s.member.Gone(ruleWidgets, "old"))
}

func TestForceNeedsAFreshRead(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", ruleHeld)
	s.member.Delete(ruleWidgets, "a")
	s.add("Widget", "default/b", ruleHeld)
	var waiting atomic.Bool
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			waiting.Store(true)
		} else if x.Is("", ruleWidgets) && waiting.Load() {
			x.Fail(http.StatusInternalServerError)
		}
	})

	// With a `where`, whole objects are at hand from before the wait.
	run := s.sweep(`
- name: widgets
  delete: [{resource: widgets.example.com, where: "!has(object.spec)"}]
  force: {finalizers: [example.com/cleanup]}`, "--force", "--wait", "300ms").ends(result.Failed)

	assert.Equal(t, []string{"delete widgets default/b"}, s.writes())
	assert.Empty(t, run.decisions(result.ActionForced))
}

func TestForcePatternNeverCoversWhatGuardsStorageBalancersCRDsOrGarbageCollection(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	guarded := []string{
		"kubernetes.io/pvc-protection", "kubernetes.io/pv-protection", "external-attacher/disk-example-com",
		"external-provisioner.volume.kubernetes.io/finalizer", "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection",
		"service.kubernetes.io/load-balancer-cleanup", "service.k8s.aws/resources", "customresourcecleanup.apiextensions.k8s.io",
		"foregroundDeletion",
	}
	for i, finalizer := range guarded {
		widget := s.add("Widget", fmt.Sprint("default/w", i), "finalizers: ["+finalizer+", example.com/cleanup]")
		if finalizer == metav1.FinalizerDeleteDependents {
			s.add("ConfigMap", "default/child", ruleOwnedBy(widget)+", finalizers: [example.com/child]")
		}
	}

	s.sweep(ruleDeleteWidgets+"  force: {finalizers: ['*', 'kubernetes.io/*', '*/load-balancer-*']}", "--force", "--wait", "0s").ends(result.Stuck)
	for i, finalizer := range guarded {
		assert.Equal(t, []string{finalizer}, s.member.Get(ruleWidgets, fmt.Sprint("w", i)).GetFinalizers())
	}

	s.sweep(ruleDeleteWidgets+"  force: {finalizers: [kubernetes.io/pvc-protection]}", "--force", "--wait", "0s").ends(result.Stuck)
	assert.True(t, s.member.Gone(ruleWidgets, "w0"), "its exact name does")
	assert.Len(t, s.member.Keys(ruleWidgets), len(guarded)-1)
}

// kubernetes-sigs/cluster-api-provider-aws#1718
func TestForceLeavesALoadBalancerToItsController(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	const cleanup = "service.kubernetes.io/load-balancer-cleanup"
	s.add("Service", "default/web", "finalizers: ["+cleanup+"]", "spec: {type: LoadBalancer, ports: [{port: 80}]}")
	s.add("Secret", "default/cloud-credentials", "")

	run := s.sweep(`
- name: balancers
  delete: [{resource: services, where: object.spec.type == "LoadBalancer"}]
  force: {finalizers: ["*"]}
- name: controller
  delete: [{resource: secrets, names: [cloud-credentials]}]`, "--force", "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, cleanup)
	require.Equal(t, []string{"delete services default/web"}, s.writes())

	s.member.Operate(sandbox.Operator{Resource: "services", Finalizer: cleanup, Delay: 300 * time.Millisecond,
		When: func(*sandbox.Object) bool { return s.member.Exists("secrets", "cloud-credentials") }})
	s.retry(run, "--force").ends(result.Deleted)
	assert.Equal(t, []string{"delete services default/web", "delete secrets default/cloud-credentials"}, s.writes())
}

func TestForceIsWhatReleasingATerminatingObjectTakesWhileItsControllerMayLive(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	for _, name := range []string{"a", "b"} {
		s.add("Widget", "default/"+name, ruleHeld)
		s.member.Delete(ruleWidgets, name)
	}
	release := func(name string) string {
		return "\n- name: release\n  finalizers: [example.com/cleanup]\n  release: [{resource: widgets.example.com, names: [" + name + "]}]\n"
	}
	const guard = "  unless: [{exists: {resource: pods, selector: app=operator}, controller: true}]"
	s.add("Pod", "default/operator", "labels: {app: operator}", "spec: {containers: [{name: c, image: none}]}")

	run := s.sweep(release("a"), "--wait", "0s").ends(result.Stuck)
	s.sweep(release("b")+guard, "--wait", "0s").ends(result.Blocked).because(result.CauseGuard, "Pod default/operator")
	require.Empty(t, s.writes())

	s.retry(run, "--force", "--wait", "0s").ends(result.Forced).decision(result.ActionForced)
	s.member.Delete("pods", "operator")
	s.sweep(release("b") + guard).ends(result.Changed).decision(result.ActionReleased)
	assert.Empty(t, s.member.Keys(ruleWidgets))
}

const ruleForceFirst = ruleDeleteWidgets + `
  force:
    finalizers: [example.com/cleanup]
    first:
      - {resource: configmaps, selector: part=work, finalizers: [example.com/work], record: {job: .data.job}}
      - {resource: secrets, selector: part=space}
`

func (s ruleScene) addWidgetWithParts() {
	s.add("Widget", "default/a", ruleHeld)
	s.add("ConfigMap", "default/work", "labels: {part: work}, finalizers: [example.com/work]", "data: {job: j-1}")
	s.add("Secret", "default/space", "labels: {part: space}, "+ruleHeld)
}

func TestForceFirstFreesDependentsInOrderAfterTheTargetsOneWait(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetWithParts()

	plan := s.plan(ruleForceFirst).ends(result.Planned)
	assert.Len(t, plan.fates(), 3, "a pinned plan has what force would take")
	run := ruleRun{s.run("apply", plan.reportPath, "--yes", "--wait", "0s")}.ends(result.Stuck)
	require.Equal(t, []string{"delete widgets default/a"}, s.writes(), "without --force")

	run = s.retry(run, "--force", "--wait", "2s").ends(result.Forced)

	writes := s.member.Audit().Writes()
	require.Equal(t, []string{
		"delete widgets default/a", "delete configmaps default/work", "patch configmaps default/work",
		"delete secrets default/space", "patch secrets default/space", "patch widgets default/a",
	}, writes.Strings())
	assert.Greater(t, writes[1].Received.Sub(writes[0].Received), time.Second, "the wait, less what a timestamp cuts off")
	assert.Equal(t, map[string]string{"job": "j-1"}, run.decisions(result.ActionForced)[0].LeftBehind)
}

func TestForceFirstIsNotTouchedWhenTheTargetGoesByItself(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetWithParts()
	s.member.Operate(sandbox.Operator{Resource: ruleWidgets, Finalizer: "example.com/cleanup", Delay: 300 * time.Millisecond})

	s.sweep(ruleForceFirst, "--force").ends(result.Deleted)

	assert.Equal(t, []string{"delete widgets default/a"}, s.writes())
}

func TestForceFirstThatCannotBeFreedSparesTheTarget(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetWithParts()
	s.member.Patch("configmaps", "work", `{"metadata": {"finalizers": ["example.com/unnamed"]}}`)

	s.sweep(ruleForceFirst, "--force", "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "ConfigMap default/work")

	assert.Equal(t, []string{"delete widgets default/a", "delete configmaps default/work"}, s.writes())
}

func TestForceFirstThatIsStillThereOnceTheTargetHasGoneIsNotSuccess(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetWithParts()
	s.member.Patch("configmaps", "work", `{"metadata": {"finalizers": ["example.com/unnamed"]}}`)
	run := s.sweep(ruleForceFirst, "--force", "--wait", "0s").ends(result.Stuck)
	s.member.Patch(ruleWidgets, "a", noFinalizers)

	s.retry(run, "--dry-run").ends(result.Planned)
	run = s.retry(run, "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "ConfigMap default/work")

	s.member.Patch("configmaps", "work", noFinalizers)
	s.retry(run).ends(result.Deleted)
	assert.Equal(t, []string{"delete widgets default/a", "delete configmaps default/work"}, s.writes())
}
