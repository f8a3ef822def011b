package backup

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Creator is the field manager that creates objects. The patch that completes an object gives its fields back to their
// old managers, so an object that still has this one was left incomplete.
const Creator = "fleetsweep-restore"

// Manifest returns the object to create: the saved one as it was before the run, without what the server assigns. It
// refers to those of its owners that exist by now.
func (t *Task) Manifest(saved *kube.Object) (*unstructured.Unstructured, error) {
	content, err := saved.Content()
	if err != nil {
		return nil, err
	}
	meta := t.reverted(&saved.ObjectMeta)
	if until := t.plan.options.KeepUntil; !until.IsZero() && step.KeptBy(meta, nil, until) == "" {
		metav1.SetMetaDataLabel(meta, step.KeepKey, until.UTC().Format(step.LabelTime))
	}
	if saved.Terminating() {
		meta.Finalizers = slices.DeleteFunc(meta.Finalizers, isAddedByDelete)
	}
	for name, value := range t.revertedSpec(saved) {
		if value == nil {
			unstructured.RemoveNestedField(content, "spec", name)
		} else if err := unstructured.SetNestedField(content, *value, "spec", name); err != nil {
			return nil, err
		}
	}
	owners, _ := t.joinOwners(nil)

	o := &unstructured.Unstructured{Object: content}
	delete(content, "metadata")
	o.SetName(meta.Name)
	o.SetGenerateName(meta.GenerateName)
	o.SetNamespace(meta.Namespace)
	o.SetLabels(meta.Labels)
	o.SetAnnotations(meta.Annotations)
	o.SetFinalizers(meta.Finalizers)
	o.SetOwnerReferences(owners)
	return o, t.clean(o, saved)
}
