package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-api/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// AbsentError says that neither discovery nor a CRD has a resource. It is an ErrAbsent.
type AbsentError struct {
	Name string
	// Doubt is set where the name may be a mistake, and says why.
	Doubt error
}

func (e *AbsentError) Error() string { return e.Name + ": " + ErrAbsent.Error() }
func (e *AbsentError) Unwrap() error { return ErrAbsent }

// Resolve returns the resource that a name means on this cluster. The name is written as for kubectl. The error is an
// *AbsentError if there is none, and lists the candidates if there are several.
func (r *Reader) Resolve(ctx context.Context, name string) (Served, error) {
	parsed := names.Parse(name)
	if builtIn, ok := names.BuiltIn(name); ok {
		parsed = names.Name{Word: builtIn.Plural, Group: builtIn.Group}
	}
	if found := r.catalog.Load().match(parsed); len(found) == 1 {
		return found[0], nil
	}
	lookup := r.startLookup(ctx, Resource{Group: parsed.Group, Name: parsed.Word})
	defer lookup.stop()
	served, _, err := lookup.resolve(ctx, false)
	return served, err
}

// ResolveException is Resolve for a name that protects something. Such a name must not match nothing by mistake, so
// it counts as absent only where nothing on the cluster suggests a typing error.
func (r *Reader) ResolveException(ctx context.Context, name string) (_ Served, found bool, _ error) {
	served, err := r.Resolve(ctx, name)
	if absent, ok := errors.AsType[*AbsentError](err); ok {
		return Served{}, false, absent.Doubt
	}
	return served, err == nil, err
}

// match returns the resources that a name can mean. An exact plural and group has no rival.
func (c *Catalog) match(name names.Name) []Served {
	if exact, ok := c.Find(schema.GroupResource{Group: name.Group, Resource: name.Word}); ok {
		return []Served{exact}
	} else if c == nil {
		return nil
	}
	var found []Served
	for _, served := range c.Resources {
		if name.Means(served.Names()) {
			found = append(found, served)
		}
	}
	return found
}

// undiscovered returns the names of the CRDs, in the name's group, that discovery does not show.
func (c *Catalog) undiscovered(crds []*Object, name names.Name) (found []string) {
	for _, crd := range crds {
		resource := schema.ParseGroupResource(crd.Name)
		if _, served := c.Find(resource); !served && name.HasGroup(resource.Group) {
			found = append(found, crd.Name)
		}
	}
	return found
}

// doubt says why a name that matches nothing may be a mistake. It returns nil if the kind is simply not installed.
func (c *Catalog) doubt(name names.Name) error {
	where := func(holds func(Served) bool) []Served {
		return slices.DeleteFunc(slices.Clone(c.Resources), func(s Served) bool { return !holds(s) })
	}
	if namesakes := where(func(s Served) bool { return name.HasWordOf(s.Names()) }); len(namesakes) > 0 {
		return fmt.Errorf("the cluster does not serve %s, but it serves %s", name, listResources(namesakes))
	}
	if !strings.Contains(name.Group, ".") {
		return fmt.Errorf("the cluster does not serve %s; only a name with its whole group, such as widgets.example.com, can be shown to be absent", name)
	}
	if siblings := where(func(s Served) bool { return s.Group == name.Group }); len(siblings) > 0 {
		return fmt.Errorf("the cluster does not serve %s, but its group has %s", name, listResources(siblings))
	}
	return nil
}

func listResources(resources []Served) string {
	const most = 10
	var all []string
	for _, served := range resources[:min(len(resources), most)] {
		all = append(all, served.String())
	}
	if len(resources) > most {
		all = append(all, "more")
	}
	return strings.Join(all, ", ")
}

// servedByCRD prefers the storage version, which needs no conversion. If the CRD serves no version, it returns the
// resource's names with the error.
func servedByCRD(o *Object) (_ Served, converts bool, _ error) {
	crd, err := Decode[apiextensionsv1.CustomResourceDefinition](o)
	if err != nil {
		return Served{}, false, err
	}
	spec := &crd.Spec
	served := Served{
		Group: spec.Group, Name: spec.Names.Plural, Kind: spec.Names.Kind,
		Singular: spec.Names.Singular, Short: spec.Names.ShortNames,
		Namespaced: spec.Scope == apiextensionsv1.NamespaceScoped, Deletable: true,
	}
	for _, version := range spec.Versions {
		if version.Served && (version.Storage || served.Version == "") {
			served.Version = version.Name
		}
	}
	if served.Version == "" {
		return served, false, fmt.Errorf("CRD %s serves no version, so its objects cannot be seen: set served: true on one", crd.Name)
	}
	return served, spec.Conversion != nil && spec.Conversion.Strategy == apiextensionsv1.WebhookConverter, nil
}

// StoresNothing reports whether an API group only computes its objects, as the metrics APIs do.
func StoresNothing(group string) bool { return strings.HasSuffix("."+group, ".metrics.k8s.io") }
