package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// someMember stands for the member's name while a file is checked.
const someMember = "member-name"

// entries returns the rules for spec.steps, which shape has decoded without parameters.
func (f *file) entries(entries []Entry, shape *decoder) (Rules, error) {
	var parts []Rules
	names := map[string]int{}
	for i := range entries {
		path := stepsPath.Index(i)
		n := shape.nodes[path.String()]
		load := f.ownStep
		if entries[i].Include != "" {
			load = f.include
		}
		part, err := load(n, path)
		if err != nil {
			return Rules{}, err
		}
		for _, s := range part.Steps {
			if line, taken := names[s.Name]; taken {
				return Rules{}, f.errorf(n, path, "the step name %q is taken by line %d: give this one a name of its own", s.Name, line)
			}
			names[s.Name] = n.Line
		}
		if len(names) > MaxSteps {
			return Rules{}, f.errorf(n, path, "a policy may have %d steps at most", MaxSteps)
		}
		parts = append(parts, part)
	}
	return Sequence(parts...), nil
}

func (f *file) ownStep(n *yaml.Node, path *field.Path) (Rules, error) {
	trial := f.scope.forMember(someMember)
	s, err := f.decodeStep(n, path, f.decoder(trial, &f.loader.spent))
	rules := Rules{Steps: []step.Step{s}}
	if trial.perMember {
		rules.Remarks = []string{fmt.Sprintf("In step %s, %s stands for each member's name.", s.Name, someMember)}
		rules.Resolve = func(_ context.Context, env Env) (Resolution, error) {
			s, err := f.decodeStep(n, path, f.decoder(f.scope.forMember(env.Member.Name), new(int)))
			return Resolution{Steps: step.Resolve([]step.Step{s}, env.Now)}, err
		}
	}
	return rules, err
}

func (f *file) decodeStep(n *yaml.Node, path *field.Path, d *decoder) (step.Step, error) {
	var e Entry
	if err := d.decode(n, place{path: path}, reflect.ValueOf(&e).Elem()); err != nil {
		return step.Step{}, err
	}
	for _, name := range e.ParamsUsed() {
		if value, ok := d.scope.values[name]; ok {
			if e.Params == nil {
				e.Params = map[string]string{}
			}
			e.Params[name] = value
			d.scope.perMember = d.scope.perMember || name == MemberParameter
		}
	}
	errs := e.Validate(path)
	if e.Set != nil {
		errs = append(errs, field.Forbidden(path.Child("set"), "goes with include"))
	}
	return e.Step, d.locate(errs)
}

func (f *file) include(n *yaml.Node, path *field.Path) (Rules, error) {
	var e Entry
	d := f.decoder(f.scope, &f.loader.spent)
	if err := d.decode(n, place{path: path}, reflect.ValueOf(&e).Elem()); err != nil {
		return Rules{}, err
	}
	for pair := range slices.Chunk(follow(n).Content, 2) {
		if key := pair[0]; !slices.Contains([]string{"include", "name", "set"}, key.Value) {
			return Rules{}, f.errorf(key, path, "%s does not go with include, which takes only name and set", key.Value)
		}
	}
	src, err := f.nextInclude(e.Include)
	if err != nil {
		return Rules{}, f.errorf(n, path, "%w", err)
	}
	included, err := f.loader.load(src, func(parameters []Parameter) (Values, error) {
		// A path that is written here is relative to this file. One from a parameter has been placed already.
		for _, p := range parameters {
			if written := valueOf(valueOf(n, "set"), p.Name); p.Type == Path && written != nil &&
				strings.TrimSpace(written.Value) != "" && !strings.HasPrefix(written.Value, "${") {
				e.Set[p.Name] = relativeTo(filepath.Dir(f.name), e.Set[p.Name])
			}
		}
		return bind(parameters, e.Set)
	})
	if err != nil {
		return Rules{}, f.errorf(n, path, "%w", err)
	}
	return included.rules.Named(cmp.Or(e.Name, included.Name)), nil
}

// nextInclude returns the source of the file's next include: the saved one, or one that is yet to be read.
func (f *file) nextInclude(nameOrFile string) (*source, error) {
	if f.loader.includes++; f.loader.includes > MaxIncludes {
		return nil, fmt.Errorf("a policy may have %d includes at most", MaxIncludes)
	}
	if !f.loader.replay {
		f.source.Includes = append(f.source.Includes, f.loader.locate(nameOrFile, filepath.Dir(f.name)))
	}
	if f.included++; f.included > len(f.source.Includes) || f.source.Includes[f.included-1] == nil {
		return nil, errors.New("the saved policy lacks this include")
	}
	return f.source.Includes[f.included-1], nil
}

// valueOf returns the value of a key in a mapping, or nil.
func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	if mapping != nil {
		for pair := range slices.Chunk(follow(mapping).Content, 2) {
			if pair[0].Value == key {
				return follow(pair[1])
			}
		}
	}
	return nil
}
