package policies

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var (
	specPath      = field.NewPath("spec")
	stepsPath     = specPath.Child("steps")
	parameterName = regexp.MustCompile(`^[a-zA-Z]\w{0,62}$`)
)

// file turns one policy file into rules.
type file struct {
	*parsed
	loader *loader
	source *source
	scope  *scope
	// included counts the includes that have been loaded.
	included int
}

func (f *file) decoder(s *scope, spent *int) *decoder {
	return &decoder{parsed: f.parsed, scope: s, spent: spent, nodes: map[string]*yaml.Node{}}
}

// load reads the file twice: for its shape and its parameters, and then with their values.
func (f *file) load(bind binder) (*loaded, error) {
	var document Document
	shape := f.decoder(nil, new(int))
	if err := shape.decode(f.root, place{}, reflect.ValueOf(&document).Elem()); err != nil {
		return nil, err
	}
	if err := shape.locate(validateHead(&document)); err != nil {
		return nil, err
	}
	spec := &document.Spec
	for i := range spec.Parameters {
		if p := &spec.Parameters[i]; p.Type == Path && p.Default != "" {
			p.Default = relativeTo(filepath.Dir(f.name), p.Default)
		}
	}

	p := &loaded{Name: document.Metadata.Name, Summary: spec.Description, Parameters: spec.Parameters}
	p.NoBackup = spec.Backup != nil && !*spec.Backup
	var err error
	if p.values, err = bind(p.Parameters); err != nil {
		return p, fmt.Errorf("%s: %w", f.name, err)
	}
	f.scope = newScope(p.Parameters, p.values)
	if p.rules, err = f.entries(spec.Steps, shape); err != nil || spec.Members == "" {
		return p, err
	}
	if err := f.restrict(p, spec.Members); err != nil {
		path := specPath.Child("members")
		return p, f.errorf(shape.nodes[path.String()], path, "%w", err)
	}
	return p, nil
}

// restrict narrows the policy to the members that a selector matches.
func (f *file) restrict(p *loaded, members string) (err error) {
	if p.members, err = f.scope.substitute(members, "members"); err != nil {
		return err
	}
	selector, err := labels.Parse(p.members)
	if err != nil {
		return err
	}
	steps := p.rules
	p.rules.Eligible = func(m Member, now time.Time) error {
		if !selector.Matches(labels.Set(m.Labels)) {
			return fmt.Errorf("policy %s is for members with %s", p.Name, p.members)
		}
		return steps.eligible(m, now)
	}
	return nil
}

func validateHead(d *Document) (errs field.ErrorList) {
	if d.APIVersion != APIVersion {
		errs = append(errs, field.NotSupported(field.NewPath("apiVersion"), d.APIVersion, []string{APIVersion}))
	}
	if d.Kind != Kind {
		errs = append(errs, field.NotSupported(field.NewPath("kind"), d.Kind, []string{Kind}))
	}
	if err := Name.check(d.Metadata.Name); err != nil {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), field.OmitValueType{}, err.Error()))
	}
	parameters, path := d.Spec.Parameters, specPath.Child("parameters")
	if len(parameters) > MaxParameters {
		return append(errs, field.TooMany(path, len(parameters), MaxParameters))
	}
	for i := range parameters {
		if err := validateParameter(&parameters[i], parameters[:i], path.Index(i)); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func validateParameter(p *Parameter, earlier []Parameter, path *field.Path) *field.Error {
	switch {
	case !parameterName.MatchString(p.Name):
		return field.Invalid(path.Child("name"), p.Name, "start with a letter, and use only letters, digits and _")
	case p.Name == MemberParameter:
		return field.Invalid(path.Child("name"), p.Name, "this is always the member's name: choose another")
	case slices.ContainsFunc(earlier, func(other Parameter) bool { return other.Name == p.Name }):
		return field.Duplicate(path.Child("name"), p.Name)
	case p.Type != "" && !slices.Contains(Types(), p.Type):
		return field.NotSupported(path.Child("type"), p.Type, Types())
	case reference.MatchString(p.Default):
		return field.Invalid(path.Child("default"), p.Default, "a default cannot use another parameter")
	}
	if err := p.check(p.Default); p.Default != "" && err != nil {
		return field.Invalid(path.Child("default"), field.OmitValueType{}, err.Error())
	}
	return nil
}
