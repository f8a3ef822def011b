// Tighten adds to the generated CRD the validation that markers cannot express: patterns that are built from parts,
// and rules for steps, whose Go types also serve policy files.
package main

import (
	"log"
	"os"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

const header = "# Generated from fleet/api/v1 by `make generate`. Do not edit.\n"

type schema = apiextensionsv1.JSONSchemaProps

func main() {
	if err := rewrite(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func rewrite(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// Only these parts, so that no empty status is written.
	var crd struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name string `json:"name"`
		} `json:"metadata"`
		Spec apiextensionsv1.CustomResourceDefinitionSpec `json:"spec"`
	}
	if err = yaml.Unmarshal(text, &crd); err != nil {
		return err
	}
	edit(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, "spec", tightenSpec)
	if text, err = yaml.Marshal(crd); err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte(header), text...), 0o600)
}

// edit changes the schema at a dotted path, in which [] stands for a list's items.
func edit(s *schema, path string, change func(*schema)) {
	name, rest, _ := strings.Cut(path, ".")
	switch name {
	case "":
		change(s)
	case "[]":
		edit(s.Items.Schema, rest, change)
	default:
		property, ok := s.Properties[name]
		if !ok {
			log.Fatalf("the schema has no %s", name)
		}
		edit(&property, rest, change)
		s.Properties[name] = property
	}
}

func rule(expression, message string) func(*schema) {
	return func(s *schema) {
		s.XValidations = append(s.XValidations, apiextensionsv1.ValidationRule{Rule: expression, Message: message})
	}
}

func maxItems(n int64) func(*schema) { return func(s *schema) { s.MaxItems = &n } }
