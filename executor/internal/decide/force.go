package decide

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/diagnose"
	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// maxBypasses is how often one webhook is bypassed where something keeps taking the bypass out.
const maxBypasses = 3

// escalate deals with targets that waiting will not help. It returns the next measure that force allows. If there is none,
// it notes why each target is left.
func (rm remover) escalate(s *Step, targets []target) []Action {
	for i := range targets {
		if targets[i].Resource.Is(kube.Namespaces) { // some of their finalizers are in their spec
			var err error
			targets[i].Object, err = rm.view.Whole(targets[i].Object)
			rm.found.fail(err)
		}
	}
	c := &cascade{}
	if rm.Force && len(targets) > 0 {
		if actions := rm.bypass(s, targets); actions != nil {
			return actions
		}
		// Force completes a deletion, and so its cascade.
		terminating := where(targets, func(t target) bool { return t.Terminating() && (s.Force != nil || s.Verb == step.Release) })
		c = rm.checkCascades(s, terminating, true)
		if cleared := where(terminating, func(t target) bool { return c.obstacles[t.UID] == nil }); len(cleared) > 0 {
			if actions := rm.force(s, cleared); actions != nil {
				return append([]Action{rm.tracker.track(s, cleared, c.impacts)}, actions...)
			}
		}
	}
	if rm.Force && rm.interrupted() {
		return nil // force may yet have something to do, so a diagnosis would read in vain
	}
	for _, t := range targets {
		rm.advisor.giveUp(s, t, c.obstacles[t.UID])
	}
	return nil
}

// force returns the next of the measures for terminating targets: force.first, the contents of namespaces, and last their
// own finalizers.
func (rm remover) force(s *Step, targets []target) []Action {
	for _, first := range s.first {
		earlier := len(rm.found.objects)
		if actions := rm.advance(first); actions != nil || rm.interrupted() || stopFor(rm.found.objects[earlier:]) != nil {
			return actions
		}
	}
	ready, actions := rm.emptyNamespaces(s, targets)
	if actions != nil {
		return actions
	}
	patch := Patch{Step: s}
	for _, t := range ready {
		finalizers := s.Forceable(t.Object.Object)
		if len(finalizers) == 0 || !rm.state.steps[s].attempts[t.UID].worthForcing() {
			continue
		}
		why := fmt.Sprintf("it was still there after the wait of %s, and the policy names the finalizer%s", step.Duration{Duration: s.wait}, rm.unchecked(s, t))
		patch.Edits = append(patch.Edits, Edit{
			Write: rm.tracker.write(s, t), Decision: rm.decision(s, t, result.ActionForced, finalizers, why), Record: new(t.record(s, result.ObjectForced)),
		})
	}
	if len(patch.Edits) == 0 {
		return nil
	}
	rm.recheck()
	return []Action{patch}
}

// emptyNamespaces frees the contents of those targets that are namespaces, and leaves the namespace controller time to
// finish. Once neither is needed, it returns the targets whose own finalizers may be forced.
func (rm remover) emptyNamespaces(s *Step, targets []target) (ready []target, _ []Action) {
	var contents []target
	wait := Wait{Step: s, Enough: func(*kube.Object) bool { return true }}
	for _, t := range targets {
		if !t.Resource.Is(kube.Namespaces) || s.Verb != step.Delete {
			ready = append(ready, t)
			continue
		}
		inside, listErrors, err := diagnose.Contents(rm.view, t.Object)
		rm.found.fail(err)
		switch deadline := rm.deadlines.emptyNamespaceDeadline(s, t.Object); {
		case len(inside) > 0:
			contents = append(contents, goingWith(inside, t.UID)...)
		case len(listErrors) == 0 && slices.Contains(diagnose.SpecFinalizers(t.Object.Object), step.NamespaceFinalizer) && deadline.After(rm.now):
			wait.Objects, wait.Until = append(wait.Objects, t.Object), latest(wait.Until, deadline)
		case !slices.ContainsFunc(listErrors, diagnose.HidesContents): // finalizing could strand what others can see
			ready = append(ready, t)
		}
	}
	if len(contents) > 0 {
		if actions := rm.delete(s.follower, contents); actions != nil {
			return nil, actions
		}
	}
	if len(wait.Objects) > 0 {
		return nil, []Action{wait}
	}
	return ready, nil
}

// unchecked says which groups could not be looked at before a namespace is forced.
func (rm remover) unchecked(s *Step, t target) string {
	if !t.Resource.Is(kube.Namespaces) || s.Verb != step.Delete {
		return ""
	}
	_, listErrors, _ := diagnose.Contents(rm.view, t.Object)
	if len(listErrors) == 0 {
		return "; the namespace was seen to be empty"
	}
	groups := make([]string, len(listErrors))
	for i, failed := range listErrors {
		groups[i] = strings.TrimPrefix(failed.Resource.String(), ".")
	}
	return "; the namespace was seen to be empty, but these could not be checked: " + strings.Join(groups, ", ")
}

// bypass takes this identity past each dead webhook that the step names, and that a write to a target has failed on.
func (rm remover) bypass(s *Step, targets []target) (actions []Action) {
	failed := map[string]error{}
	for _, t := range targets {
		if refusal := rm.state.steps[s].attempts[t.UID].lastRefusal(); failedWebhook(refusal) != "" {
			failed[failedWebhook(refusal)] = refusal
		}
	}
	if len(failed) == 0 || s.Force == nil || len(s.Force.Webhooks) == 0 {
		return nil
	}
	dead, err := diagnose.DeadWebhooks(rm.view, s.Source, failed, func(hook *impact.Webhook) bool {
		return failed[hook.Name] != nil && s.MayBypass(rm.view, hook) && rm.state.bypasses[webhookKey{s.Side(), hook.Name}] < maxBypasses
	})
	rm.found.fail(err)
	for _, hook := range dead {
		rm.recheck()
		user, err := rm.view.User(s.Source)
		if rm.found.fail(err); err != nil {
			return nil
		}
		// Members that share the hub's webhooks each have a condition of their own to take out again.
		member := sha256.Sum256([]byte(rm.member))
		condition := admissionv1.MatchCondition{
			Name:       fmt.Sprintf("fleetsweep.io/bypass-%s-%x", rm.run, member[:4]),
			Expression: "request.userInfo.username != " + strconv.Quote(user.Username),
		}
		actions = append(actions, Bypass{Step: s, Condition: condition, Decision: result.Decision{
			Ref: hook.Configuration.Ref(), Action: result.ActionBypassed, Step: s.Name, Run: rm.run, Time: rm.now.UTC(),
			Reason: fmt.Sprintf("webhook %s was still dead after the wait, and the policy names it; it was bypassed for %s alone", hook.Name, user.Username),
			Bypass: &result.Bypass{Webhook: hook.Name, Condition: condition.Name},
		}})
	}
	return actions
}

// finishFirst sees off what force.first has started on, where the step's own targets have gone meanwhile. Without force
// it writes nothing, and only notes what is still there.
func (rm remover) finishFirst(s *Step) []Action {
	for _, first := range s.first {
		attempts := rm.state.steps[first].attempts
		switch {
		case len(attempts) == 0:
		case len(rm.state.steps[s].attempts) > 0:
			rm.selectTargets(first)
		case rm.Force:
			if actions := rm.advance(first); actions != nil {
				return actions
			}
		default:
			rm.escalate(first, where(rm.selectTargets(first), func(t target) bool { return t.Terminating() && attempts[t.UID] != nil }))
		}
	}
	return nil
}
