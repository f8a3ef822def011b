package decide

import (
	"cmp"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// advisor explains what is left, and names the way out.
type advisor struct{ keeper }

// giveUp notes why a target is still there, and why force has not removed it. obstacle is what forbids force, if anything does.
func (ad advisor) giveUp(s *Step, t target, obstacle *reason) {
	var why *reason
	var forceHelps bool
	if obstacle != nil {
		why = &reason{obstacle.outcome, obstacle.cause, "it is not forced: " + obstacle.message}
	} else {
		why, forceHelps = ad.diagnose(s, t)
	}
	ad.found.leave(s, t, why)
	if !t.Terminating() && why.cause != result.CauseWebhookDead {
		return
	}

	finalizers, explanation := s.Forceable(t.Object.Object), "force is off"
	forceable := !ad.Force && (len(finalizers) > 0 || forceHelps)
	switch {
	case forceable:
	case len(finalizers) == 0:
		finalizers, explanation = diagnose.Finalizers(t.Object.Object), "the policy does not allow these finalizers to be forced"
	default:
		explanation = "the rules forbid it: " + why.message
	}
	if len(finalizers) > 0 || forceable {
		decision := ad.decision(s, t, result.ActionWithheld, finalizers, explanation)
		decision.Forceable = forceable
		ad.found.withheld = append(ad.found.withheld, decision)
	}
}

func (ad advisor) caseOf(t target) diagnose.Case {
	return diagnose.Case{View: ad.view, Object: t.Object, Bypassed: func(webhook string) bool { return ad.state.IsBypassed(t.Source.Side, webhook) }}
}

// diagnose says why a target is still there, and whether force would get further than its finalizers show.
func (ad advisor) diagnose(s *Step, t target) (_ *reason, forceHelps bool) {
	var found *diagnose.Diagnosis
	switch a := ad.state.steps[s].attempts[t.UID]; {
	// That a delete was refused is history once the object is terminating.
	case a.lastRefusal() != nil && (!t.Terminating() || s.Verb != step.Delete || a.forces > 0):
		found = diagnose.Refused(ad.caseOf(t), a.refusal)
	case !t.Terminating():
		return stuckf(result.CauseError, "the server accepts its deletion, but it stays; look at the API that serves it"), false
	case t.Resource.Is(kube.Namespaces) && s.Verb == step.Delete:
		if why := ad.giveUpOnContents(s, t); why != nil {
			return why, false
		}
		fallthrough
	default:
		found = diagnose.Terminating(ad.caseOf(t))
	}
	forceHelps = ad.advise(s, found)
	why := stuckf(found.Cause, "%s", found)
	if found.Final {
		why.outcome = result.ObjectBlocked
	}
	return why, forceHelps
}

// giveUpOnContents notes what is stuck in a namespace. If something in it may not be touched, it returns that reason instead.
func (ad advisor) giveUpOnContents(s *Step, namespace target) *reason {
	inside, _, _ := diagnose.Contents(ad.view, namespace.Object)
	contents := goingWith(inside, namespace.UID)
	for _, t := range contents {
		if why := cmp.Or(ad.protection(s, t), ad.found.held[t.UID]); why != nil {
			return stuckf(result.CauseNamespaceContents, "it still holds %s, and is not forced, since %s", t, why.message)
		}
	}
	if !ad.Force || s.Force == nil { // under force, each has been given up on already
		for _, t := range where(contents, func(t target) bool { return t.Terminating() }) {
			ad.giveUp(s, t, nil)
		}
	}
	return nil
}

// advise adds to a diagnosis what the step's force rules can do about it, and reports whether force would help.
func (ad advisor) advise(s *Step, found *diagnose.Diagnosis) (forceHelps bool) {
	switch {
	case found.Webhook != nil:
		mark := step.KeptBy(found.Webhook.Configuration, s.marks, ad.view.Date(s.Source))
		forceHelps = s.MayBypass(ad.view, found.Webhook)
		switch {
		case mark != "":
			found.Advice += ", since a configuration that is marked " + mark + " is not bypassed"
		case forceHelps && !ad.Force:
			found.Advice += ", or retry with --force to bypass it"
		default:
			found.Advice = s.AdviceFor(step.ForDeadWebhook, found.Advice+", or name it under force.webhooks")
		}
	case found.Finalizers == nil:
		return found.Undeleted && s.Force != nil
	default:
		ad.adviseOnFinalizers(s, found)
	}
	return forceHelps
}

func (ad advisor) adviseOnFinalizers(s *Step, found *diagnose.Diagnosis) {
	hint, waitsFor := ad.hintFor(s, found.Holder)
	if hint != nil {
		found.Advice = hint.Advice
	}
	if waitsFor != nil {
		found.Problem = "its controller waits for " + diagnose.Enumerate(waitsFor)
	}
	switch forceable := ad.forceWouldStrip(s, found.Holder); {
	case forceable && hint == nil:
		found.Advice = "repair the operator, or retry with --force"
	case forceable:
		found.Advice += ", or retry with --force"
	case hint != nil:
	case s.Force != nil && step.MatchAny(s.Force.Finalizers, found.Finalizers[0]) && !s.Force.Covers(found.Finalizers[0]):
		found.Advice += ", or give its exact name under force.finalizers, since no pattern covers it"
	default:
		found.Advice += ", or name it under force.finalizers"
	}
}
