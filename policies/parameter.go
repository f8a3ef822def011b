package policies

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// MaxValueLength bounds the value of a parameter.
const MaxValueLength = 4096

// Type says which values a parameter takes.
type Type string

// The types.
const (
	// String is any text that is not blank. It is the default.
	String Type = "string"
	// Bool is true or false.
	Bool Type = "bool"
	// Duration is as in step.ParseDuration.
	Duration Type = "duration"
	// Name is a DNS subdomain, which the names of most objects are.
	Name Type = "name"
	// List is items separated by commas, none of them blank.
	List Type = "list"
	// Path is a file or a folder.
	Path Type = "path"
)

// Types returns every type.
func Types() []Type { return []Type{String, Bool, Duration, Name, List, Path} }

// Parameter is a value that the user gives a policy with --set.
type Parameter struct {
	// Name is what --set and ${name} call it.
	Name string `json:"name"`
	// Description is one line for `policy show`.
	Description string `json:"description,omitempty"`
	// Type is string by default.
	Type Type `json:"type,omitempty"`
	// Default is the value where none is set. Without it, one must be.
	Default string `json:"default,omitempty"`
	// OneOf lists the only values that are allowed.
	OneOf []string `json:"oneOf,omitempty"`
	// Optional lets a built-in policy's parameter stay unset.
	Optional bool `json:"-"`
	// OrElse names a parameter of a built-in policy that may be set instead of this required one.
	OrElse string `json:"-"`
	// Check is a built-in policy's own test of a value.
	Check func(value string) error `json:"-"`
	// Example is a value that passes Check, for a required parameter that does not take the word example.
	Example string `json:"-"`
}

// Required reports whether the user must set the parameter.
func (p *Parameter) Required() bool { return p.Default == "" && !p.Optional }

func (p *Parameter) check(value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return errors.New("the value is empty; is a shell variable unset?")
	case len(value) > MaxValueLength:
		return fmt.Errorf("the value is longer than %d bytes", MaxValueLength)
	case len(p.OneOf) > 0 && !slices.Contains(p.OneOf, value):
		return fmt.Errorf("%q is not one of %s", value, strings.Join(p.OneOf, ", "))
	}
	if err := p.Type.check(value); err != nil || p.Check == nil {
		return err
	}
	return p.Check(value)
}

func (t Type) check(value string) error {
	switch {
	case t == Bool && value != "true" && value != "false":
		return fmt.Errorf("%q is neither true nor false", value)
	case t == Name && len(validation.IsDNS1123Subdomain(value)) > 0:
		return fmt.Errorf("%q is not a name: use lower-case letters, digits, - and dots", value)
	case t == List && slices.Contains(SplitList(value), ""):
		return fmt.Errorf("the list %q has an empty item", value)
	case t == Duration:
		_, err := step.ParseDuration(value)
		return err
	}
	return nil
}

// CheckPatterns is the Check of a List of names, or of patterns with *.
func CheckPatterns(list string) error {
	for _, item := range SplitList(list) {
		if err := checkPattern(item); err != nil {
			return err
		}
	}
	return nil
}

// CheckNamespaces is the Check of a List of namespaces, or of patterns with *.
func CheckNamespaces(list string) error {
	for _, item := range SplitList(list) {
		if err := step.CheckNamespace(item); err != nil {
			return fmt.Errorf("%.64q: %w", item, err)
		}
	}
	return nil
}

// Values are the values of a policy's parameters, by name. An optional one that is unset is missing.
type Values map[string]string

// Bool returns the value of a Bool parameter.
func (v Values) Bool(name string) bool { return v[name] == "true" }

// List returns the items of a List parameter, or nil if it is unset.
func (v Values) List(name string) []string {
	if v[name] == "" {
		return nil
	}
	return SplitList(v[name])
}

// SplitList returns the items in the value of a List parameter.
func SplitList(value string) []string {
	items := strings.Split(value, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// bind checks what the user set, and fills in the defaults.
func bind(parameters []Parameter, set map[string]string) (Values, error) {
	names := make([]string, len(parameters))
	for i := range parameters {
		names[i] = parameters[i].Name
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no parameter %q: %s", name, choices(name, names))
		}
		if err := parameters[i].check(set[name]); err != nil {
			return nil, fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	values := Values{}
	for _, p := range parameters {
		value, isSet := set[p.Name]
		switch {
		case isSet:
			values[p.Name] = value
		case set[p.OrElse] != "":
		case p.OrElse != "":
			return nil, fmt.Errorf("give --set %s=VALUE or --set %s=VALUE, or one of them under set", p.Name, p.OrElse)
		case p.Required():
			return nil, fmt.Errorf("parameter %s has no default: give it with --set %[1]s=VALUE, or under set", p.Name)
		case p.Default != "":
			values[p.Name] = p.Default
		}
	}
	return values, nil
}

// ParseSet reads the key=value pairs of --set.
func ParseSet(pairs []string) (map[string]string, error) {
	set := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("--set %q: write it as key=value", pair)
		}
		if _, repeated := set[key]; repeated {
			return nil, fmt.Errorf("--set gives %q twice: give it once, and a list as %s=a,b", key, key)
		}
		set[key] = value
	}
	return set, nil
}
