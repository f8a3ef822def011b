package builtin

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetsweep/fleetsweep/policies"
)

func TestOnlyADueMemberOnAnEligiblePlanIsTaken(t *testing.T) {
	now := time.Date(2030, time.January, 31, 12, 0, 0, 0, time.UTC)
	type marks = map[string]string
	for _, c := range []struct {
		plans, active string
		member        policies.Member
		refusal       string
	}{
		{"trial", "false", policies.Member{Labels: marks{planLabel: "trial"}, Picked: true}, ""},
		{"trial", "false", policies.Member{Labels: marks{planLabel: "trial"}}, "not due"},
		{"trial", "true", policies.Member{Labels: marks{planLabel: "trial"}}, ""},
		{"trial", "true", policies.Member{Labels: marks{planLabel: "aws"}, Picked: true}, "its plan is aws"},
		{"trial", "true", policies.Member{Picked: true}, "no label"},
		{"trial, free", "true", policies.Member{Labels: marks{planLabel: "free"}}, ""},
		{"any", "false", policies.Member{}, "not due"},
		{"any", "false", policies.Member{Labels: marks{expiresKey: "2099-01-01"}, Picked: true}, "expires at"},
		{"any", "false", policies.Member{Labels: marks{"fleetsweep.io/Expires": "2099-01-01"}, Picked: true}, "expires at"},
		{"any", "false", policies.Member{Labels: marks{expiresKey: "soon"}, Picked: true}, "not a time"},
		{"any", "true", policies.Member{Labels: marks{expiresKey: "2099-01-01"}}, ""},
		{"any", "false", policies.Member{Labels: marks{expiresKey: "2030-01-30"}}, ""},
		{"any", "false", policies.Member{Annotations: marks{expiresKey: "2030-01-31T11:00:00Z"}}, ""},
		{"any", "false", policies.Member{Labels: marks{expiresKey: "2030-01-31"}}, "expires at 2030-02-01T00:00:00Z"},
		{"any", "false", policies.Member{Labels: marks{expiresKey: "soon"}}, "not a time"},
		{"any", "false", policies.Member{Labels: marks{expiresKey: "2020-01-01"}, Annotations: marks{expiresKey: "2040-01-01"}}, "expires at"},
	} {
		err := eligibleWhenDue(policies.Values{"plans": c.plans, "active": c.active})(c.member, now)
		if c.refusal == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.refusal, c)
		}
	}
}
