// Package result holds what a teardown reports: outcomes, objects, decisions, and the events that they
// are built from.
package result

import (
	"fmt"
	"slices"
	"strings"
)

// Outcome is how a member ended.
type Outcome string

// The outcomes of a member.
const (
	Clean       Outcome = "clean"       // looked, and found nothing to remove
	Planned     Outcome = "planned"     // a plan only: there is something to remove
	Deleted     Outcome = "deleted"     // removed, and seen to be gone
	Changed     Outcome = "changed"     // objects were released or marked, and none was deleted
	Restored    Outcome = "restored"    // a restore only: objects were brought back
	Kept        Outcome = "kept"        // all is gone but targets that are marked to keep
	Forced      Outcome = "forced"      // finalizers were forced, so something may live on outside
	Skipped     Outcome = "skipped"     // protected, the hub itself, or not eligible
	Blocked     Outcome = "blocked"     // a guard or a brake stopped it
	Stuck       Outcome = "stuck"       // objects outlived the wait
	Unreachable Outcome = "unreachable" // no connection, or credentials missing, unsafe or refused
	Failed      Outcome = "failed"      // any other error
	Pending     Outcome = "pending"     // not reached, or not seen through, before the run stopped
)

// Outcomes lists every outcome, worst first.
func Outcomes() []Outcome {
	return []Outcome{Failed, Stuck, Blocked, Unreachable, Pending, Forced, Kept, Planned, Deleted, Changed, Restored, Clean, Skipped}
}

// ParseOutcome checks the name of an outcome.
func ParseOutcome(name string) (Outcome, error) {
	if !slices.Contains(Outcomes(), Outcome(name)) {
		var names []string
		for _, outcome := range Outcomes() {
			names = append(names, string(outcome))
		}
		return "", fmt.Errorf("%q is not an outcome: use one of %s", name, strings.Join(names, ", "))
	}
	return Outcome(name), nil
}

// Finished reports whether a retry has nothing left to do.
func (o Outcome) Finished() bool {
	switch o {
	case Clean, Planned, Deleted, Changed, Restored, Kept, Forced, Skipped:
		return true
	default:
		return false
	}
}

// Stop is an error that ends a member with a known outcome.
type Stop struct { //nolint:errname // it is an outcome first, and travels as an error
	Outcome Outcome
	Cause   Cause
	// Message is one sentence, with the next step.
	Message string
}

// Stopf returns a Stop with a formatted message.
func Stopf(outcome Outcome, cause Cause, format string, args ...any) *Stop {
	return &Stop{Outcome: outcome, Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func (s *Stop) Error() string { return s.Message }
