package step

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const emptyFilter = "is empty; an empty filter never means everything, so fill it in or take it out"

func (v *validator) target(t *Target, path *field.Path) {
	v.resource(t.Resource, path.Child("resource"))
	v.require((t.Version == "") == (t.Kind == ""), path, "version and kind go together")
	v.names(t.Names, path.Child("names"))
	v.names(t.Namespaces, path.Child("namespaces"))
	v.names(t.ExceptNames, path.Child("exceptNames"))
	v.names(t.ExceptNamespaces, path.Child("exceptNamespaces"))

	v.forbid(t.Resource == "namespaces" && t.Namespaces != nil, path.Child("namespaces"), "a namespace is in no namespace: use names")
	v.forbid(t.Resource == "namespaces" && t.ExceptNamespaces != nil, path.Child("exceptNamespaces"), "a namespace is in no namespace: use exceptNames")

	if t.Selector != "" {
		selector, err := labels.Parse(t.Selector)
		if err != nil {
			v.add(field.Invalid(path.Child("selector"), t.Selector, err.Error()))
		} else {
			v.forbid(selector.Empty(), path.Child("selector"), emptyFilter)
		}
	}
	if e := v.expr(t.Where, path.Child("where")); e != nil {
		v.forbid(len(uses(ast.NavigateAST(e.checked.NativeRep()), OtherVar)) > 0, path.Child("where"),
			"where sees only object; other belongs in a guard's match")
	}
	v.forbid(t.OlderThan != nil && t.OlderThan.Duration <= 0, path.Child("olderThan"), "must be more than zero")
	v.forbid(t.Objects != nil && len(t.Objects) == 0, path.Child("objects"), emptyFilter)
	for i, ref := range t.Objects {
		at := path.Child("objects").Index(i)
		v.require(strings.TrimSpace(ref.Name) != "", at.Child("name"), "name the object")
		v.forbid(IsPattern(ref.Namespace), at.Child("namespace"), "objects are exact; patterns go under namespaces")
	}

	narrowed := narrows(t.Names) || narrows(t.Namespaces) || t.Selector != "" || t.Where != "" ||
		t.OlderThan != nil || t.CreatedBefore != nil || len(t.Objects) > 0
	v.require(narrowed || t.All, path, "narrow it by names, namespaces, selector, olderThan, where or objects, or say all: true")
	v.forbid(narrowed && t.All, path.Child("all"), "contradicts the other filters; take out one or the other")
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

func (v *validator) resource(name string, path *field.Path) {
	if err := CheckResource(name); err != nil {
		v.add(field.Invalid(path, name, err.Error()))
	}
}
