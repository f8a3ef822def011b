package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// ruleForceShop deletes the namespace shop, and may force these finalizers.
func ruleForceShop(finalizers string) string {
	return ruleDeleteShop + "  record: {bucket: .spec.bucket}\n  force: {webhooks: [widget-*], finalizers: [" + finalizers + "]}"
}

// awaitShop waits until the namespace controller has run into trouble with the namespace shop.
func (s ruleScene) awaitShop(trouble corev1.NamespaceConditionType) {
	s.t.Helper()
	sandbox.Eventually(s.t, "the namespace has "+string(trouble), func() bool {
		shop, err := s.member.Client.CoreV1().Namespaces().Get(s.t.Context(), "shop", metav1.GetOptions{})
		require.NoError(s.t, err)
		return slices.ContainsFunc(shop.Status.Conditions, func(c corev1.NamespaceCondition) bool {
			return c.Type == trouble && c.Status == corev1.ConditionTrue
		})
	})
}

// apecloud/kubeblocks#10569
func TestNamespaceIsFreedByItsContentsAndNeverFinalizedOverThem(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "shop/a", ruleHeld, "spec: {bucket: b-1}")
	s.member.Delete("namespaces", "shop")
	s.awaitShop(corev1.NamespaceFinalizersRemaining)

	s.sweep(ruleForceShop("example.com/cleanup"), "--wait", "0s").
		ends(result.Stuck).because(result.CauseNamespaceContents, "Widget shop/a", "example.com/cleanup", "--force")
	s.sweep(ruleForceShop("kubernetes"), "--force", "--wait", "0s").
		ends(result.Stuck).because(result.CauseNamespaceContents, "Widget shop/a", "example.com/cleanup")
	require.Empty(t, s.writes())

	run := s.sweep(ruleForceShop("example.com/cleanup, kubernetes"), "--force", "--wait", "0s").ends(result.Forced)

	assert.Equal(t, []string{"patch widgets shop/a"}, s.writes())
	assert.True(t, s.member.Gone("namespaces", "shop"))
	assert.Empty(t, s.member.Keys(ruleWidgets))
	assert.Equal(t, map[string]string{"bucket": "b-1"}, run.decision(result.ActionForced).LeftBehind)
}

func TestNamespaceContentsAreDeletedWhereItsControllerIsRefused(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "shop/a", ruleHeld)
	s.member.AddWebhook(sandbox.Webhook{Name: "widget-operator", Resource: ruleWidgets, Operations: "UPDATE,DELETE"})
	before := s.webhooks()
	s.member.Delete("namespaces", "shop")
	s.awaitShop(corev1.NamespaceDeletionContentFailure)

	run := s.sweep(ruleForceShop("example.com/cleanup"), "--wait", "0s").ends(result.Stuck)
	assert.Contains(t, run.member().Message, "widget-operator")
	assert.Contains(t, run.member().Message, "--force")
	require.Empty(t, s.writes())

	s.retry(run, "--force", "--wait", "0s").ends(result.Forced)

	assert.Equal(t, []string{"delete widgets shop/a", "patch widgets shop/a"}, s.member.Audit().Writes().Succeeded().Of("", ruleWidgets).Strings())
	assert.True(t, s.member.Gone("namespaces", "shop"))
	assert.Equal(t, before, s.webhooks())
}

// kubernetes/kubernetes#75788
func TestNamespaceBehindADeadAPIIsFinalizedOnlyAsTheLastResort(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.member.CreateNamespace("shop")
	s.addDeadAPI()
	force := func(finalizers string) ruleRun { return s.sweep(ruleForceShop(finalizers), "--force", "--wait", "0s") }

	force("kubernetes").ends(result.Blocked).because(result.CauseAPIService, "v1.dead.example.com")
	s.member.Delete("namespaces", "shop")
	s.awaitShop(corev1.NamespaceDeletionDiscoveryFailure)

	s.sweep(ruleForceShop("kubernetes"), "--wait", "0s").ends(result.Stuck).because(result.CauseAPIService, "v1.dead.example.com")
	force("'*'").ends(result.Stuck).because(result.CauseAPIService, "v1.dead.example.com")
	link := s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", "secrets") {
			x.Fail(http.StatusInternalServerError)
		}
	})
	force("kubernetes").ends(result.Stuck)
	require.Empty(t, s.writes())

	link.SetHook(nil)
	forced := force("kubernetes").ends(result.Forced).decision(result.ActionForced)

	assert.Equal(t, []string{"update namespaces/finalize shop"}, s.writes())
	assert.True(t, s.member.Gone("namespaces", "shop"))
	assert.Equal(t, []string{"kubernetes"}, forced.Finalizers)
	assert.Contains(t, forced.Reason, "dead.example.com", "the group that could not be checked")
}

func TestNamespaceThatHoldsAKeptObjectIsNotForced(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "shop/a", ruleHeld+", "+ruleKept)
	s.member.Delete(ruleWidgets, "shop/a")
	s.member.Delete("namespaces", "shop")

	run := s.sweep(ruleForceShop("example.com/cleanup, kubernetes"), "--force", "--wait", "0s")

	run.ends(result.Blocked).because(result.CauseCascade, "Widget shop/a", "fleetsweep.io/keep")
	assert.Empty(t, s.writes())
}

// kubernetes-csi/external-provisioner#546
func TestNamespaceWhoseClaimIsInUseNamesThePodAndKeepsStorageFinalizers(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addBoundClaim("data", "Retain", "")
	// With no kubelet to confirm that it has stopped, a Pod on a node stays.
	s.add("Pod", "shop/db", "", `spec: {nodeName: lost, terminationGracePeriodSeconds: 1, containers: [{name: c, image: none}],
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`)
	s.member.Delete("namespaces", "shop")
	s.member.WaitTerminating("pods", "shop/db")

	run := s.sweep(ruleForceShop("'*', kubernetes"), "--force", "--wait", "0s").ends(result.Stuck)

	assert.Contains(t, run.member().Message, "Pod shop/db")
	assert.Contains(t, s.member.Get("persistentvolumeclaims", "shop/data").GetFinalizers(), "kubernetes.io/pvc-protection")
	assert.Empty(t, run.decisions(result.ActionForced))
}
