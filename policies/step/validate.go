package step

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks steps without a cluster. Each error carries its field's path below the given one.
func Validate(steps []Step, path *field.Path) field.ErrorList {
	var v validator
	names := map[string]bool{}
	for i := range steps {
		s, at := &steps[i], path.Index(i)
		if names[s.Name] {
			v.add(field.Duplicate(at.Child("name"), s.Name))
		}
		names[s.Name] = true
		v.step(s, at)
	}
	return v.errs
}

// Validate checks one step, which is at the given path.
func (s *Step) Validate(path *field.Path) field.ErrorList {
	var v validator
	v.step(s, path)
	return v.errs
}

type validator struct {
	errs field.ErrorList
	// params are those of the step that is being checked.
	params map[string]string
}

func (v *validator) add(errs ...*field.Error) { v.errs = append(v.errs, errs...) }

func (v *validator) require(ok bool, path *field.Path, detail string) {
	if !ok {
		v.add(field.Required(path, detail))
	}
}

func (v *validator) forbid(bad bool, path *field.Path, detail string) {
	if bad {
		v.add(field.Forbidden(path, detail))
	}
}

func oneOf[T ~string](v *validator, value T, path *field.Path, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		v.add(field.NotSupported(path, value, allowed))
	}
}

func (v *validator) step(s *Step, path *field.Path) {
	v.params = s.Params
	v.require(strings.TrimSpace(s.Name) != "", path.Child("name"), "name the step")
	oneOf(v, s.On, path.Child("on"), Member, Hub)

	verb, targets := s.Action()
	v.require(len(targets)+len(s.Create) > 0, path, "a step needs targets under delete, release or mark")
	v.forbid(len(s.Delete)+len(s.Release)+len(s.Mark) > len(targets), path, "a step has only one of delete, release and mark")
	for i := range targets {
		v.target(&targets[i], path.Child(string(verb)).Index(i))
	}

	for i := range s.Create {
		v.creation(&s.Create[i], path.Child("create").Index(i))
	}
	for i := range s.Contents {
		v.target(&s.Contents[i], path.Child("contents").Index(i))
	}
	v.require(verb != Release || len(s.Finalizers) > 0, path.Child("finalizers"), "name the finalizers to release")
	v.forbid(verb != Release && s.Finalizers != nil, path.Child("finalizers"), "goes with release; for delete, use force.finalizers")
	v.names(s.Finalizers, path.Child("finalizers"))
	for i, name := range s.Finalizers {
		v.forbid(IsPattern(name) && !strings.ContainsFunc(name, unicode.IsLetter), path.Child("finalizers").Index(i),
			"release needs no --force, so name whose finalizers it takes, as in example.com/*")
	}
	v.forbid(s.HasGroupPattern() && (s.Needs(Hub) || slices.ContainsFunc(s.Unless, func(g Guard) bool { return g.Via != nil })), path,
		"a pattern in resource works only in a step that looks at the member alone: name each resource")
	v.marks(s, verb, path)

	for i := range s.Unless {
		v.guard(&s.Unless[i], path.Child("unless").Index(i))
	}
	for i := range s.Removes {
		v.removal(&s.Removes[i], path.Child("removes").Index(i))
	}
	for i := range s.Spares {
		v.target(&s.Spares[i], path.Child("spares").Index(i))
	}
	v.controller(s, verb, path)
	for i, mark := range s.Keep {
		v.add(metavalidation.ValidateLabelName(mark.Key, path.Child("keep").Index(i).Child("key"))...)
	}
	for i, resource := range s.Owns {
		v.resource(resource, path.Child("owns").Index(i))
	}
	v.record(s.Record, targets, path.Child("record"))
	if s.Force != nil {
		v.force(s.Force, verb, path.Child("force"))
	}
}

