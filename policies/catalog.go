package policies

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Catalog opens policies: the built-in ones that it holds, and files. It is safe for concurrent use.
type Catalog struct {
	definitions []Definition
	noFiles     bool
}

// NewCatalog returns a catalog of the given built-in policies.
func NewCatalog(definitions ...Definition) *Catalog { return &Catalog{definitions: definitions} }

// WithoutFiles returns a catalog that never touches the file system, for policies that others name.
func (c *Catalog) WithoutFiles() *Catalog { return &Catalog{definitions: c.definitions, noFiles: true} }

// Definitions returns the built-in policies.
func (c *Catalog) Definitions() []Definition { return slices.Clone(c.definitions) }

// Names returns the names of the built-in policies.
func (c *Catalog) Names() []string {
	names := make([]string, len(c.definitions))
	for i := range c.definitions {
		names[i] = c.definitions[i].Name
	}
	return names
}

func (c *Catalog) find(name string) *Definition {
	if i := slices.Index(c.Names(), name); i >= 0 {
		return &c.definitions[i]
	}
	return nil
}

// Open returns a built-in policy, or else the one in a file, with the parameters set. It sends no request.
func (c *Catalog) Open(nameOrFile string, set map[string]string) (Policy, error) {
	l := &loader{catalog: c}
	return l.policy(l.locate(nameOrFile, ""), set)
}

// Reopen returns the policy that was saved. It reads no file.
func (c *Catalog) Reopen(saved Saved) (Policy, error) {
	src := &source{}
	switch saved.Origin {
	case "":
		src.Name, src.Text = saved.Name, saved.Source
	case OriginFile:
		if err := decodeSaved(saved.Source, src); err != nil {
			return nil, fmt.Errorf("policy %s: %w", saved.Name, err)
		}
	case OriginSteps:
		return reopenSteps(saved)
	default:
		return nil, fmt.Errorf("policy %s: its origin %q is unknown; was it saved by a newer release?", saved.Name, saved.Origin)
	}
	return (&loader{catalog: c, replay: true}).policy(src, saved.Parameters)
}

func (l *loader) policy(src *source, set map[string]string) (Policy, error) {
	p, err := l.load(src, func(parameters []Parameter) (Values, error) { return bind(parameters, set) })
	if err != nil {
		return nil, err
	}
	saved := Saved{Name: p.Name, Source: src.Text, NoBackup: p.NoBackup}
	if len(p.values) > 0 {
		saved.Parameters = p.values
	}
	if src.File != "" {
		tree, err := json.Marshal(src)
		if err != nil {
			return nil, err
		}
		saved.Origin, saved.Source = OriginFile, string(tree)
	}
	return &opened{saved: saved, rules: p.rules}, nil
}
