package policies

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// reference matches $${ (a plain ${), ${name}, and a ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:(\w+)\})?`)

// scope puts the values of parameters into a file's text. A nil scope leaves text as it is.
type scope struct {
	values Values
	lists  map[string]bool
	// perMember is set once something has used MemberParameter.
	perMember bool
}

func newScope(parameters []Parameter, values Values) *scope {
	s := &scope{values: maps.Clone(values), lists: map[string]bool{}}
	for _, p := range parameters {
		s.lists[p.Name] = p.Type == List
	}
	return s
}

// forMember returns a copy of the scope that has the member's name too.
func (s *scope) forMember(name string) *scope {
	values := maps.Clone(s.values)
	values[MemberParameter] = name
	return &scope{values: values, lists: s.lists}
}

// spread returns the items of a List parameter, if text is nothing but a reference to one.
func (s *scope) spread(text string) []string {
	if found := reference.FindStringSubmatch(text); s != nil && found != nil && found[0] == text && s.lists[found[1]] {
		return s.values.List(found[1])
	}
	return nil
}

// substitute fills in the references in the value of a key. What it puts in is never read again.
func (s *scope) substitute(text, key string) (string, error) {
	if s == nil {
		return text, nil
	}
	var out strings.Builder
	done := 0
	for _, span := range reference.FindAllStringSubmatchIndex(text, -1) {
		before, whole, after := text[done:span[0]], text[span[0]:span[1]], text[span[1]:]
		out.WriteString(before)
		done = span[1]
		if whole == "$${" {
			out.WriteString("${")
			continue
		}
		if span[2] < 0 {
			return "", errors.New("write a parameter as ${name}, and a plain ${ as $${")
		}
		enclosed := strings.HasSuffix(strings.TrimSpace(before), "(") && strings.HasPrefix(strings.TrimSpace(after), ")")
		value, err := s.value(text[span[2]:span[3]], key, enclosed)
		if err != nil {
			return "", fmt.Errorf("%s: %w", whole, err)
		}
		if out.WriteString(value); out.Len() > MaxExpandedSize {
			break // the decoder refuses it
		}
	}
	return out.String() + text[done:], nil
}

// value returns a parameter's value, if it is plain data under the given key.
func (s *scope) value(name, key string, enclosed bool) (string, error) {
	value, ok := s.values[name]
	switch {
	case !ok && name == MemberParameter:
		return "", errors.New("the member's name is known only inside a step")
	case !ok:
		return "", fmt.Errorf("spec.parameters has no such parameter: %s", choices(name, slices.Sorted(maps.Keys(s.values))))
	}
	s.perMember = s.perMember || name == MemberParameter

	switch {
	case key == "where", key == "match":
		return "", fmt.Errorf("a value is never pasted into CEL: write params.%s, without quotes", name)
	case key == "include", key == "record":
		return "", fmt.Errorf("%s takes no parameters", key)
	case key == "selector", key == "members":
		return value, checkInSelector(value, s.lists[name], enclosed)
	case slices.Contains(nameKeys, key):
		if s.lists[name] {
			return "", errors.New("a list must be a whole item")
		}
		return value, checkName(value)
	default:
		return value, nil
	}
}

// nameKeys are those that list names or patterns.
var nameKeys = []string{"names", "namespaces", "exceptNames", "exceptNamespaces", "finalizers", "webhooks"}

// checkName tests a parameter's value that goes under one of nameKeys.
func checkName(value string) error {
	if step.IsPattern(value) || checkPattern(value) != nil {
		return fmt.Errorf("%.64q is not one exact name: a value cannot be a pattern, and several need a parameter of type list", value)
	}
	return nil
}

// checkPattern refuses two names that have run together, and other tools' wildcards. Either would match
// nothing, and so under exceptNames spare nothing.
func checkPattern(text string) error {
	if strings.ContainsAny(text, `,?[]{}()|^$\`) || strings.ContainsFunc(text, unicode.IsSpace) {
		return fmt.Errorf("%.64q is not one name, or one pattern with *: give each its own item", text)
	}
	return nil
}

func checkInSelector(value string, isList, enclosed bool) error {
	items := []string{value}
	if isList {
		if !enclosed {
			return errors.New("a list goes in a selector as `key in (${name})`")
		}
		items = SplitList(value)
	}
	for _, item := range items {
		if len(content.IsLabelValue(item)) > 0 && len(content.IsLabelKey(item)) > 0 {
			return fmt.Errorf("%.64q is not one label key or value, so it would change the selector", item)
		}
	}
	return nil
}
