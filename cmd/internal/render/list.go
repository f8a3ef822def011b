package render

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/internal/parallel"
)

// listHead comes before the items of a list in JSON or YAML.
type listHead struct {
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Mode       report.Mode `json:"mode"`
	Policy     string      `json:"policy"`
	Warnings   []string    `json:"warnings,omitempty"`
}

// writeList writes items as JSON or YAML, one at a time.
func writeList[T any](out *printer, v *view, kind string, items iter.Seq[T]) error {
	head := &listHead{report.APIVersion, kind, v.whole.Mode, v.whole.Policy.Name, v.warnings()}
	if v.Format == FormatYAML {
		return writeYAMLList(out, head, "items", mapped(items, yamlItem))
	}
	encoded, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return err
	}
	out.text(strings.TrimSuffix(string(report.Visible(encoded)), "\n}"), ",\n  \"items\": [")
	separator := "\n    "
	for item := range items {
		if encoded, err = json.Marshal(&item); err != nil {
			return err
		}
		out.text(separator, string(report.Visible(encoded)))
		separator = ",\n    "
	}
	out.text("\n  ]\n}\n")
	return nil
}

// eachOf yields the items of one member after another. itemsOf is called concurrently.
func eachOf[T any](members []*member, itemsOf func(*member) []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, items := range parallel.Map(members, itemsOf) {
			for _, item := range items {
				if !yield(item) {
					return
				}
			}
		}
	}
}

func mapped[T, R any](items iter.Seq[T], convert func(T) R) iter.Seq[R] {
	return func(yield func(R) bool) {
		for item := range items {
			if !yield(convert(item)) {
				return
			}
		}
	}
}
