// Schemagen writes policy.schema.json from the types of a policy file and their comments. It runs in package policies.
package main

import (
	"encoding/json"
	"log"
	"os"
	"reflect"
	"regexp"
	"strings"

	"github.com/invopop/jsonschema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	reflector := &jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, Mapper: leaf}
	if err := reflector.AddGoComments(reflect.TypeFor[policies.Document]().PkgPath(), "./"); err != nil {
		return err
	}
	marker := regexp.MustCompile(`(?m)^\+.*$`)
	for name, comment := range reflector.CommentMap {
		reflector.CommentMap[name] = strings.Join(strings.Fields(marker.ReplaceAllString(comment, "")), " ")
	}

	schema := reflector.Reflect(&policies.Document{})
	schema.Title = "fleetsweep policy"
	schema.Properties.Value("apiVersion").Const = policies.APIVersion
	schema.Properties.Value("kind").Const = policies.Kind
	for _, definition := range schema.Definitions {
		refuseEmpty(definition)
	}
	entry := schema.Definitions["Entry"]
	for _, key := range append([]string{"params"}, step.BuiltInOnly...) {
		entry.Properties.Delete(key)
	}
	delete(schema.Definitions, "Creation")
	delete(schema.Definitions, "Source")
	entry.Required = nil
	entry.OneOf = []*jsonschema.Schema{{Required: []string{"include"}}}
	for _, verb := range []step.Verb{step.Delete, step.Release, step.Mark} {
		entry.OneOf = append(entry.OneOf, &jsonschema.Schema{Required: []string{"name", string(verb)}})
	}
	parameter := schema.Definitions["Parameter"].Properties
	parameter.Value("default").Type, parameter.Value("default").AnyOf = "", scalar().AnyOf
	parameter.Value("oneOf").Items = scalar()

	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile("policy.schema.json", append(text, '\n'), 0o600)
}

// leaf describes the types that are written as one value, or as a map of values.
func leaf(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[step.Duration]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
			{Type: "string", Pattern: `^(0|([0-9.]+(w|d|h|m|s|ms|us|ns))+|.*\$\{\w+\}.*)$`},
			{Const: 0},
		}}
	case reflect.TypeFor[metav1.Time]():
		return &jsonschema.Schema{Type: "string"}
	case reflect.TypeFor[map[string]string]():
		return &jsonschema.Schema{Type: "object", AdditionalProperties: scalar(), MinProperties: new(uint64(1))}
	case reflect.TypeFor[step.Side]():
		return enum(step.Member, step.Hub)
	case reflect.TypeFor[step.Consequence]():
		return enum(step.Block, step.Keep, step.Skip)
	case reflect.TypeFor[policies.Type]():
		return enum(policies.Types()...)
	default:
		return nil
	}
}

// scalar allows what the loader reads as text.
func scalar() *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}}
}

func enum[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

func refuseEmpty(object *jsonschema.Schema) {
	one := new(uint64(1))
	object.MinProperties = one
	for name, property := range object.Properties.FromOldest() {
		switch {
		case property.Type == "string" && property.Enum == nil:
			property.MinLength = one
		case property.Type == "array" && name != "keep" && name != "owns":
			property.MinItems = one
			if property.Items.Type == "string" {
				property.Items.MinLength = one
			}
		}
	}
}
