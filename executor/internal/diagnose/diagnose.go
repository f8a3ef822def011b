// Package diagnose says why an object has not gone. It needs no policy, does no I/O and reads no clock. It uses what the
// snapshot can tell it, and does without what cannot be read.
package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// The finalizers of Kubernetes' own that have a cause of their own.
const (
	claimFinalizer = "kubernetes.io/pvc-protection"
	// CRDFinalizer holds a CRD until its objects have gone.
	CRDFinalizer = "customresourcecleanup.apiextensions.k8s.io"
)

// Diagnosis is the reason that an object is still there.
type Diagnosis struct {
	Cause result.Cause
	// Problem says what holds the object, and Advice what to do about it.
	Problem, Advice string
	// Holder is the object that has to be freed: the one that was asked about, or one that it waits for.
	Holder snapshot.Object
	// Awaited are the objects that have to go before the one that was asked about can.
	Awaited []snapshot.Object
	// Finalizers are set where those of Holder are the problem.
	Finalizers []string
	// Webhook is set where a dead admission webhook is.
	Webhook *impact.Webhook
	// Undeleted says that a namespace holds objects which its controller has not deleted.
	Undeleted bool
	// Final says that a write was refused, and that waiting will not change that.
	Final bool
}

func (d *Diagnosis) String() string { return strings.TrimSuffix(d.Problem+"; "+d.Advice, "; ") }

// Case is one terminating object to diagnose.
type Case struct {
	View   *snapshot.View
	Object snapshot.Object
	// Bypassed, if set, reports the webhooks that the caller's writes do not go through.
	Bypassed func(webhook string) bool
}

// causes are tried in order. Each returns nil if it does not apply. They are set in init, since some call Terminating.
var causes []func(Case) *Diagnosis

func init() {
	causes = []func(Case) *Diagnosis{namespaceContents, claimInUse, crdInstances, noFinalizer, deadWebhook, foregroundDependents}
}

// Terminating says why an object that has been deleted has not gone.
func Terminating(c Case) *Diagnosis {
	c.Object, _ = c.View.Whole(c.Object) // without its body, a diagnosis only lacks the operator's words
	for _, cause := range causes {
		if d := cause(c); d != nil {
			return d
		}
	}
	return finalizers(c)
}

func (c Case) about(o snapshot.Object) Case {
	c.Object = o
	return c
}

func (c Case) found(cause result.Cause, advice, format string, args ...any) *Diagnosis {
	return &Diagnosis{Cause: cause, Problem: fmt.Sprintf(format, args...), Advice: advice, Holder: c.Object}
}

func finalizers(c Case) *Diagnosis {
	names := Finalizers(c.Object.Object)
	d := c.found(result.CauseFinalizer, "repair its controller", "finalizer %s remains", names[0])
	if len(names) > 1 {
		d.Problem = "finalizers " + strings.Join(names, ", ") + " remain"
	}
	if said := ConditionMessage(c.Object.Object); said != "" {
		d.Problem += `, and its operator last said "` + said + `"`
	}
	d.Finalizers = names
	return d
}

func noFinalizer(c Case) *Diagnosis {
	if len(Finalizers(c.Object.Object)) > 0 {
		return nil
	}
	return c.found(result.CauseTerminating, "for a Pod, check its node", "it has no finalizer, but has not gone")
}

func deadWebhook(c Case) *Diagnosis {
	hook := c.DeadWebhookFor(admissionv1.Update)
	if hook == nil {
		return nil
	}
	d := c.deadWebhook(hook)
	d.Problem = fmt.Sprintf("finalizer %s cannot be taken off: %s", strings.Join(Finalizers(c.Object.Object), ", "), d.Problem)
	if said := ConditionMessage(c.Object.Object); said != "" {
		d.Problem += fmt.Sprintf(" (its operator last said %q)", said)
	}
	return d
}

func claimInUse(c Case) *Diagnosis {
	claim := c.Object
	if !claim.Resource.Is(impact.Claims) || !slices.Contains(claim.Finalizers, claimFinalizer) {
		return nil
	}
	type key struct {
		source    snapshot.Source
		namespace string
	}
	users := snapshot.Derive(c.View, key{claim.Source, claim.Namespace}, func() map[string][]snapshot.Object {
		users := map[string][]snapshot.Object{}
		for _, pod := range c.View.ListIfAllowed(claim.Source, kube.Query{Resource: impact.Pods, Namespace: claim.Namespace, Body: true}).Items {
			for _, name := range impact.ClaimsOf(pod.Object) {
				users[name] = append(users[name], pod)
			}
		}
		return users
	})[claim.Name]
	if len(users) == 0 {
		return nil
	}
	d := c.found(result.CauseClaimInUse, "remove that Pod first", "the claim is in use by %s", Enumerate(users))
	d.Awaited = users
	return d
}

