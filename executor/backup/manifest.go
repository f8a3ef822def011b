package backup

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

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

// joinOwners adds the item's owners to refs, with the UIDs that they have now. It names one that is still to come.
func (t *Task) joinOwners(refs []metav1.OwnerReference) (_ []metav1.OwnerReference, missing string) {
	refs = slices.Clone(refs)
	for _, ref := range t.owners {
		owner, unknown := t.plan.Live.owner(t.Namespace, &ref)
		task := t.plan.ownerTask(t, &ref)
		switch {
		case task != nil && (task.Action == Wait || task.Action == Create && owner == nil):
			missing = ref.Kind + " " + ref.Name
			continue
		case owner != nil && !t.plan.going[owner]:
			ref.UID = owner.UID
		case unknown == nil || task != nil && task.deleted:
			continue
		}
		if !slices.ContainsFunc(refs, func(other metav1.OwnerReference) bool { return other.UID == ref.UID }) {
			refs = append(refs, ref)
		}
	}
	return refs, missing
}

func (t *Task) needsPatch(live *kube.Object) bool {
	if live.UID == t.UID {
		return t.revertPatch(live) != nil
	}
	return live.Manager == Creator || t.fillsIn(live)
}

// fillsIn reports whether the object is a default ServiceAccount, which its controller makes faster than any restore.
func (t *Task) fillsIn(live *kube.Object) bool {
	return isDefaultAccount(t.Resource, t.Name) && isBlank(live)
}

// MissingOwnerError says that an object cannot be completed yet.
type MissingOwnerError struct{ Owner string }

func (e *MissingOwnerError) Error() string {
	return fmt.Sprintf("it was created, but its owner, %s, was not; restore again to join them", e.Owner)
}

// Patch returns what is left to do to the object that exists now, or nil if there is nothing. created says that this
// restore has created it.
func (t *Task) Patch(saved, live *kube.Object, created bool) (*kube.MergePatch, error) {
	switch {
	case live.UID == t.UID:
		if patch := t.revertPatch(live); patch != nil {
			return &kube.MergePatch{Metadata: *patch}, nil
		}
		return nil, nil //nolint:nilnil // there is nothing to do
	case created || live.Manager == Creator:
		return t.completion(saved, live)
	case t.fillsIn(live):
		return t.filling(saved)
	default:
		return nil, nil //nolint:nilnil // it is someone else's
	}
}

// completion joins an object to the owners that were created after it, and gives its fields back to their managers.
// Without that, the next server-side apply by Helm or Flux would meet conflicts.
func (t *Task) completion(saved, live *kube.Object) (*kube.MergePatch, error) {
	owners, missing := t.joinOwners(live.OwnerReferences)
	if missing != "" {
		return nil, &MissingOwnerError{Owner: missing}
	}
	whole, err := kube.Decode[metav1.PartialObjectMetadata](saved)
	if err != nil {
		return nil, err
	}
	var renamed []string
	for _, ref := range t.owners {
		if owner, _ := t.plan.Live.owner(t.Namespace, &ref); owner != nil {
			renamed = append(renamed, string(ref.UID), string(owner.UID))
		}
	}
	managers := slices.DeleteFunc(whole.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status" || entry.Manager == Creator || entry.FieldsV1 == nil
	})
	for _, entry := range managers {
		entry.FieldsV1.SetRawString(strings.NewReplacer(renamed...).Replace(entry.FieldsV1.GetRawString()))
	}
	if len(managers) == 0 {
		managers = []metav1.ManagedFieldsEntry{{}} // this is how the list is emptied
	}
	return &kube.MergePatch{Metadata: kube.MetadataPatch{OwnerReferences: owners, ManagedFields: managers}}, nil
}

// filling gives a blank ServiceAccount what the saved one had.
func (t *Task) filling(saved *kube.Object) (*kube.MergePatch, error) {
	manifest, err := t.Manifest(saved)
	if err != nil {
		return nil, err
	}
	data, err := manifest.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var patch kube.MergePatch
	if err := json.Unmarshal(data, &patch.Fields); err != nil {
		return nil, err
	}
	err = json.Unmarshal(patch.Fields["metadata"], &patch.Metadata)
	delete(patch.Fields, "metadata")
	return &patch, err
}

// Rebinding returns the patch that lets a released volume bind to a new claim of its old claim's name.
func Rebinding() *kube.MergePatch {
	return &kube.MergePatch{Fields: map[string]json.RawMessage{"spec": []byte(`{"claimRef":{"uid":null,"resourceVersion":null}}`)}}
}
