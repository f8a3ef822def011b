package policies

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Description is what can be said about a policy without a cluster.
type Description struct {
	Name    string `json:"name"`
	Summary string `json:"summary,omitempty"`
	// Members is the selector in a policy file.
	Members    string      `json:"members,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"`
	// Values are the ones that were set, and the defaults.
	Values Values `json:"values,omitempty"`
	// Steps are missing where they come from a file that was not given.
	Steps       []step.Step  `json:"steps,omitempty"`
	Permissions []Permission `json:"permissions,omitempty"`
	Remarks     []string     `json:"remarks,omitempty"`
	// Unset lists the required parameters that have no value.
	Unset []string `json:"unset,omitempty"`
}

// Describe checks a policy as Open does, except that a required parameter may be left unset.
func (c *Catalog) Describe(nameOrFile string, set map[string]string) (*Description, error) {
	var d Description
	var standIns []string
	errNoFile := errors.New("a path is unset")
	l := &loader{catalog: c}
	p, err := l.load(l.locate(nameOrFile, ""), func(parameters []Parameter) (Values, error) {
		filled, lacksFile := Values{}, false
		maps.Copy(filled, set)
		for _, p := range parameters {
			if _, isSet := set[p.Name]; !isSet && p.Required() && set[p.OrElse] == "" {
				filled[p.Name], lacksFile = p.standIn(), lacksFile || p.Type == Path
				d.Unset, standIns = append(d.Unset, p.Name), append(standIns, p.Name+"="+p.standIn())
			}
		}
		values, err := bind(parameters, filled)
		d.Values = maps.Clone(values)
		if err == nil && lacksFile {
			err = errNoFile
		}
		return values, err
	})
	switch {
	case errors.Is(err, errNoFile):
		d.Remarks = []string{"The steps and permissions depend on a file: set " + strings.Join(d.Unset, ", ") + " to see them."}
	case err != nil && standIns != nil:
		return nil, fmt.Errorf("%w (checked with %s, since --set gave no value)", err, strings.Join(standIns, ", "))
	case err != nil:
		return nil, err
	default:
		d.Members, d.Steps, d.Permissions, d.Remarks = p.members, p.rules.Steps, p.rules.permissions(), p.rules.Remarks
		if standIns != nil {
			d.Remarks = append(d.Remarks, "Without --set, it is shown with "+strings.Join(standIns, ", ")+".")
		}
	}
	for _, name := range d.Unset {
		delete(d.Values, name)
	}
	d.Name, d.Summary, d.Parameters = p.Name, p.Summary, p.Parameters
	return &d, nil
}

// standIn returns a value with which a policy can be checked and shown.
func (p *Parameter) standIn() string {
	switch {
	case p.Example != "":
		return p.Example
	case len(p.OneOf) > 0:
		return p.OneOf[0]
	case p.Type == Bool:
		return "false"
	case p.Type == Duration:
		return "1h"
	default:
		return "example" // passes for a name, a namespace, a label and a resource
	}
}
