package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

var errBlank = errors.New("the value is empty (is a shell variable unset?): give one, or leave the setting out")

// value is a flag's value. It is never blank: an unset shell variable must not widen a sweep or lift a brake.
type value struct {
	kind string
	// text is the default until a value is set.
	text string
	// repeatable says that each use adds to the ones before.
	repeatable bool
	// adds says that the environment and the settings file add their values to the flag's, but for those that
	// overridden, if set, reports as given already.
	adds       bool
	overridden func(string) bool
	set        func(string) error
}

func (v *value) String() string { return v.text }
func (v *value) Type() string   { return v.kind }

func (v *value) Set(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errBlank
	case strings.HasPrefix(text, "--"):
		return errors.New("that is the next flag, so the value is missing (is a shell variable unset?)")
	}
	v.text = text
	return v.set(strings.TrimSpace(text))
}

// parsedValue stores what parse returns. What the target holds beforehand is the default.
func parsedValue[T comparable](target *T, kind string, parse func(string) (T, error)) pflag.Value {
	v := &value{kind: kind, set: func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
	if *target != *new(T) {
		v.text = fmt.Sprint(*target)
	}
	return v
}

// listValue takes a flag that is repeated, a list with commas, or both.
func listValue[T any](target *[]T, parse func(string) (T, error)) *value {
	return &value{kind: "list", repeatable: true, set: func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item == "" {
				return errors.New("an item of the list is empty (is a shell variable unset?)")
			}
			parsed, err := parse(item)
			if err != nil {
				return err
			}
			*target = append(*target, parsed)
		}
		return nil
	}}
}

// repeatedValue takes a flag that is repeated, and whose values may have commas in them.
func repeatedValue(target *[]string, kind string) *value {
	return &value{kind: kind, repeatable: true, set: func(text string) error {
		*target = append(*target, text)
		return nil
	}}
}

// adding makes a list add up over the flag, the environment and the settings file.
func adding(list *value, overridden func(string) bool) *value {
	list.adds, list.overridden = true, overridden
	return list
}

func verbatim(text string) (string, error) { return text, nil }

func textValue(target *string) pflag.Value { return parsedValue(target, "string", verbatim) }

func pathValue(target *string) pflag.Value { return parsedValue(target, "file", expandHome) }

func reportPathValue(target *string) pflag.Value {
	return parsedValue(target, "file", func(path string) (string, error) {
		if path == "-" {
			return "", errors.New("a report is always a file: add -o json to have it on stdout too")
		}
		return expandHome(path)
	})
}

// expandHome expands a leading ~, which no shell does in a settings file or after --flag=.
func expandHome(path string) (string, error) {
	rest, found := strings.CutPrefix(path, "~/")
	if !found {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}

func choiceValue[T ~string](target *T, choices ...string) pflag.Value {
	return parsedValue(target, "string", func(text string) (T, error) {
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		return T(text), nil
	})
}

func countValue(target *int) pflag.Value {
	return parsedValue(target, "int", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return 0, errors.New("use a whole number, 1 or more")
		}
		return n, nil
	})
}

func rateValue(target *float64) pflag.Value {
	return parsedValue(target, "number", func(text string) (float64, error) {
		rate, err := strconv.ParseFloat(text, 64)
		if err != nil || rate < 0 || math.IsNaN(rate) || math.IsInf(rate, 0) {
			return 0, errors.New("use a number, 0 or more")
		}
		return rate, nil
	})
}

func durationValue(target *time.Duration) pflag.Value {
	return parsedValue(target, "duration", step.ParseDuration)
}

// optionalDurationValue is for a duration where 0 differs from none.
func optionalDurationValue(target **step.Duration) pflag.Value {
	return parsedValue(target, "duration", func(text string) (*step.Duration, error) {
		d, err := step.ParseDuration(text)
		return step.NewDuration(d), err
	})
}
