package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const claimProtection = "kubernetes.io/pvc-protection"

var pods = kube.Resource{Version: "v1", Name: "pods", Kind: "Pod"}

// diagnose says why an object is still there. It reads what it can, and makes do without what it cannot.
func (p *pass) diagnose(ctx context.Context, t *task, it *item) finding {
	// That a delete was refused is history once the object is terminating.
	if refusal := t.refusal(it.UID); refusal != nil && (!it.Terminating() || t.verb != step.Delete || t.attempts[it.UID].forces > 0) {
		return p.diagnoseRefusal(t, refusal)
	}
	if !it.Terminating() {
		return stuckf(result.CauseError, "the server accepts its deletion, but it stays; look at the API that serves it")
	}
	if it.Resource.Is(kube.Namespaces) && t.verb == step.Delete {
		if f, found := p.diagnoseNamespace(ctx, t, it); found {
			return f
		}
	}
	if f, found := p.diagnoseClaim(t, it); found {
		return f
	}
	finalizers := slices.Concat(it.Finalizers, specFinalizers(it.Object))
	if len(finalizers) == 0 {
		return stuckf(result.CauseTerminating, "it has no finalizer, but has not gone; for a Pod, check its node")
	}
	if hook, found := p.deadGate(t.cluster, admissionv1.Update, it.Object); found {
		f := p.deadWebhook(t, hook)
		f.message = fmt.Sprintf("finalizer %s cannot be taken off: %s", strings.Join(finalizers, ", "), f.message)
		if said := lastWords(it.Object); said != "" {
			f.message += fmt.Sprintf(" (its operator last said %q)", said)
		}
		return f
	}
	if slices.Contains(finalizers, metav1.FinalizerDeleteDependents) {
		// One census serves all targets, whatever their namespaces.
		if f, err := p.census(t.cluster, scope{reach: max(scopeFor(it).reach, everyNamespace)})(); err == nil && len(f.Dependents[it.UID]) > 0 {
			return stuckf(result.CauseDependent, "it is deleted in the foreground, and waits for %s; free that", enumerate(f.items(f.Dependents[it.UID], it.UID)))
		}
	}

	return p.diagnoseFinalizers(t, it, finalizers)
}

func (p *pass) diagnoseFinalizers(t *task, it *item, finalizers []string) finding {
	message := "finalizer " + finalizers[0] + " remains"
	if len(finalizers) > 1 {
		message = "finalizers " + strings.Join(finalizers, ", ") + " remain"
	}
	if said := lastWords(it.Object); said != "" {
		message += `, and its operator last said "` + said + `"`
	}
	switch {
	case len(t.forceable(it.Object)) > 0 && !p.Force:
		return stuckf(result.CauseFinalizer, "%s; repair the operator, or retry with --force", message)
	case t.Force != nil && step.MatchAny(t.Force.Finalizers, finalizers[0]) && !t.Force.Covers(finalizers[0]):
		return stuckf(result.CauseFinalizer, "%s; repair its controller, or give its exact name under force.finalizers, since no pattern covers it", message)
	default:
		return stuckf(result.CauseFinalizer, "%s; repair its controller, or name it under force.finalizers", message)
	}
}

func (p *pass) diagnoseRefusal(t *task, refusal error) finding {
	admission, refused := kube.AsAdmission(refusal)
	switch {
	case isChurn(refusal):
		return stuckf(result.CauseConflict, "it changes faster than it can be judged; stop what keeps updating it, and retry")
	case !refused:
		stop := Explain(refusal)
		return blockedf(stop.Cause, "%s", stop.Message)
	case admission.Denied:
		return blockedf(result.CauseWebhookDenied, `admission rule %s denies it: "%s"; a denial is final, so satisfy or remove it`, admission.Webhook, clip(admission.Detail))
	}
	if dead, _ := p.deadWebhooks(t.cluster, func(hook *webhook) bool { return hook.Name == admission.Webhook }); len(dead) > 0 {
		return p.deadWebhook(t, dead[0])
	}
	return stuckf(result.CauseWebhookFailing, "calls to webhook %s fail (%s), but it is not known to be dead, so it is not bypassed; repair it",
		admission.Webhook, clip(admission.Detail))
}

func (p *pass) deadWebhook(t *task, hook *webhook) finding {
	advice := "bring it back, or name it under force.webhooks"
	if mark := step.KeptBy(hook.configuration, t.marks, time.Now()); mark != "" {
		advice = "bring it back, since a configuration that is marked " + mark + " is not bypassed"
	} else if t.mayBypass(hook) && !p.Force {
		advice = "bring it back, or retry with --force to bypass it"
	}
	service := hook.ClientConfig.Service
	f := stuckf(result.CauseWebhookDead, "webhook %s of %s is dead, as Service %s/%s has no ready endpoint; %s",
		hook.Name, hook.configuration.Name, service.Namespace, service.Name, advice)
	f.forceable = t.mayBypass(hook)
	return f
}

