package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/internal/duration"
)

// Selection chooses members. It needs one of Selector, Names and All, and its parts intersect.
type Selection struct {
	Selector  string             `json:"selector,omitempty"`
	Names     []string           `json:"names,omitempty"`
	All       bool               `json:"all,omitempty"`
	Exclude   []string           `json:"exclude,omitempty"`
	OlderThan *duration.Duration `json:"olderThan,omitempty"`
	Shard     *Shard             `json:"shard,omitempty"`
}

// Validate checks what can be checked without the inventory.
func (s Selection) Validate() error {
	if s.Selector == "" && len(s.Names) == 0 && !s.All {
		return errors.New("no members are chosen: give -l SELECTOR, --cluster NAME, --clusters-from FILE or --all")
	}
	if s.OlderThan != nil && s.OlderThan.Duration <= 0 {
		return errors.New("--older-than must be more than zero, or it would pick every member: give an age such as 14d")
	}
	_, err := s.filter()
	return err
}

// Picks reports whether members are named, or chosen by age.
func (s Selection) Picks() bool { return len(s.Names) > 0 || s.OlderThan != nil }

// Select returns the members that fit, in their order. A name that matches no member is an error, also in
// Exclude, where a typing mistake would expose the member that was meant.
func (s Selection) Select(all []Member, now time.Time) ([]Member, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	fits, err := s.filter()
	if err != nil {
		return nil, err
	}
	known := make(sets.Set[string], len(all))
	for _, m := range all {
		if s.OlderThan != nil && m.Created.IsZero() {
			return nil, errors.New("--older-than needs an inventory that knows its members' ages, and this one has only names")
		}
		known.Insert(m.Name)
	}
	names, excluded := sets.New(s.Names...), sets.New(s.Exclude...)
	if unknown := names.Difference(known); len(unknown) > 0 {
		return nil, unknownNames("", unknown)
	}
	if unknown := excluded.Difference(known); len(unknown) > 0 {
		return nil, unknownNames("--exclude: ", unknown)
	}
	return slices.DeleteFunc(slices.Clone(all), func(m Member) bool {
		return len(names) > 0 && !names.Has(m.Name) || excluded.Has(m.Name) || fits(m, now) != nil
	}), nil
}

// Fits returns nil if the member is selected, or else why it is not.
func (s Selection) Fits(m Member, now time.Time) error {
	fits, err := s.filter()
	switch {
	case err != nil:
		return err
	case len(s.Names) > 0 && !slices.Contains(s.Names, m.Name):
		return errors.New("it is not among the named members")
	case slices.Contains(s.Exclude, m.Name):
		return errors.New("it is excluded")
	}
	return fits(m, now)
}

// FitsGone is Fits for a member whose entry is gone, and of which only the name and the last labels are known.
func (s Selection) FitsGone(name string, lastLabels map[string]string) error {
	s.OlderThan = nil
	return s.Fits(Member{Name: name, Labels: lastLabels}, time.Time{})
}

// filter returns the test for all but the names.
func (s Selection) filter() (func(Member, time.Time) error, error) {
	selector := labels.Everything()
	if s.Selector != "" {
		var err error
		if selector, err = parseSelector("-l", s.Selector); err != nil {
			return nil, err
		}
	}
	if s.Shard != nil {
		if err := s.Shard.validate(); err != nil {
			return nil, err
		}
	}
	return func(m Member, now time.Time) error {
		switch {
		case !selector.Matches(labels.Set(m.Labels)):
			return fmt.Errorf("its labels do not match %s", s.Selector)
		case s.OlderThan != nil && (m.Created.IsZero() || now.Sub(m.Created) < s.OlderThan.Duration):
			return fmt.Errorf("it is not older than %s", s.OlderThan)
		case s.Shard != nil && !s.Shard.has(m.Name):
			return fmt.Errorf("it is not in shard %s", s.Shard)
		}
		return nil
	}, nil
}

// parseSelector refuses a blank selector, which would match everything.
func parseSelector(flag, text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s %q is not a label selector: %w", flag, text, err)
	}
	if selector.Empty() {
		return nil, fmt.Errorf("%s is blank: write a selector such as env=dev", flag)
	}
	return selector, nil
}

func unknownNames(prefix string, unknown sets.Set[string]) error {
	const shown = 5
	var quoted []string
	for _, name := range sets.List(unknown)[:min(shown, len(unknown))] {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	if more := len(unknown) - shown; more > 0 {
		quoted = append(quoted, fmt.Sprintf("and %d more", more))
	}
	return fmt.Errorf("%sno member is named %s: `fleetsweep clusters` lists the names", prefix, strings.Join(quoted, ", "))
}
