package backup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

func (t *Task) needsPatch(live *kube.Object) bool {
	if live.UID == t.UID {
		owners, expected := t.rejoinOwners(live)
		return t.revertPatch(live) != nil || owners != nil || expected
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
// restore has created it. A patch of Creator's is followed by another.
func (t *Task) Patch(saved, live *kube.Object, created bool) (*kube.MergePatch, error) {
	switch {
	case live.UID == t.UID:
		patch := t.revertPatch(live)
		if owners, _ := t.rejoinOwners(live); patch != nil || owners != nil {
			patch = cmp.Or(patch, &kube.MergePatch{})
			patch.Metadata.OwnerReferences = owners
			return patch, nil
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

// completion first joins an object to the owners that were created after it, with a patch of Creator's. Its last patch
// gives the fields back to their managers. Without that, the next server-side apply by Helm or Flux would meet conflicts.
func (t *Task) completion(saved, live *kube.Object) (*kube.MergePatch, error) {
	owners, missing := t.joinOwners(live.OwnerReferences)
	if missing != "" {
		return nil, &MissingOwnerError{Owner: missing}
	}
	if len(owners) > len(live.OwnerReferences) {
		return &kube.MergePatch{Manager: Creator, Metadata: kube.MetadataPatch{OwnerReferences: owners}}, nil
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
	return &kube.MergePatch{Metadata: kube.MetadataPatch{ManagedFields: managers}}, nil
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
