package builtin

import (
	"fmt"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// checkEach turns the check of one item into the Check of a list.
func checkEach(check func(string) error) func(string) error {
	return func(list string) error {
		for _, item := range policies.SplitList(list) {
			if err := check(item); err != nil {
				return fmt.Errorf("%.64q: %w", item, err)
			}
		}
		return nil
	}
}

// checkExceptResource accepts a resource, an API group or a pattern.
func checkExceptResource(item string) error {
	return step.CheckResource(strings.ReplaceAll(item, "*", "x"))
}
