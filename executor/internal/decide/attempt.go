package decide

import (
	"time"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	// maxRounds is the first deletion, and two more for what comes back.
	maxRounds = 3
	// minTries is how often an object that keeps changing is tried, however short the wait.
	minTries = 12
	// harmlessConflicts is how many conflicts in a row must have changed nothing that is judged before the UID alone
	// becomes the condition of a write.
	harmlessConflicts = 2
	maxRetryDelay     = time.Minute
)

// attempt is what has been done about one object.
type attempt struct {
	// since is when the first write was answered, and deleted when the server last accepted a delete, or the
	// controller was woken.
	since, deleted time.Time
	// last is when the last write was answered.
	last time.Time
	// tries counts the writes, and forces the force patches among them, since the last bypass.
	tries, forces int
	// passed counts the writes that the server accepted.
	passed int
	// refusal is the error of the last write.
	refusal error
	// judged is as in Write, at the last conflict. harmless counts the conflicts since it last differed.
	judged   string
	harmless int
	// tracked says that what goes with the object is known, edited that a patch may have changed it, and gone that it
	// has been seen to go.
	tracked, edited, gone bool
	// unseen says that an earlier run left the object, and this one has not seen it. withheld is that run's decision.
	unseen   bool
	withheld *result.Decision
	// wasStuck says that an earlier run gave up on the object, and this one has not tried to wake its controller.
	wasStuck bool
}

func (a *attempt) note(r Result) {
	if a.tries++; a.since.IsZero() {
		a.since = r.At
	}
	a.refusal, a.gone, a.last = r.Err, r.Gone, r.At
	switch {
	case r.Err == nil:
		a.passed++
	case kube.IsChanged(r.Err) && r.judged != "" && r.judged == a.judged:
		a.harmless++
	default:
		a.judged, a.harmless = r.judged, 0
	}
}

// worthTrying reports whether a step's own write should be sent, or sent again. A nil attempt has had none.
func (a *attempt) worthTrying(s *Step, now time.Time) bool {
	switch {
	case a == nil || a.tries == 0:
		return true
	case a.refusal == nil:
		return a.passed < maxRounds
	case a.retriesAtOnce():
		return true
	default:
		// A webhook that refuses the contents of a namespace has had the namespace's wait to come back.
		mayPass := kube.IsChanged(a.refusal) || failedWebhook(a.refusal) != "" && !s.IsFollower()
		return mayPass && now.Sub(a.since) < s.wait
	}
}

// denialMayLapse reports whether a denied write is worth sending again, because its cause may have been an object that the
// run has removed since, or so shortly before that the webhook had not noticed.
func (s *State) denialMayLapse(at *Step, a *attempt) bool {
	admission, byAdmission := kube.AsAdmission(a.lastRefusal())
	return at.RetryDenied && byAdmission && admission.Denied && a.last.Before(s.denialsFinalAt())
}

func (s *State) denialsFinalAt() time.Time {
	return latest(s.lastEnded, s.lastCollected).Add(controllerGrace)
}

func (a *attempt) retriesAtOnce() bool { return kube.IsChanged(a.refusal) && a.tries < minTries }

// worthForcing reports whether a force patch should be sent, or sent again.
func (a *attempt) worthForcing() bool {
	return a == nil || a.forces == 0 || (a.refusal == nil || kube.IsChanged(a.refusal)) && a.forces < minTries
}

// lastRefusal returns the error of the last write, if there was one.
func (a *attempt) lastRefusal() error {
	if a == nil {
		return nil
	}
	return a.refusal
}

// failedWebhook returns the name of the webhook whose call failed, if that is why a write was refused.
func failedWebhook(refusal error) string {
	if admission, ok := kube.AsAdmission(refusal); ok && !admission.Denied {
		return admission.Webhook
	}
	return ""
}
