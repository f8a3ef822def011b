package policies

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ExpiresKey is the label or annotation that holds the time at which a member or an object is due.
const ExpiresKey = "fleetsweep.io/expires"

// Expiry returns the time at which the member is due, or zero if it has no such mark. If its label and its
// annotation differ, the later one holds. The key counts in any letter case.
func (m Member) Expiry() (time.Time, error) {
	var latest time.Time
	for _, marks := range []map[string]string{m.Labels, m.Annotations} {
		for key, value := range marks {
			if !strings.EqualFold(key, ExpiresKey) {
				continue
			}
			expiry, err := ParseExpiry(value)
			if err != nil {
				return time.Time{}, fmt.Errorf("its %s: %w", key, err)
			}
			if expiry.After(latest) {
				latest = expiry.UTC()
			}
		}
	}
	return latest, nil
}

// ParseExpiry reads the value of an ExpiresKey mark.
func ParseExpiry(value string) (time.Time, error) {
	if at, ok := step.ParseDeadline(value); ok {
		return at, nil
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time like 2030-01-31, 2030-01-31T180000Z or 2030-01-31T18:00:00Z", value)
}
