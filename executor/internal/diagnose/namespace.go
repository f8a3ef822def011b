package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// Contents returns what is in a namespace, and the kinds that could not be listed there.
func Contents(view *snapshot.View, namespace snapshot.Object) ([]snapshot.Object, []kube.ListError, error) {
	index, err := view.Search(namespace.Source, snapshot.ScopeOf(namespace.Name))
	return index.Contents(namespace.Name), index.ListErrors(namespace.Name), err
}

// HidesContents reports whether a kind could not be listed for a reason of this caller's own, and not because its API
// is out of order. Others may then see objects of that kind.
func HidesContents(failed kube.ListError) bool {
	cause := Explain(failed.Err).Cause
	return cause != result.CauseAPIService && cause != result.CauseConversion
}

// Finalizers returns an object's finalizers, with those in the spec of a namespace that was read whole.
func Finalizers(o *kube.Object) []string { return slices.Concat(o.Finalizers, SpecFinalizers(o)) }

// SpecFinalizers returns the finalizers in the spec of a namespace that was read whole.
func SpecFinalizers(o *kube.Object) []string {
	if !o.Resource.Is(kube.Namespaces) || !o.HasBody() {
		return nil
	}
	namespace, _ := kube.Decode[corev1.Namespace](o) // what cannot be read is not forced
	names := make([]string, len(namespace.Spec.Finalizers))
	for i, name := range namespace.Spec.Finalizers {
		names[i] = string(name)
	}
	return names
}

func namespaceContents(c Case) *Diagnosis {
	if !c.Object.Resource.Is(kube.Namespaces) {
		return nil
	}
	contents, listErrors, err := Contents(c.View, c.Object)
	if err != nil {
		return nil
	}
	held := slices.DeleteFunc(slices.Clone(contents), func(o snapshot.Object) bool { return !o.Terminating() })
	switch {
	case len(held) > 0:
		d := c.heldContents(held)
		d.Awaited = held
		return d
	case len(listErrors) > 0 && !HidesContents(listErrors[0]):
		stop := Explain(listErrors[0].Err)
		return c.found(stop.Cause, "", "the namespace controller cannot finish: %s", stop.Message)
	case len(contents) > 0:
		return c.undeletedContents(contents)
	case len(listErrors) > 0:
		stop := Explain(listErrors[0].Err)
		return c.found(stop.Cause, "", "its contents cannot be seen: %s", stop.Message)
	case len(c.Object.Finalizers) == 0 && len(SpecFinalizers(c.Object.Object)) <= 1:
		return c.found(result.CauseTerminating, "wait longer, or check that it runs", "it is empty, but the namespace controller has not finished")
	default:
		return nil
	}
}

// heldContents names a claim that is in use before anything else, since the Pod's node is then the real holder.
func (c Case) heldContents(held []snapshot.Object) *Diagnosis {
	for _, o := range held {
		if d := claimInUse(c.about(o)); d != nil {
			d.Problem = fmt.Sprintf("it still holds %s: %s", o, d.Problem)
			return d
		}
	}
	d := Terminating(c.about(held[0]))
	d.Cause, d.Problem = result.CauseNamespaceContents, fmt.Sprintf("it still holds %s: %s", Enumerate(held), d.Problem)
	return d
}

func (c Case) undeletedContents(contents []snapshot.Object) *Diagnosis {
	for _, o := range contents {
		if hook := c.about(o).DeadWebhookFor(admissionv1.Delete); hook != nil {
			d := c.about(o).deadWebhook(hook)
			d.Problem = fmt.Sprintf("it still holds %s, which cannot be deleted: %s", o, d.Problem)
			return d
		}
	}
	d := c.found(result.CauseNamespaceContents, "wait longer, or repair what refuses it", "it still holds %s, which the namespace controller has not deleted (%s)",
		Enumerate(contents), cmp.Or(ConditionMessage(c.Object.Object), "it has said nothing yet"))
	d.Undeleted = true
	return d
}
