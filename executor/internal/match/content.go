package match

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"path"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Content returns as much of an object as an expression reads of the variable.
func Content(view *snapshot.View, o snapshot.Object, e *step.Expr, variable string) (_ step.Content, err error) {
	if e.NeedsBody(variable) {
		if o, err = view.Whole(o); err != nil {
			return nil, err
		}
	}
	return contentOf(o.Object, e.Use(variable))
}

// contentOf decodes only the fields that are used. Most of a body is its managedFields, which hardly any expression reads.
func contentOf(o *kube.Object, use step.Use) (step.Content, error) {
	if use.All || !o.HasBody() {
		return o.Content()
	}
	// The items of a list of built-in objects do not say what they are.
	content := step.Content{"apiVersion": path.Join(o.Resource.Group, o.Resource.Version), "kind": o.Resource.Kind}
	if use.Metadata {
		var err error
		if content["metadata"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&o.ObjectMeta); err != nil || len(use.Fields) == 0 {
			return content, err
		}
	}
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(o.Body(), &fields, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	for _, name := range use.Fields {
		if raw, found := fields[name]; found && content[name] == nil {
			var value any
			if err := utiljson.Unmarshal(raw, &value); err != nil {
				return nil, err
			}
			content[name] = value
		}
	}
	return content, nil
}
