package builtin

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/policies"
)

const (
	expiresKey = policies.ExpiresKey
	planLabel  = "kyma-project.io/broker-plan-name"
	anyPlan    = "any"
)

// dueParameters are those of a policy that empties members which are no longer in use.
func dueParameters() []policies.Parameter {
	return []policies.Parameter{{
		Name: "plans", Type: policies.List, Default: "trial",
		Description: "the values of the label " + planLabel + " that are eligible, or any",
	}, {
		Name: "active", Type: policies.Bool, Default: "false",
		Description: "also take members that are not due, such as those whose " + expiresKey + " has not passed",
	}}
}

// eligibleWhenDue accepts the members that are on one of the plans, and due.
func eligibleWhenDue(values policies.Values) func(policies.Member, time.Time) error {
	plans, active := values.List("plans"), values.Bool("active")
	return func(m policies.Member, now time.Time) error {
		if err := onPlan(m, plans); err != nil || active {
			return err
		}
		return checkDue(m, now)
	}
}

func onPlan(m policies.Member, plans []string) error {
	plan := m.Labels[planLabel]
	switch {
	case slices.Contains(plans, anyPlan), slices.Contains(plans, plan):
		return nil
	case plan == "":
		return fmt.Errorf("it has no label %s; use --set plans=any to take it", planLabel)
	default:
		return fmt.Errorf("its plan is %s, not %s; use --set plans=%[1]s to take it", plan, strings.Join(plans, " or "))
	}
}

// checkDue returns nil if the member is due. Its expiry decides that if it has one, however the member was selected.
func checkDue(m policies.Member, now time.Time) error {
	switch expiry, err := m.Expiry(); {
	case err != nil:
		return fmt.Errorf("it is not due: %w; correct the mark, or use --set active=true", err)
	case now.Before(expiry):
		return fmt.Errorf("it is not due: it expires at %s; change its %s, or use --set active=true", expiry.Format(time.RFC3339), expiresKey)
	case expiry.IsZero() && !m.Picked:
		return fmt.Errorf("it is not due: it has no %s; name it with --cluster, pick it with --older-than, or use --set active=true", expiresKey)
	default:
		return nil
	}
}
