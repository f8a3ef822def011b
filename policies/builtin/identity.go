package builtin

import (
	"context"
	"errors"
	"fmt"
	"path"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// identity names an object by its kind, as a manifest or an inventory does.
type identity struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (id identity) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: id.Group, Kind: id.Kind}
}

func (id identity) String() string { return id.Kind + " " + path.Join(id.Namespace, id.Name) }

func (id identity) leftover(reason string) step.Leftover {
	return step.Leftover{Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name, Reason: reason}
}

func identityOf(o *kube.Object) identity {
	return identity{Group: o.Resource.Group, Kind: o.Resource.Kind, Namespace: o.Namespace, Name: o.Name}
}

// kindIndex finds the resource of a kind on one cluster.
type kindIndex struct {
	reader  *kube.Reader
	catalog *kube.Catalog
	served  map[schema.GroupKind]kube.Served
	// undiscovered are the CRDs that discovery does not show, by group.
	undiscovered map[string][]string
}

func newKindIndex(ctx context.Context, reader *kube.Reader, definitions []*kube.Object) (*kindIndex, error) {
	catalog, err := reader.Discover(ctx)
	if err != nil {
		return nil, err
	}
	index := &kindIndex{reader, catalog, map[schema.GroupKind]kube.Served{}, map[string][]string{}}
	for _, served := range catalog.Resources {
		if served.Deletable {
			index.served[schema.GroupKind{Group: served.Group, Kind: served.Kind}] = served
		}
	}
	for _, crd := range definitions {
		resource := schema.ParseGroupResource(crd.Name)
		if _, found := catalog.Find(resource); !found {
			index.undiscovered[resource.Group] = append(index.undiscovered[resource.Group], crd.Name)
		}
	}
	return index, nil
}

// find returns kube.ErrAbsent only where neither discovery nor a CRD has the kind.
func (x *kindIndex) find(ctx context.Context, kind schema.GroupKind) (kube.Served, error) {
	if served, found := x.served[kind]; found {
		return served, nil
	}
	if err := x.catalog.Unavailable(kind.Group); err != nil {
		return kube.Served{}, err
	}
	for _, name := range x.undiscovered[kind.Group] {
		o, err := x.reader.Get(ctx, kube.CRDs, "", name)
		if errors.Is(err, kube.ErrNotFound) {
			continue
		} else if err != nil {
			return kube.Served{}, err
		}
		crd, err := kube.Decode[apiextensionsv1.CustomResourceDefinition](o)
		if err != nil {
			return kube.Served{}, err
		}
		x.served[schema.GroupKind{Group: kind.Group, Kind: crd.Spec.Names.Kind}] = kube.Served{
			Resource:   kube.Resource{Group: kind.Group, Name: crd.Spec.Names.Plural},
			Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
		}
	}
	delete(x.undiscovered, kind.Group)
	if served, found := x.served[kind]; found {
		return served, nil
	}
	return kube.Served{}, fmt.Errorf("%s: %w", kind, kube.ErrAbsent)
}

// exactTargets gathers objects into one target for each resource, in the order of first mention.
type exactTargets []step.Target

func (e *exactTargets) add(resource kube.Resource, ref step.ObjectRef) {
	name := resource.String()
	for i := range *e {
		if t := &(*e)[i]; t.Resource == name {
			t.Objects = append(t.Objects, ref)
			return
		}
	}
	target := targetOf(resource)
	target.Objects = []step.ObjectRef{ref}
	*e = append(*e, target)
}

// names returns the names that are listed for a resource.
func (e exactTargets) names(resource string) (names []string) {
	for _, t := range e {
		if step.ParseResource(t.Resource) == step.ParseResource(resource) {
			for _, ref := range t.Objects {
				names = append(names, ref.Name)
			}
		}
	}
	return names
}

func enumerate(items []string) string { return prose.List(items) }
