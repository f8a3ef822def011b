package policies

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// FromSteps returns a policy that gives every member the same steps.
func FromSteps(name string, steps []step.Step) (Policy, error) {
	// Saving drops an empty filter, so the steps are judged as they were given.
	if err := validateSteps(steps); err != nil {
		return nil, fmt.Errorf("policy %s: %w", name, err)
	}
	source, err := json.Marshal(steps)
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", name, err)
	}
	return reopenSteps(Saved{Name: name, Origin: OriginSteps, Source: string(source)})
}

func reopenSteps(saved Saved) (Policy, error) {
	var steps []step.Step
	err := decodeSaved(saved.Source, &steps)
	if err == nil {
		err = validateSteps(steps)
	}
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", saved.Name, err)
	}
	return &opened{saved: saved, rules: Rules{Steps: steps}}, nil
}

func validateSteps(steps []step.Step) error {
	if len(steps) == 0 {
		return errors.New("there are no steps")
	}
	for i := range steps {
		if len(steps[i].Create) > 0 {
			return field.Forbidden(field.NewPath("steps").Index(i).Child("create"), "only a built-in policy can create objects")
		}
	}
	return step.Validate(steps, field.NewPath("steps")).ToAggregate()
}

// decodeSaved refuses unknown fields: one that a newer release wrote may be a filter.
func decodeSaved[T any](source string, into *T) error {
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("reading its saved source: %w", err)
	}
	return nil
}
