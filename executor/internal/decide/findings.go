package decide

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// skipped is the outcome of an object that is left, and not reported.
const skipped result.ObjectOutcome = ""

// reason says why an object is left as it is.
type reason struct {
	outcome result.ObjectOutcome
	cause   result.Cause
	message string
}

func keptf(cause result.Cause, format string, args ...any) *reason {
	return &reason{result.ObjectKept, cause, fmt.Sprintf(format, args...)}
}

func blockedf(cause result.Cause, format string, args ...any) *reason {
	return &reason{result.ObjectBlocked, cause, fmt.Sprintf(format, args...)}
}

func stuckf(cause result.Cause, format string, args ...any) *reason {
	return &reason{result.ObjectStuck, cause, fmt.Sprintf(format, args...)}
}

// findings are what one decision has found besides its actions.
type findings struct {
	// objects are left as they are. Only those of the last decision are reported.
	objects  []result.Object
	withheld []result.Decision
	notes    []string
	// held has the targets that are kept, or that a guard holds. Nothing may take them along either.
	held    map[types.UID]*reason
	keptAny bool
	// likely are the targets that a survey has found before it is complete.
	likely []snapshot.Object
	// observations bring the state up to date with the snapshot. The decision is made again after them.
	observations []Action
	// err is the first error that ends the member.
	err error
}

func newFindings() *findings { return &findings{held: map[types.UID]*reason{}} }

func (f *findings) leave(s *Step, t target, why *reason) {
	if why.outcome == skipped {
		return
	}
	f.keptAny = f.keptAny || why.outcome == result.ObjectKept
	if why.outcome == result.ObjectKept || why.cause == result.CauseGuard || why.cause == result.CauseGuardError {
		f.held[t.UID] = why
	}
	record := t.record(s, why.outcome)
	record.Cause, record.Message = why.cause, why.message
	record.Terminating = why.outcome == result.ObjectBlocked && s.Verb == step.Delete && t.with == "" && t.Terminating()
	f.objects = append(f.objects, record)
}

func (f *findings) note(text string) {
	if !slices.Contains(f.notes, text) {
		f.notes = append(f.notes, text)
	}
}

func (f *findings) observe(o Observation) { f.observations = append(f.observations, o) }

func (f *findings) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// stopFor returns the stop that some findings amount to, if any: it names the first object that is stuck
// or, if none is, blocked.
func stopFor(findings []result.Object) *result.Stop {
	for _, outcome := range []result.Outcome{result.Stuck, result.Blocked} {
		var first *result.Object
		var count int
		for i := range findings {
			o := &findings[i]
			if string(o.Outcome) != string(outcome) && (outcome != result.Blocked || o.Outcome != result.ObjectUnplanned) {
				continue
			}
			if count++; first == nil || first.With != "" && o.With == "" {
				first = o
			}
		}
		switch {
		case count == 1:
			return result.Stopf(outcome, first.Cause, "%s: %s", first.Ref, first.Message)
		case count > 1:
			return result.Stopf(outcome, first.Cause, "%s (and %d more): %s", first.Ref, count-1, first.Message)
		}
	}
	return nil
}
