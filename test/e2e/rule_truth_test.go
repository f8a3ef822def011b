package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// ruleDeleteWidgetsAtV1 tries that version before it asks discovery.
const ruleDeleteWidgetsAtV1 = `
- name: widgets
  delete: [{resource: widgets.example.com, version: v1, kind: Widget, all: true}]
`

// serveWidgets stores Widgets as v1, and adds the preferred version v2.
func (s ruleScene) serveWidgets(v1, v2 bool, conversion string) {
	s.t.Helper()
	const schema = `"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}`
	s.member.Patch(sandbox.CRDs, ruleWidgets, fmt.Sprintf(`{"spec": {"conversion": %s, "versions": [
		{"name": "v1", "served": %t, "storage": true, %[4]s}, {"name": "v2", "served": %[3]t, "storage": false, %[4]s}]}}`,
		conversion, v1, v2, schema))
	sandbox.Eventually(s.t, "discovery has the new versions", func() bool {
		_, lists, err := s.member.Client.Discovery().ServerGroupsAndResources()
		served := map[string]bool{}
		for _, list := range lists {
			served[list.GroupVersion] = true
		}
		return err == nil && served["example.com/v1"] == v1 && served["example.com/v2"] == v2
	})
}

const (
	ruleNoConversion   = `{"strategy": "None"}`
	ruleDeadConversion = `{"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"],
		"clientConfig": {"service": {"namespace": "default", "name": "missing"}}}}`
)

func TestTruthAnErrorIsNeverAnEmptyList(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	link := s.intercept(nil)

	for _, code := range []int{http.StatusForbidden, http.StatusNotFound, http.StatusGone, http.StatusInternalServerError} {
		link.SetHook(func(x *sandbox.Exchange) {
			if x.Is("list", ruleWidgets) {
				x.Fail(code)
			}
		})
		assert.Contains(t, s.sweep(ruleDeleteWidgets).ends(result.Failed).member().Message, "list "+ruleWidgets)
	}
	link.SetHook(func(x *sandbox.Exchange) {
		if x.Resource == "" {
			x.Fail(http.StatusInternalServerError)
		}
	})
	s.sweep(ruleDeleteWidgets).ends(result.Failed)
	assert.Empty(t, s.writes())
}

func TestTruthAMemberThatCannotBeReachedIsNotCleanWhereEveryStepNeedsIt(t *testing.T) {
	t.Parallel()
	s := ruleScene{newFixture(t, 0)}
	s.hub.Register("member-1", s.hub.Unreachable())

	s.sweep(ruleDeleteWidgets + "  leavesIfUnreachable: [{kind: Widget, name: a, reason: it was out of reach}]").ends(result.Unreachable)
}

func TestTruthAKindIsAbsentOnlyWhenNeitherDiscoveryNorACRDHasIt(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	const steps = `
- name: gadgets
  delete: [{resource: gadgets.example.com, all: true}]`

	run := s.sweep(steps).ends(result.Clean)
	assert.Equal(t, []string{"gadgets.example.com"}, run.member().Absent)
	assert.Contains(t, run.Stdout+run.Stderr, "gadgets.example.com", "a kind that no member serves is pointed out")

	s.hub.Register(s.member.Name, s.member.NewUser(sandbox.Allow("get", "", "namespaces")))
	s.sweep(steps).ends(result.Failed).because(result.CauseForbidden, "get customresourcedefinitions")
}

func TestTruthObjectsOfAnUnservedVersionAreNotGone(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")

	s.serveWidgets(false, false, ruleNoConversion)
	for _, steps := range []string{ruleDeleteWidgets, ruleDeleteWidgetsAtV1} {
		assert.Contains(t, s.sweep(steps).ends(result.Failed).member().Message, "serves no version")
	}

	s.serveWidgets(false, true, ruleNoConversion)
	s.sweep(ruleDeleteWidgetsAtV1).ends(result.Deleted)
	assert.Equal(t, []string{"delete widgets default/a"}, s.member.Audit().Writes().Succeeded().Strings())
}

func TestTruthADeadAggregatedAPIIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.addDeadAPI()

	for _, hint := range []string{"", "version: v1, kind: Thing, "} {
		s.sweep(`
- name: things
  delete: [{resource: things.dead.example.com, `+hint+`all: true}]`).
			ends(result.Failed).because(result.CauseAPIService, "v1.dead.example.com")
	}
}

