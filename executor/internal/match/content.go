package match

import (
	"bytes"
	"encoding/json/jsontext"
	"path"
	"slices"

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
	return content, decodeFields(o.Body(), use.Fields, content)
}

// decodeFields adds some top-level fields of a body to content, and skips the others.
func decodeFields(body []byte, fields []string, content step.Content) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		name := token.String()
		raw, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if slices.Contains(fields, name) && name != "apiVersion" && name != "kind" {
			var value any
			if err := utiljson.Unmarshal(raw, &value); err != nil {
				return err
			}
			content[name] = value
		}
	}
	return nil
}
