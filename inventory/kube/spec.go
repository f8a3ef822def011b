package kube

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Enables reports whether each of the named fields of the object's spec is true.
func (o *Object) Enables(fields []string) bool {
	if len(fields) == 0 {
		return true
	}
	content, _ := o.Content() // a body that cannot be read has no such field
	return !slices.ContainsFunc(fields, func(name string) bool {
		enabled, _, _ := unstructured.NestedBool(content, "spec", name)
		return !enabled
	})
}

// WithEnabled returns a copy of the object in whose spec the named fields are true.
func (o *Object) WithEnabled(fields []string) *Object {
	if len(fields) == 0 || !o.HasBody() {
		return o
	}
	content, err := Decode[map[string]any](o)
	if err != nil {
		return o
	}
	for _, name := range fields {
		_ = unstructured.SetNestedField(content, true, "spec", name) // a spec of another shape stays as it is
	}
	data, _ := json.Marshal(content) // it came from JSON
	changed := *o
	changed.body = &packedJSON{data: data}
	return &changed
}
