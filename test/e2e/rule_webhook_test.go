package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

const ruleValidating = "validatingwebhookconfigurations"

// addWidgetBehindADeadWebhook also adds a ConfigMap under the same webhook, for assertOthersAreRefused.
func (s ruleScene) addWidgetBehindADeadWebhook(operations string) {
	s.t.Helper()
	s.add("Widget", "default/a", ruleHeld)
	s.add("ConfigMap", "default/probe", "")
	s.member.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widget-operator}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: operator, port: 8443}}
    matchConditions: [{name: their-own, expression: "request.namespace == 'default'"}]
    rules:
      - {apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [` + operations + `]}
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [UPDATE]}`)
	s.member.AwaitWebhooks()
}

func (s ruleScene) assertOthersAreRefused(resource, name string) {
	_, err := s.member.Resource(resource).Namespace("default").Patch(s.t.Context(), name, types.MergePatchType,
		[]byte(`{"metadata": {"labels": {"changed": "yes"}}}`), metav1.PatchOptions{})
	assert.ErrorContains(s.t, err, "failed calling webhook")
}

// webhooks returns the webhooks, labels and annotations of every configuration.
func (s ruleScene) webhooks() string {
	var all []any
	for _, o := range slices.Concat(s.member.List("mutatingwebhookconfigurations"), s.member.List(ruleValidating)) {
		all = append(all, o.GetUID(), o.GetLabels(), o.GetAnnotations(), o.Object["webhooks"])
	}
	text, err := json.MarshalIndent(all, "", " ")
	require.NoError(s.t, err)
	return string(text)
}

func (s ruleScene) assertNoBypass() {
	s.t.Helper()
	assert.Empty(s.t, s.member.Audit().Writes().Of("", ruleValidating).Strings())
}

func TestWebhookDenialIsFinal(t *testing.T) {
	t.Parallel()
	for _, operation := range []string{"DELETE", "UPDATE"} {
		t.Run(operation, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.add("Widget", "default/a", ruleHeld)
			s.member.AddWebhook(sandbox.Webhook{Name: "widget-billing", Resource: ruleWidgets, Operations: operation,
				Deny: func(*admissionv1.AdmissionRequest) string { return "it has an open invoice" }})

			s.sweep(ruleForceWidgets, "--force", "--wait", "300ms").
				ends(result.Blocked).because(result.CauseWebhookDenied, "widget-billing.example.com", "it has an open invoice")

			s.assertNoBypass()
			assert.True(t, s.member.Exists(ruleWidgets, "a"))
			writes := s.member.Audit().Writes()
			assert.Len(t, writes, len(writes.Succeeded())+1, "it is asked once")
		})
	}
}

// VictoriaMetrics/helm-charts#2726
func TestWebhookThatIsDeadIsBypassedForThisIdentityAloneAndPutBack(t *testing.T) {
	t.Parallel()
	for _, operations := range []string{"UPDATE", "UPDATE, DELETE"} {
		t.Run(operations, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.addWidgetBehindADeadWebhook(operations)
			before := s.webhooks()

			run := s.sweep(ruleForceWidgets, "--wait", "0s").
				ends(result.Stuck).because(result.CauseWebhookDead, "widget-operator", "default/operator", "--force")
			s.assertNoBypass()

			s.intercept(func(x *sandbox.Exchange) {
				if x.IsWrite() {
					x.ForwardThen(func(int) { s.assertOthersAreRefused("configmaps", "probe") })
				}
			})
			run = s.retry(run, "--force", "--wait", "0s").ends(result.Forced)

			assert.True(t, s.member.Gone(ruleWidgets, "a"))
			assert.Equal(t, before, s.webhooks())
			bypass := run.decision(result.ActionBypassed).Bypass
			assert.True(t, bypass.Restored)
			assert.Contains(t, bypass.Condition, run.member().Run)
		})
	}
}

func TestWebhookIsBypassedOnlyIfNamedUnkeptAndWithoutAReadyEndpoint(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetBehindADeadWebhook("UPDATE")
	force := func(steps string) ruleRun { return s.sweep(steps, "--force", "--wait", "0s") }
	setReady := func(ready string) {
		s.member.Apply(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: operator, labels: {kubernetes.io/service-name: operator}}
addressType: FQDN
endpoints: [{addresses: [operator.localhost], conditions: {ready: ` + ready + `}}]`)
	}

	force(strings.Replace(ruleForceWidgets, "widget-*", "other-*", 1)).ends(result.Stuck).because(result.CauseWebhookDead, "force.webhooks")

	s.member.Patch(ruleValidating, "widget-operator", `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`)
	force(ruleForceWidgets).ends(result.Stuck).because(result.CauseWebhookDead, "fleetsweep.io/keep")
	s.member.Patch(ruleValidating, "widget-operator", `{"metadata": {"labels": null}}`)

	// Calls still fail, since the Service lacks the webhook's port.
	s.add("Service", "default/operator", "", "spec: {ports: [{port: 443}]}")
	setReady("true")
	force(ruleForceWidgets).ends(result.Stuck).because(result.CauseWebhookFailing, "widgets.example.com")
	s.assertNoBypass()

	setReady("false")
	force(ruleForceWidgets).ends(result.Forced)
}

func TestWebhookThatFailsNoCallIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetBehindADeadWebhook("CREATE")

	s.sweep(ruleForceWidgets, "--force", "--wait", "0s").ends(result.Forced)

	s.assertNoBypass()
}

func TestWebhookThatComesBackWithinTheWaitHasItsSay(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetBehindADeadWebhook("DELETE")
	backend := s.member.ServeWebhook(func(*admissionv1.AdmissionRequest) string { return "it has an open invoice" })
	var deletes atomic.Int32
	s.intercept(func(x *sandbox.Exchange) {
		if !x.Is("delete", ruleWidgets) || deletes.Add(1) != 3 {
			return
		}
		configurations := s.member.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
		configuration, err := configurations.Get(t.Context(), "widget-operator", metav1.GetOptions{})
		if assert.NoError(t, err) {
			configuration.Webhooks[0].ClientConfig = backend
			_, err = configurations.Update(t.Context(), configuration, metav1.UpdateOptions{})
			assert.NoError(t, err)
		}
	})

	s.sweep(ruleForceWidgets, "--force").ends(result.Blocked).because(result.CauseWebhookDenied)

	s.assertNoBypass()
}

func TestWebhookIsPutBackAfterSIGTERM(t *testing.T) {
	t.Parallel()
	for name, resource := range map[string]string{"while the bypass is written": ruleValidating, "while it is in use": ruleWidgets} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.addWidgetBehindADeadWebhook("UPDATE")
			before := s.webhooks()
			var signalled sync.Once

			run := s.sweepHooked(func(x *sandbox.Exchange, run ruleRun) {
				if !x.Is("patch", resource) || resource == ruleWidgets && s.webhooks() == before {
					return
				}
				signalled.Do(func() {
					s.assertOthersAreRefused("configmaps", "probe")
					run.process.Signal(syscall.SIGTERM)
					if resource == ruleWidgets {
						x.Hang()
					}
				})
			}, ruleForceWidgets, "--force", "--wait", "0s")

			run.exits(130)
			assert.Equal(t, before, s.webhooks())
			assert.True(t, run.decision(result.ActionBypassed).Bypass.Restored)
		})
	}
}

func TestWebhookIsPutBackByRetryAfterSIGKILL(t *testing.T) {
	t.Parallel()
	for name, resource := range map[string]string{"once the bypass is written": ruleValidating, "once the object is gone": ruleWidgets} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newRuleScene(t)
			s.addWidgetBehindADeadWebhook("UPDATE")
			before := s.webhooks()

			killed := s.sweepHooked(func(x *sandbox.Exchange, run ruleRun) {
				if x.Is("patch", resource) {
					x.ForwardThen(func(code int) {
						if code == http.StatusOK {
							run.process.Kill()
						}
					})
				}
			}, ruleForceWidgets, "--force", "--wait", "0s")
			require.NotEqual(t, before, s.webhooks())
			s.member.AwaitWebhooks()
			s.assertOthersAreRefused("configmaps", "probe")

			run := s.retry(killed, "--wait", "0s")

			assert.Equal(t, before, s.webhooks())
			if resource == ruleWidgets {
				run.ends(result.Forced)
			} else {
				run.ends(result.Stuck).because(result.CauseWebhookDead)
			}
		})
	}
}

