package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/test/sandbox"
)

// shedLoad gives a user the smallest priority level, which answers 429 instead of queueing.
func (s ruleScene) shedLoad(user sandbox.Access) {
	s.t.Helper()
	s.member.Applyf(`
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: tight}
spec:
  type: Limited
  limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: tight}
spec:
  priorityLevelConfiguration: {name: tight}
  matchingPrecedence: 50
  rules:
    - subjects: [{kind: User, user: {name: %q}}]
      resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]`, user.User)
	sandbox.Eventually(s.t, "the server has taken up the priority level", func() bool {
		schema, err := s.member.Client.FlowcontrolV1().FlowSchemas().Get(s.t.Context(), "tight", metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(schema.Status.Conditions, func(c flowcontrolv1.FlowSchemaCondition) bool {
			return c.Type == flowcontrolv1.FlowSchemaConditionDangling && c.Status == flowcontrolv1.ConditionFalse
		})
	})
}

func TestPaceIsKeptAndTheRunFinishesUnderAServerThatShedsLoad(t *testing.T) {
	t.Parallel()
	const maxInflight, qps = 6, 40
	s := newRuleScene(t)
	for i := range 16 {
		s.add("Widget", fmt.Sprint("default/w", i), "")
	}
	// A slow webhook has each delete hold its seat for long enough that others find none.
	s.member.AddWebhook(sandbox.Webhook{Name: "slow", Resource: ruleWidgets, Operations: "DELETE", Deny: func(*admissionv1.AdmissionRequest) string {
		time.Sleep(300 * time.Millisecond)
		return ""
	}})
	user := s.member.NewUser(sandbox.Allow("*", "*", "*"))
	s.shedLoad(user)
	link := s.member.Link(nil)
	s.hub.Register(s.member.Name, user.Via(link))

	s.sweep(ruleDeleteWidgets, "--max-inflight", fmt.Sprint(maxInflight), "--qps", fmt.Sprint(qps)).ends(result.Deleted)

	assert.Empty(t, s.member.Keys(ruleWidgets))
	assert.LessOrEqual(t, link.Stats().MaxInFlight, maxInflight)

	// Requests can bunch up on their way, so the rate counts from a time before the first: when its credentials were read.
	requests, start := s.member.Audit().By(user.User), s.hub.Audit().Of("get", "secrets")[0].Received
	for i, r := range requests {
		require.GreaterOrEqual(t, r.Received.Sub(start), time.Duration(i)*time.Second/qps, "request %d of %d", i+1, len(requests))
	}

	refused := map[string]time.Time{}
	for _, r := range requests.Writes() {
		assert.GreaterOrEqual(t, r.Received.Sub(refused[r.Name]), time.Second, "Retry-After is honoured")
		if r.Code == http.StatusTooManyRequests {
			refused[r.Name] = r.Received
		}
	}
	assert.NotEmpty(t, refused, "the server shed load")
}
