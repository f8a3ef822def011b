package kube

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// Resource is a kind of object. In a query, Version and Kind may be left to discovery.
type Resource struct {
	Group, Version string
	// Name is the lower-case plural. In a query, it may be any name that kubectl takes.
	Name string
	Kind string
}

// The built-in resources that many packages read.
var (
	Namespaces = BuiltIn("namespaces")
	Secrets    = BuiltIn("secrets")
	CRDs       = BuiltIn("customresourcedefinitions")
)

// BuiltIn returns one of Kubernetes' own resources. It panics if there is none of that name.
func BuiltIn(plural string) Resource {
	r, ok := names.BuiltIn(plural)
	if !ok {
		panic("Kubernetes has no resource " + plural)
	}
	return Resource{Group: r.Group, Version: r.Version, Name: r.Plural, Kind: r.Kind}
}

// IsBuiltIn reports whether Kubernetes itself defines the resource.
func (r Resource) IsBuiltIn() bool { return names.IsBuiltIn(r.Group, r.Name) }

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

// RestoreManager is the field manager with which a restore creates objects.
const RestoreManager = "fleetsweep-restore"

// Object is an object's metadata, without managedFields, and its body if that was asked for.
type Object struct {
	metav1.ObjectMeta
	Resource *Resource
	// Manager is the field manager that is likely to have made the object: RestoreManager if it has that, or else the
	// first. The server sorts them by operation, time and name, so a later writer may come first.
	Manager string
	body    *packedJSON
	// edited says that the metadata in the body is out of date.
	edited bool
	// NoConversionWebhook is set for a CRD whose metadata was listed, and shows that it has none.
	NoConversionWebhook bool
}

// ParseObject reads a whole object of a resource from JSON.
func ParseObject(resource *Resource, data []byte) (*Object, error) {
	o := &wholeObject{Resource: resource}
	return &o.Object, o.UnmarshalJSON(data)
}

// WithMetadata returns a copy of the object that has other metadata.
func (o *Object) WithMetadata(metadata *metav1.ObjectMeta) *Object {
	return &Object{ObjectMeta: *metadata, Resource: o.Resource, Manager: o.Manager, body: o.body, edited: true}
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
	o.ManagedFields, o.Manager = nil, ""
	for _, entry := range metadata.ManagedFields {
		if entry.Subresource == "" && (o.Manager == "" || entry.Manager == RestoreManager) {
			o.Manager = entry.Manager
		}
	}
}

// lacksConversionWebhook reports whether a CRD's fields are tracked, and no manager has set its conversion webhook.
func lacksConversionWebhook(crd *metav1.ObjectMeta) (tracked bool) {
	for _, entry := range crd.ManagedFields {
		if entry.FieldsV1 == nil || entry.Subresource != "" {
			continue
		}
		if strings.Contains(entry.FieldsV1.GetRawString(), `"f:webhook`) {
			return false
		}
		tracked = true
	}
	return tracked
}

// wholeObject is an Object that keeps its body when it is decoded.
type wholeObject struct{ Object }

func (w *wholeObject) UnmarshalJSON(data []byte) error {
	w.body = &packedJSON{data: bytes.Clone(data)}
	return w.Object.UnmarshalJSON(data)
}

// Terminating reports whether the object has been deleted, and waits to go.
func (o *Object) Terminating() bool { return o.DeletionTimestamp != nil }

// HasBody reports whether more than the metadata was read.
func (o *Object) HasBody() bool { return o.body != nil }

// Decode reads the body of an object into a type of the caller's.
func Decode[T any](o *Object) (T, error) {
	var into T
	err := utiljson.Unmarshal(o.Body(), &into)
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
	if o.edited && o.HasBody() {
		if content["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&o.ObjectMeta); err != nil {
			return nil, err
		}
	}
	// The items of a list of built-in objects do not say what they are.
	content["apiVersion"] = schema.GroupVersion{Group: o.Resource.Group, Version: o.Resource.Version}.String()
	content["kind"] = o.Resource.Kind
	return content, nil
}