func TestWebhookThatCannotBePutBackLeavesTheMemberUnfinished(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addWidgetBehindADeadWebhook("UPDATE")
	before := s.webhooks()

	run := s.sweepHooked(func(x *sandbox.Exchange, _ ruleRun) {
		if x.Is("patch", ruleValidating) && s.member.Gone(ruleWidgets, "a") {
			x.Fail(http.StatusInternalServerError)
		}
	}, ruleForceWidgets, "--force", "--wait", "0s").ends(result.Failed).because(result.CauseBypassInPlace, "widget-operator")

	// What others have changed meanwhile stays.
	_, err := s.member.Resource(ruleValidating).Patch(t.Context(), "widget-operator", types.JSONPatchType,
		[]byte(`[{"op": "replace", "path": "/webhooks/0/matchConditions/0/name", "value": "renamed"}]`), metav1.PatchOptions{})
	require.NoError(t, err)
	s.retry(run).ends(result.Forced)
	assert.Equal(t, strings.Replace(before, "their-own", "renamed", 1), s.webhooks())
}

func TestWebhooksOfAMissingBTPOperatorDoNotStopAForcedCleanup(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.member.InstallBTP()
	s.member.Create(sandbox.BTPInstance("default", "db"), sandbox.BTPBinding("default", "app", "db"),
		sandbox.With(sandbox.BTPInstance("default", "probe"), "true", "metadata", "annotations", "services.cloud.sap.com/preventDeletion"))
	if path, found := sandbox.Upstream(t, "btp/webhook.yml"); found {
		s.member.ApplyFile(path)
	} else {
		for _, kind := range []string{"Mutating", "Validating"} {
			s.member.Applyf(`
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: sap-btp-operator-%s-webhook-configuration}
webhooks:
  - name: %[2]s.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: missing}}
    rules: [{apiGroups: [services.cloud.sap.com], apiVersions: [v1], resources: ["*"], operations: [UPDATE, DELETE]}]`, kind, strings.ToLower(kind))
		}
	}
	s.member.AwaitWebhooks()
	before := s.webhooks()
	s.intercept(func(x *sandbox.Exchange) {
		if x.IsWrite() {
			x.ForwardThen(func(int) { s.assertOthersAreRefused(sandbox.BTPInstances, "probe") })
		}
	})

	run := ruleRun{s.run("run", "btp-cleanup", "--cluster", s.member.Name, "--set", "plans=any", "--yes", "--force",
		"--wait", "200ms")}.ends(result.Forced)

	assert.Empty(t, s.member.Keys(sandbox.BTPBindings))
	assert.Equal(t, []string{"default/probe"}, s.member.Keys(sandbox.BTPInstances))
	assert.Len(t, run.decisions(result.ActionForced), 2)
	assert.Equal(t, before, s.webhooks())
}

func TestWebhookOnTheHubIsBypassedOnceThoughAnEarlierStepKeepsItsTarget(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixtureWithOwnHub(t, 0)}
	s.member = s.hub
	s.hub.Register("member-1", s.hub.Unreachable())
	s.add("Secret", "shop/kept", ruleKept)
	s.add("ConfigMap", "shop/record", "")
	s.hub.AddWebhook(sandbox.Webhook{Name: "widget-operator", Resource: "configmaps", Operations: "DELETE"})
	before := s.webhooks()

	s.sweep(`
- {name: kept, on: hub, delete: [{resource: secrets, names: [kept]}]}
- {name: record, on: hub, delete: [{resource: configmaps, names: [record]}], force: {webhooks: [widget-*]}}`,
		"--force", "--wait", "0s", "--timeout", "30s").ends(result.Kept)

	assert.True(t, s.hub.Gone("configmaps", "shop/record"))
	assert.Len(t, s.hub.Audit().Writes().Of("patch", ruleValidating), 2, "the bypass and its undo")
	assert.Equal(t, before, s.webhooks())
}
