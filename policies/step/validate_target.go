package step

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const emptyFilter = "is empty; an empty filter never means everything, so fill it in or take it out"

func (v *validator) target(t *Target, path *field.Path) {
	if IsPattern(t.Resource) {
		v.groupPattern(t, path)
	} else {
		v.resource(t.Resource, path.Child("resource"))
	}
	v.require((t.Version == "") == (t.Kind == ""), path, "version and kind go together")
	v.checkEach(t.Names, path.Child("names"), t.checkName)
	v.checkEach(t.Namespaces, path.Child("namespaces"), CheckNamespace)
	v.checkEach(t.ExceptNames, path.Child("exceptNames"), t.checkName)
	v.checkEach(t.ExceptNamespaces, path.Child("exceptNamespaces"), CheckNamespace)
	v.forbid(t.is("namespaces") && t.Namespaces != nil, path.Child("namespaces"), "a namespace is in no namespace: use names")
	v.forbid(t.is("namespaces") && t.ExceptNamespaces != nil, path.Child("exceptNamespaces"), "a namespace is in no namespace: use exceptNames")

	if t.Selector != "" {
		selector, err := labels.Parse(t.Selector)
		if err != nil {
			v.add(field.Invalid(path.Child("selector"), t.Selector, err.Error()))
		} else {
			v.forbid(selector.Empty(), path.Child("selector"), emptyFilter)
		}
	}
	v.condition(t.Where, path.Child("where"))
	v.forbid(t.OlderThan != nil && t.OlderThan.Duration <= 0, path.Child("olderThan"), "must be more than zero")
	v.forbid(t.NewerThan != nil && t.NewerThan.Duration <= 0, path.Child("newerThan"), "must be more than zero")
	v.forbid(t.NewerThan != nil && t.OlderThan != nil && t.NewerThan.Duration <= t.OlderThan.Duration, path.Child("newerThan"),
		"nothing can match: it must be longer than olderThan")
	v.forbid(t.Objects != nil && len(t.Objects) == 0, path.Child("objects"), emptyFilter)
	for i, ref := range t.Objects {
		at := path.Child("objects").Index(i)
		v.require(strings.TrimSpace(ref.Name) != "", at.Child("name"), "name the object")
		v.forbid(IsPattern(ref.Namespace), at.Child("namespace"), "objects are exact; patterns go under namespaces")
		if err := t.checkName(ref.Name); ref.Name != "" && err != nil {
			v.add(field.Invalid(at.Child("name"), ref.Name, err.Error()))
		}
		if err := CheckNamespace(ref.Namespace); ref.Namespace != "" && err != nil {
			v.add(field.Invalid(at.Child("namespace"), ref.Namespace, err.Error()))
		}
	}

	narrowed := narrows(t.Names) || narrows(t.Namespaces) || t.Selector != "" || t.Where != "" ||
		t.OlderThan != nil || t.CreatedBefore != nil || t.NewerThan != nil || t.CreatedAfter != nil || len(t.Objects) > 0
	v.require(narrowed || t.All, path, "narrow it by names, namespaces, selector, olderThan, where or objects, or say all: true")
	v.forbid(narrowed && t.All, path.Child("all"), "contradicts the other filters; take out one or the other")
}

func (v *validator) groupPattern(t *Target, path *field.Path) {
	domain, ok := t.GroupPattern()
	if !ok || !IsDomain(domain) {
		v.add(field.Invalid(path.Child("resource"), t.Resource, "a pattern is *. and an API group in lower case, such as *.example.com"))
	}
	v.forbid(t.Version != "" || t.Objects != nil, path.Child("resource"), "version, kind and objects go with one resource, not with a pattern")
}

// condition checks an expression on one object.
func (v *validator) condition(source string, path *field.Path) {
	if e := v.expr(source, path); e != nil {
		v.forbid(len(uses(ast.NavigateAST(e.checked.NativeRep()), OtherVar)) > 0, path, "where sees only object; other belongs in a guard's match")
	}
}

// narrows reports whether the patterns leave anything out.
func narrows(patterns []string) bool {
	return len(patterns) > 0 && !slices.ContainsFunc(patterns, func(p string) bool { return strings.Trim(p, "*") == "" })
}

func (v *validator) names(names []string, path *field.Path) {
	v.forbid(names != nil && len(names) == 0, path, emptyFilter)
	for i, name := range names {
		if name == "" || name != strings.TrimSpace(name) {
			v.add(field.Invalid(path.Index(i), name, "must not be blank, or start or end with a space"))
		}
	}
}

// checkEach refuses what cannot be a name. It would match nothing, and so spare nothing in an exception or a guard.
func (v *validator) checkEach(patterns []string, path *field.Path, check func(string) error) {
	earlier := len(v.errs)
	if v.names(patterns, path); len(v.errs) > earlier {
		return
	}
	for i, pattern := range patterns {
		if err := check(pattern); err != nil {
			v.add(field.Invalid(path.Index(i), pattern, err.Error()))
		}
	}
}

// CheckNamespace returns an error if no namespace could match the name or pattern.
func CheckNamespace(pattern string) error {
	if len(validation.IsDNS1123Label(strings.ReplaceAll(pattern, "*", "x"))) > 0 {
		return errors.New("no namespace can have this name: use lower-case letters, digits and -")
	}
	return nil
}

// freelyNamed are the built-in resources whose objects may have capitals and other signs in their names.
var freelyNamed = []string{
	"roles", "rolebindings", "clusterroles", "clusterrolebindings", "certificatesigningrequests", "poddisruptionbudgets", "events", "csidrivers",
}

// checkName returns an error if none of the target's objects could match the name or pattern.
func (t *Target) checkName(pattern string) error {
	switch {
	case t.is("namespaces"):
		return CheckNamespace(pattern)
	case strings.ContainsAny(pattern, "/%"):
		return errors.New("no object can have this name: give the name alone, and its namespace in a key of its own")
	case IsBuiltIn(ParseResource(t.Resource)) && !slices.ContainsFunc(freelyNamed, t.is) &&
		len(validation.IsDNS1123Subdomain(strings.ReplaceAll(pattern, "*", "x"))) > 0:
		return errors.New("no object of this kind can have this name: use lower-case letters, digits, - and dots")
	}
	return nil
}

func (v *validator) resource(name string, path *field.Path) {
	if err := CheckResource(name); err != nil {
		v.add(field.Invalid(path, name, err.Error()))
	}
}