func (v *validator) marks(s *Step, verb Verb, path *field.Path) {
	marks := len(s.Labels) + len(s.Annotations) + len(s.Enable)
	v.require(verb != Mark || marks > 0, path.Child("labels"), "give the labels or annotations to set")
	v.forbid(verb != Mark && marks > 0, path, "labels and annotations go with mark; to filter by labels, use a target's selector")
	v.add(metavalidation.ValidateLabels(s.Labels, path.Child("labels"))...)
	v.add(apivalidation.ValidateAnnotations(s.Annotations, path.Child("annotations"))...)
	for i, name := range s.Enable {
		v.forbid(len(content.IsCIdentifier(name)) > 0, path.Child("enable").Index(i), "name a field directly under spec, such as suspend")
	}
}

// controller checks what a step says about the controller of its targets.
func (v *validator) controller(s *Step, verb Verb, path *field.Path) {
	for i := range s.Hints {
		v.hint(&s.Hints[i], verb, path.Child("hints").Index(i))
	}
	v.forbid(verb != Delete && len(s.Orphans) > 0, path, "orphans go with delete")
	for i, orphan := range s.Orphans {
		at := path.Child("orphans").Index(i)
		v.require(orphan.Where != "" && orphan.Reason != "", at, "give where and reason")
		v.condition(orphan.Where, at.Child("where"))
	}
	for i := range s.Remains {
		r, at := &s.Remains[i], path.Child("remains").Index(i)
		v.require(r.Reason != "", at.Child("reason"), "say why the objects stay")
		v.target(&r.Objects, at.Child("objects"))
		oneOf(v, r.On, at.Child("on"), Member, Hub)
	}
}

func (v *validator) guard(g *Guard, path *field.Path) {
	v.target(&g.Exists, path.Child("exists"))
	v.expr(g.Match, path.Child("match"))
	oneOf(v, g.Then, path.Child("then"), Block, Keep, Skip)
	oneOf(v, g.On, path.Child("on"), Member, Hub)
	v.require(g.Via == nil || g.Via.Namespace != "" && g.Via.Name != "", path.Child("via"), "give the Secret's namespace and name")
}

func (v *validator) removal(r *Removal, path *field.Path) {
	v.target(&r.Objects, path.Child("objects"))
	v.expr(r.Match, path.Child("match"))
	oneOf(v, r.On, path.Child("on"), Member, Hub)
}

func (v *validator) force(f *Force, verb Verb, path *field.Path) {
	v.forbid(verb != Delete && len(f.Finalizers)+len(f.First) > 0, path, "finalizers and first go with delete")
	v.names(f.Finalizers, path.Child("finalizers"))
	v.names(f.Webhooks, path.Child("webhooks"))
	for i := range f.First {
		at := path.Child("first").Index(i)
		v.target(&f.First[i].Target, at)
		v.names(f.First[i].Finalizers, at.Child("finalizers"))
		v.record(f.First[i].Record, []Target{f.First[i].Target}, at.Child("record"))
	}
}

func (v *validator) record(fields map[string]string, from []Target, path *field.Path) {
	secrets := slices.ContainsFunc(from, func(t Target) bool { return t.is("secrets") })
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		v.forbid(secrets && !publicInSecret.MatchString(fields[name]), path.Child(name),
			"a report holds no Secret data: record only .type or .metadata.labels")
		if _, err := parsePath(fields[name]); err != nil {
			v.add(field.Invalid(path.Child(name), fields[name], err.Error()))
		}
	}
}

func (v *validator) expr(source string, path *field.Path) *Expr {
	if source == "" {
		return nil
	}
	e, err := Compile(source)
	if err != nil {
		v.add(field.Invalid(path, field.OmitValueType{}, err.Error()))
		return nil
	}
	names, exact := e.params()
	v.forbid(!exact, path, "read a parameter as params.name")
	for _, name := range names {
		_, known := v.params[name]
		v.require(known, path, "there is no parameter "+name)
	}
	return e
}