// crdInstances never leads to the CRD's own finalizer: without it, the objects would stay in storage, out of reach.
func crdInstances(c Case) *Diagnosis {
	if !c.Object.Resource.Is(kube.CRDs) || !slices.Contains(c.Object.Finalizers, CRDFinalizer) {
		return nil
	}
	switch instances := impact.Instances(c.View, c.Object); {
	case instances.Err != nil:
		stop := Explain(instances.Err)
		return c.found(stop.Cause, "", "it waits for its objects to go, and those cannot be read: %s", stop.Message)
	case len(instances.Items) > 0:
		d := c.found(result.CauseCRDInstances, "delete or free those first", "it waits for %s to go", Enumerate(instances.Items))
		d.Holder, d.Awaited = instances.Items[0], instances.Items
		return d
	default:
		return c.found(result.CauseTerminating, "wait longer", "it has no objects left, but the API server has not removed it yet")
	}
}

func foregroundDependents(c Case) *Diagnosis {
	names := c.Object.Finalizers
	if !slices.Contains(names, metav1.FinalizerDeleteDependents) && !slices.Contains(names, metav1.FinalizerOrphanDependents) {
		return nil
	}
	index, _ := c.View.Search(c.Object.Source, impact.ScopeOf(c.Object.Object))
	held := slices.DeleteFunc(index.Dependents(c.Object.UID), func(o snapshot.Object) bool { return !o.Terminating() })
	switch {
	case len(held) > 0 && slices.Contains(names, metav1.FinalizerDeleteDependents):
		d := c.found(result.CauseDependent, "free that", "it is deleted in the foreground, and waits for %s", Enumerate(held))
		d.Holder, d.Awaited = held[0], held
		return d
	case len(names) > 1:
		return nil
	}
	d := Uncollected(c)
	d.Problem = "it waits for the garbage collector" + strings.TrimPrefix(d.Problem, notCollected)
	return d
}

const notCollected = "the garbage collector has not deleted it with its owner"

// Uncollected says why a dependent has not been deleted although its owner has gone.
func Uncollected(c Case) *Diagnosis {
	if c.Object.Resource.Is(impact.Volumes) {
		return c.found(result.CauseDependent, "check the provisioner that deletes it", "it should have gone with its claim")
	}
	// The collector stops while it cannot list a kind, and it lists each by its preferred version.
	index, _ := c.View.Search(c.Object.Source, impact.ScopeOf(c.Object.Object))
	conversions, _ := impact.ConversionWebhooks(c.View, c.Object.Source, index.Catalog())
	for _, crd := range conversions {
		if dead, _ := IsDead(c.View, c.Object.Source, crd.Service); dead {
			d := c.found(result.CauseConversion, "bring that webhook back, or delete the CRD",
				"%s: the collector stalls while the conversion webhook of CRD %s is dead, as Service %s has no ready endpoint", notCollected, crd.Name, crd.Service)
			d.Holder = crd.Object
			return d
		}
	}
	return c.found(result.CauseDependent, "check that kube-controller-manager runs", notCollected)
}

// Refused says why the server refused a write to the object.
func Refused(c Case, refusal error) *Diagnosis {
	admission, byAdmission := kube.AsAdmission(refusal)
	var d *Diagnosis
	switch {
	case kube.IsChanged(refusal):
		return c.found(result.CauseConflict, "stop what keeps updating it, and retry", "it changes faster than it can be judged")
	case !byAdmission:
		stop := Explain(refusal)
		d = c.found(stop.Cause, "", "%s", stop.Message)
	case admission.Denied:
		d = c.found(result.CauseWebhookDenied, "a denial is final, so satisfy or remove it", `admission rule %s denies it: "%s"`, admission.Webhook, Clip(admission.Detail))
	default:
		refusals := map[string]error{admission.Webhook: refusal}
		if dead, _ := DeadWebhooks(c.View, c.Object.Source, refusals, func(hook *impact.Webhook) bool { return hook.Name == admission.Webhook }); len(dead) > 0 {
			return c.deadWebhook(dead[0])
		}
		return c.found(result.CauseWebhookFailing, "repair it",
			"calls to webhook %s fail (%s), but it is not known to be dead, so it is not bypassed", admission.Webhook, Clip(admission.Detail))
	}
	d.Final = true
	return d
}

// Creator names what made an object, for one that comes back after each deletion.
func Creator(o *kube.Object) string {
	manager := "field manager " + cmp.Or(o.Manager, "unknown")
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil && len(o.OwnerReferences) > 0 {
		owner = &o.OwnerReferences[0]
	}
	if owner == nil {
		return manager
	}
	return fmt.Sprintf("its owner %s %s (%s)", owner.Kind, owner.Name, manager)
}