func (p *pass) diagnoseNamespace(ctx context.Context, t *task, namespace *item) (_ finding, found bool) {
	family, err := p.census(t.cluster, scope{reach: everyNamespace})()
	if err != nil {
		return finding{}, false
	}
	contents := family.items(family.Contents[namespace.Name], namespace.UID)
	if it, why, protected, _ := p.firstProtected(ctx, t, contents); protected {
		return stuckf(result.CauseNamespaceContents, "it still holds %s, and is not forced, since %s", describe(it.Object), why.message), true
	}
	holding := slices.DeleteFunc(slices.Clone(contents), func(it *item) bool { return !it.Terminating() })
	// Under force, the contents have been given up on one by one already.
	if !p.Force || t.Force == nil {
		_ = p.readBodies(t, holding) // without them, a diagnosis only lacks the operator's words
		for _, it := range holding {
			p.giveUp(ctx, t, it)
		}
	}
	for _, it := range holding {
		if f, found := p.diagnoseClaim(t, it); found {
			return stuckf(f.cause, "it still holds %s: %s", describe(it.Object), f.message), true
		}
	}
	switch {
	case len(holding) > 0:
		return stuckf(result.CauseNamespaceContents, "it still holds %s: %s", enumerate(holding), p.diagnose(ctx, t, holding[0]).message), true
	case len(family.Gaps) > 0 && !hidesContents(family.Gaps[0]):
		stop := Explain(family.Gaps[0].Err)
		return stuckf(stop.Cause, "the namespace controller cannot finish: %s", stop.Message), true
	case len(contents) > 0:
		for _, it := range contents {
			if hook, found := p.deadGate(t.cluster, admissionv1.Delete, it.Object); found {
				f := p.deadWebhook(t, hook)
				f.message = fmt.Sprintf("it still holds %s, which cannot be deleted: %s", describe(it.Object), f.message)
				return f, true
			}
		}
		f := stuckf(result.CauseNamespaceContents, "it still holds %s, which the namespace controller has not deleted (%s); wait longer, or repair what refuses it",
			enumerate(contents), cmp.Or(lastWords(namespace.Object), "it has said nothing yet"))
		f.forceable = t.Force != nil
		return f, true
	case len(family.Gaps) > 0:
		stop := Explain(family.Gaps[0].Err)
		return stuckf(stop.Cause, "its contents cannot be seen: %s", stop.Message), true
	case len(namespace.Finalizers) == 0 && slices.Equal(specFinalizers(namespace.Object), []string{step.NamespaceFinalizer}):
		return stuckf(result.CauseTerminating, "it is empty, but the namespace controller has not finished; wait longer, or check that it runs"), true
	default:
		return finding{}, false
	}
}

func (p *pass) diagnoseClaim(t *task, claim *item) (_ finding, found bool) {
	if !claim.Resource.Is(claims) || !slices.Contains(claim.Finalizers, claimProtection) {
		return finding{}, false
	}
	list, err := p.list(t.cluster, kube.Query{Resource: pods, Namespace: claim.Namespace, Body: true})()
	if err != nil {
		return finding{}, false
	}
	if p.claimUsers[list] == nil {
		p.claimUsers[list] = podsByClaim(list.Items)
	}
	users := p.claimUsers[list][claim.Name]
	return stuckf(result.CauseClaimInUse, "the claim is in use by %s; remove that Pod first", enumerate(users)), len(users) > 0
}

func podsByClaim(all []*kube.Object) map[string][]*item {
	users := map[string][]*item{}
	for _, o := range all {
		pod, _ := kube.Decode[corev1.Pod](o)
		for _, volume := range pod.Spec.Volumes {
			claim := o.Name + "-" + volume.Name
			if volume.PersistentVolumeClaim != nil {
				claim = volume.PersistentVolumeClaim.ClaimName
			} else if volume.Ephemeral == nil {
				continue
			}
			users[claim] = append(users[claim], &item{Object: o})
		}
	}
	return users
}

// recreated is the finding for a target that came back once too often.
func recreated(t *task, it *item) finding {
	culprit := "field manager " + cmp.Or(it.Manager, "unknown")
	if owner := metav1.GetControllerOfNoCopy(it); owner != nil {
		culprit = fmt.Sprintf("its owner %s %s (%s)", owner.Kind, owner.Name, culprit)
	} else if len(it.OwnerReferences) > 0 {
		culprit = fmt.Sprintf("its owner %s %s (%s)", it.OwnerReferences[0].Kind, it.OwnerReferences[0].Name, culprit)
	}
	if t.verb != step.Delete {
		return stuckf(result.CauseRecreated, "the change was undone %d times; stop the controller that manages the object first", maxRounds)
	}
	return stuckf(result.CauseRecreated, "it was deleted %d times, and %s made it again; stop that first", maxRounds, culprit)
}
