package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Writer changes one cluster. Every write is conditional on the UID of the object that it is given, and on its
// resourceVersion if it has one. A write that finds either changed fails with an error for which IsChanged holds.
type Writer struct{ cluster *Cluster }

// Delete deletes an object, and reports whether it went at once. Finalizers may keep it for a while.
func (w *Writer) Delete(ctx context.Context, o *Object) (gone bool, _ error) {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &o.UID}}
	if o.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &o.ResourceVersion
	}
	// These finalizers are the owner's own choice of propagation, which sending one would overrule.
	if !slices.Contains(o.Finalizers, metav1.FinalizerOrphanDependents) && !slices.Contains(o.Finalizers, metav1.FinalizerDeleteDependents) {
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	}
	var answer Object // or a Status, which has no deletionTimestamp either
	err := write(ctx, w, o, &request{verb: "delete", method: http.MethodDelete, contentType: acceptJSON, read: decodeInto(&answer)}, options)
	return err == nil && !answer.Terminating(), err
}

// metadataPatch is a merge patch. The server takes its UID and resourceVersion as preconditions.
type metadataPatch struct {
	UID             types.UID         `json:"uid"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Finalizers      []string          `json:"finalizers,omitzero"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
}

type mergePatch struct {
	Metadata metadataPatch   `json:"metadata"`
	Spec     map[string]bool `json:"spec,omitempty"`
}

func (w *Writer) patchMetadata(ctx context.Context, o *Object, patch metadataPatch, enable ...string) error {
	patch.UID, patch.ResourceVersion = o.UID, o.ResourceVersion
	req := &request{verb: "patch", method: http.MethodPatch, contentType: string(types.MergePatchType)}
	spec := map[string]bool{}
	for _, name := range enable {
		spec[name] = true
	}
	return write(ctx, w, o, req, mergePatch{patch, spec})
}

// RemoveFinalizers takes the named finalizers off an object, and leaves the others.
func (w *Writer) RemoveFinalizers(ctx context.Context, o *Object, names []string) error {
	rest := slices.DeleteFunc(append([]string{}, o.Finalizers...), func(f string) bool { return slices.Contains(names, f) })
	if o.ResourceVersion != "" {
		return w.patchMetadata(ctx, o, metadataPatch{Finalizers: rest})
	}
	// The list is replaced as a whole, so it must still be the one that was read.
	const path = "/metadata/finalizers"
	before, _ := json.Marshal(o.Finalizers) // strings cannot fail
	after, _ := json.Marshal(rest)
	err := w.Edit(ctx, o, Operation{Op: "test", Path: path, Value: before}, Operation{Op: "replace", Path: path, Value: after})
	if apierrors.IsInvalid(err) && !isAdmission(err) {
		return errors.Join(errChanged, err)
	}
	return err
}

// Mark sets labels and annotations, and the fields of the spec that enable names to true.
func (w *Writer) Mark(ctx context.Context, o *Object, labels, annotations map[string]string, enable []string) error {
	return w.patchMetadata(ctx, o, metadataPatch{Labels: labels, Annotations: annotations}, enable...)
}

// Finalize takes finalizers out of the spec of a namespace, which must have been read whole.
func (w *Writer) Finalize(ctx context.Context, o *Object, names []string) error {
	namespace, err := Decode[corev1.Namespace](o)
	if err != nil {
		return err
	}
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool {
		return slices.Contains(names, string(f))
	})
	return write(ctx, w, o, &request{verb: "update", method: http.MethodPut, subresource: "finalize", contentType: acceptJSON}, namespace)
}

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Edit applies a JSON patch.
func (w *Writer) Edit(ctx context.Context, o *Object, operations ...Operation) error {
	for path, value := range map[string]string{"/metadata/uid": string(o.UID), "/metadata/resourceVersion": o.ResourceVersion} {
		if value == "" {
			continue
		}
		quoted, err := json.Marshal(value)
		if err != nil {
			return err
		}
		operations = append(operations, Operation{Op: "replace", Path: path, Value: quoted})
	}
	return write(ctx, w, o, &request{verb: "patch", method: http.MethodPatch, contentType: string(types.JSONPatchType)}, operations)
}

func write[T any](ctx context.Context, w *Writer, o *Object, req *request, body T) (err error) {
	if req.body, err = json.Marshal(body); err != nil {
		return err
	}
	req.resource, req.namespace, req.name, req.accept = o.Resource, o.Namespace, o.Name, acceptMeta
	if req.read == nil {
		req.read = func(answer io.Reader) error {
			_, err := io.Copy(io.Discard, answer)
			return err
		}
	}
	return w.cluster.do(ctx, req)
}