// openservicemesh/osm#4466
func TestTruthADeadConversionWebhookLeavesTheStorageVersion(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.serveWidgets(true, true, ruleDeadConversion)

	s.sweep(ruleDeleteWidgets).ends(result.Deleted)
	assert.Empty(t, s.member.Keys(ruleWidgets))
}

// openservicemesh/osm#4466
func TestTruthADeadConversionWebhookWithoutTheStorageVersionIsUnknown(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.serveWidgets(false, true, ruleDeadConversion)

	s.sweep(ruleDeleteWidgets, "--connect-timeout", "2s").ends(result.Failed).because(result.CauseConversion, ruleWidgets)
	assert.Empty(t, s.writes())
}

func TestTruthAServerThatOnlyThrottlesIsNotWaitedForForEver(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", ruleWidgets) {
			x.Throttle(1)
		}
	})

	s.sweep(ruleDeleteWidgets, "--connect-timeout", "2s", "--timeout", "1m").ends(result.Failed)
}

func TestTruthPagingIsFinishedBeforeAnythingIsDeleted(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	for i := range 5 {
		s.add("Widget", fmt.Sprint("default/w", i), "")
	}
	link := s.intercept(nil)
	failLaterPages := func(code int, times int32) {
		var failed atomic.Int32
		link.SetHook(func(x *sandbox.Exchange) {
			if !x.Is("list", ruleWidgets) {
				return
			}
			query := x.Request.URL.Query()
			query.Set("limit", "2")
			x.Request.URL.RawQuery = query.Encode()
			if query.Has("continue") && failed.Add(1) <= times {
				x.Fail(code)
			}
		})
	}

	failLaterPages(http.StatusInternalServerError, 1000)
	s.sweep(ruleDeleteWidgets).ends(result.Failed)
	assert.Empty(t, s.writes())

	failLaterPages(http.StatusGone, 1)
	assert.Len(t, s.sweep(ruleDeleteWidgets).ends(result.Deleted).member().Objects, 5)
	assert.Empty(t, s.member.Keys(ruleWidgets))
}

func TestTruthLosingALabelIsNotBeingGone(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "labels: {team: web}, "+ruleHeld)
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("delete", ruleWidgets) {
			x.ForwardThen(func(int) { s.member.Patch(ruleWidgets, x.Key(), `{"metadata": {"labels": null}}`) })
		}
	})

	run := s.sweep(`
- name: widgets
  delete: [{resource: widgets.example.com, selector: team=web}]
  wait: 500ms`).ends(result.Stuck).because(result.CauseFinalizer, "Widget default/a")
	run = s.retry(run).ends(result.Stuck)

	s.member.Patch(ruleWidgets, "default/a", `{"metadata": {"finalizers": null}}`)
	assert.Equal(t, ruleFates{"Widget default/a": result.ObjectDeleted}, s.retry(run).ends(result.Deleted).fates())
}

func TestTruthABlockedTargetThatIsTerminatingIsFollowedWithoutItsLabel(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Secret", "default/part", ruleOwnedBy(s.add("Widget", "default/a", "labels: {team: web}, "+ruleHeld)))
	run := s.sweep(`
- name: widgets
  delete: [{resource: widgets.example.com, selector: team=web}]
  force: {finalizers: [example.com/*]}
  wait: 0s`).ends(result.Stuck)
	s.member.Patch(ruleWidgets, "default/a", `{"metadata": {"labels": null}}`)
	s.member.Patch("secrets", "default/part", `{"metadata": {"labels": {"fleetsweep.io/keep": "true"}}}`)
	run = s.retry(run, "--force").ends(result.Blocked)

	run = s.retry(run, "--force").ends(result.Blocked).because(result.CauseCascade, "Widget default/a")

	s.member.Delete("secrets", "default/part")
	s.retry(run, "--force").ends(result.Forced)
	assert.True(t, s.member.Gone(ruleWidgets, "default/a"))
}

func TestTruthAnAcceptedDeleteIsNotYetSuccess(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("delete", ruleWidgets) {
			body := bytes.Replace(ruleBody(x), []byte("{"), []byte(`{"dryRun": ["All"], `), 1)
			x.Request.Body, x.Request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
	})

	s.sweep(ruleDeleteWidgets, "--wait", "200ms").ends(result.Stuck)
	assert.NotEmpty(t, s.member.Audit().Writes().Succeeded())
	assert.True(t, s.member.Alive(ruleWidgets, "default/a"))
}

