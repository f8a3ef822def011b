package policies

import (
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

func (c *Catalog) unknown(name string) error {
	return fmt.Errorf("there is no built-in policy %q: %s", name, choices(name, c.Names()))
}

// Open returns a built-in policy, or else the one in a file, with the parameters set. It sends no request.
func (c *Catalog) Open(nameOrFile string, set map[string]string) (Policy, error) {
	return c.open(Saved{Name: nameOrFile, Parameters: set}, true)
}

// Reopen returns the policy that was saved. It reads no file.
func (c *Catalog) Reopen(saved Saved) (Policy, error) {
	if saved.Origin == OriginSteps {
		return reopenSteps(saved)
	}
	return c.open(saved, false)
}

func (c *Catalog) open(saved Saved, read bool) (Policy, error) {
	d := c.find(saved.Name)
	if d == nil {
		return nil, c.unknown(saved.Name)
	}
	values, err := bind(d.Parameters, saved.Parameters)
	if err == nil && read && d.Read != nil {
		if c.noFiles {
			return nil, fmt.Errorf("policy %s reads files, and none can be read here", d.Name)
		}
		saved.Source, err = d.Read(values)
	}
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", d.Name, err)
	}
	rules, err := d.Build(values, saved.Source)
	if err != nil {
		return nil, fmt.Errorf("policy %s: %w", d.Name, err)
	}
	saved.Parameters = values
	return &opened{saved, rules}, nil
}
