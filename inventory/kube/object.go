package kube

import (
	"bytes"
	"encoding/json"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Resource is a kind of object. In a query, Version and Kind may be left to discovery.
type Resource struct {
	Group, Version string
	// Name is the lower-case plural.
	Name string
	Kind string
}

// The resources that this package and its users read by name.
var (
	Namespaces = Resource{Version: "v1", Name: "namespaces", Kind: "Namespace"}
	Secrets    = Resource{Version: "v1", Name: "secrets", Kind: "Secret"}
	CRDs       = Resource{Group: "apiextensions.k8s.io", Version: "v1", Name: "customresourcedefinitions", Kind: "CustomResourceDefinition"}
)

// GroupResource returns the part of r that does not depend on a version.
func (r Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}
}

// Is reports whether two resources hold the same objects.
func (r Resource) Is(other Resource) bool { return r.Group == other.Group && r.Name == other.Name }

func (r Resource) String() string { return r.GroupResource().String() }

func (r Resource) root() string {
	if r.Group == "" {
		return path.Join("/api", r.Version)
	}
	return path.Join("/apis", r.Group, r.Version)
}

// Object is an object's metadata, without managedFields, and its body if that was asked for.
type Object struct {
	metav1.ObjectMeta
	Resource *Resource
	// Manager is the first field manager, which is usually the one that made the object.
	Manager string
	body    []byte
}

// UnmarshalJSON reads the metadata alone.
func (o *Object) UnmarshalJSON(data []byte) error {
	var wire metav1.PartialObjectMetadata
	err := json.Unmarshal(data, &wire)
	o.setMetadata(&wire.ObjectMeta)
	return err
}

func (o *Object) setMetadata(metadata *metav1.ObjectMeta) {
	o.ObjectMeta = *metadata
	o.ManagedFields = nil
	for _, entry := range metadata.ManagedFields {
		if entry.Subresource == "" {
			o.Manager = entry.Manager
			return
		}
	}
}

// wholeObject is an Object that keeps its body when it is decoded.
type wholeObject struct{ Object }

func (w *wholeObject) UnmarshalJSON(data []byte) error {
	w.body = bytes.Clone(data)
	return w.Object.UnmarshalJSON(data)
}

// Terminating reports whether the object has been deleted, and waits to go.
func (o *Object) Terminating() bool { return o.DeletionTimestamp != nil }

// HasBody reports whether more than the metadata was read.
func (o *Object) HasBody() bool { return o.body != nil }

// Decode reads the body of an object into a type of the caller's.
func Decode[T any](o *Object) (T, error) {
	var into T
	err := utiljson.Unmarshal(o.body, &into)
	return into, err
}

// Content returns the object as generic JSON: all of it, or its metadata if no more was read.
func (o *Object) Content() (content map[string]any, err error) {
	if o.HasBody() {
		content, err = Decode[map[string]any](o)
	} else {
		content, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&metav1.PartialObjectMetadata{ObjectMeta: o.ObjectMeta})
	}
	if err != nil {
		return nil, err
	}
	// The items of a list of built-in objects do not say what they are.
	content["apiVersion"] = schema.GroupVersion{Group: o.Resource.Group, Version: o.Resource.Version}.String()
	content["kind"] = o.Resource.Kind
	return content, nil
}