func TestTruthEveryStepIsCheckedAfterTheLastWrite(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/a", "")
	s.add("Secret", "default/last", "")
	putBack := sync.OnceFunc(func() { s.add("Widget", "default/a", "") })
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("delete", "secrets") {
			putBack()
		}
	})

	s.sweep(ruleDeleteWidgets + `
- name: secrets
  delete: [{resource: secrets, names: [last]}]`).ends(result.Deleted)

	assert.Equal(t, []string{"delete widgets default/a", "delete secrets default/last", "delete widgets default/a"}, s.writes())
	requests := s.member.Audit()
	slices.Reverse(requests)
	sinceLastWrite := requests[:slices.IndexFunc(requests, sandbox.Request.IsWrite)]
	for _, resource := range []string{ruleWidgets, "secrets"} {
		lists := sinceLastWrite.Of("list", resource)
		require.NotEmpty(t, lists, resource)
		assert.NotContains(t, lists[0].URI, "resourceVersion=", "a cached read proves nothing")
	}
}

func TestTruthADependentThatStaysIsNotSuccess(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	child := s.add("Secret", "default/child", ruleOwnedBy(s.add("Widget", "default/a", "")))
	s.add("ConfigMap", "default/grandchild", ruleOwnedBy(child)+", "+ruleHeld)

	run := s.sweep(ruleDeleteWidgets, "--wait", "500ms").ends(result.Stuck).
		because(result.CauseFinalizer, "ConfigMap default/grandchild", "example.com/cleanup")
	require.True(t, s.member.Gone(ruleWidgets, "default/a"))
	run = s.retry(run, "--wait", "0s").ends(result.Stuck)

	s.member.Operate(sandbox.Operator{Resource: "configmaps", Finalizer: "example.com/cleanup"})
	s.retry(run, "--wait", "1m").ends(result.Deleted)
	assert.True(t, s.member.Gone("configmaps", "default/grandchild"))
}

func TestTruthDependentsOfATargetThatWasAlreadyTerminatingAreWaitedFor(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("ConfigMap", "default/child", ruleOwnedBy(s.add("Widget", "default/a", ruleHeld))+", finalizers: [example.com/other]")
	s.member.Delete(ruleWidgets, "default/a")

	s.sweep(ruleForceWidgets, "--force", "--wait", "0s").ends(result.Stuck).because(result.CauseFinalizer, "ConfigMap default/child")
}

func TestTruthANamespaceThatIsADependentIsDiagnosedAndForcedLikeATarget(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Namespace", "shop", ruleOwnedBy(s.add("ClusterRole", "tenant", "")))
	s.add("Widget", "shop/a", ruleHeld)
	s.member.Delete(ruleWidgets, "shop/a")

	run := s.sweep(`
- name: role
  delete: [{resource: clusterroles, names: [tenant]}]
  force: {finalizers: [example.com/cleanup]}`, "--wait", "1s").ends(result.Stuck)
	assert.Contains(t, run.member().Message, "example.com/cleanup")
	s.retry(run, "--dry-run").ends(result.Planned)

	s.retry(run, "--force", "--wait", "0s")
	assert.True(t, s.member.Gone(ruleWidgets, "shop/a"))
	s.member.WaitGone("namespaces", "shop")
}

func TestTruthAGracePeriodOfHoursDoesNotOutlastTheWait(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Pod", "default/slow", "", "spec: {nodeName: lost, terminationGracePeriodSeconds: 36000, containers: [{name: c, image: none}]}")

	s.sweep("\n- {name: pods, delete: [{resource: pods, names: [slow]}]}", "--wait", "0s", "--timeout", "100s").
		ends(result.Stuck).because(result.CauseTerminating, "Pod default/slow")
}

func TestTruthListWithANamelessObjectFailsTheMember(t *testing.T) {
	t.Parallel()
	s := newRuleScene(t)
	s.add("Widget", "default/w", "")
	s.intercept(func(x *sandbox.Exchange) {
		if x.Is("list", ruleWidgets) {
			x.Answer(`{"kind": "WidgetList", "items": [{"metadata": {"namespace": "default"}}]}`)
		}
	})

	s.sweep(ruleDeleteWidgets).ends(result.Failed).because(result.CauseError, "not that of a Kubernetes API server")

	assert.Empty(t, s.writes())
}
