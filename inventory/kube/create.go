package kube

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Create creates an object as the given field manager, and returns its metadata. It never replaces one that exists.
func (w *Writer) Create(ctx context.Context, resource *Resource, manifest *unstructured.Unstructured, manager string) (*Object, error) {
	body, err := manifest.MarshalJSON()
	if err != nil {
		return nil, err
	}
	created := &Object{Resource: resource}
	return created, w.cluster.do(ctx, &request{
		verb: "create", method: http.MethodPost, resource: resource, namespace: manifest.GetNamespace(),
		params: url.Values{"fieldManager": {manager}}, accept: acceptMeta, contentType: acceptJSON, body: body,
		read: decodeInto(created),
	})
}

// MergePatch is a JSON merge patch.
type MergePatch struct {
	// Manager is the field manager, if it is not this program's usual one.
	Manager  string
	Metadata MetadataPatch
	// Fields are the top-level fields other than the metadata.
	Fields map[string]json.RawMessage
}

// MetadataPatch replaces the lists that it has, and sets labels and annotations. A nil value removes its key.
type MetadataPatch struct {
	Finalizers      []string                    `json:"finalizers,omitzero"`
	Labels          map[string]*string          `json:"labels,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	OwnerReferences []metav1.OwnerReference     `json:"ownerReferences,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

// Merge applies a merge patch, and returns the new metadata. The server takes the UID and the resourceVersion in the patch
// as preconditions.
func (w *Writer) Merge(ctx context.Context, o *Object, patch *MergePatch) (*Object, error) {
	metadata, err := json.Marshal(struct {
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion"`
		MetadataPatch
	}{o.UID, o.ResourceVersion, patch.Metadata})
	if err != nil {
		return nil, err
	}
	body := map[string]json.RawMessage{"metadata": metadata}
	maps.Copy(body, patch.Fields)
	patched := &Object{Resource: o.Resource}
	return patched, write(ctx, w, o, &request{
		verb: "patch", method: http.MethodPatch, contentType: string(types.MergePatchType),
		params: url.Values{"fieldManager": {patch.Manager}}, read: decodeInto(patched),
	}, body)
}
