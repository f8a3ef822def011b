package builtin

import (
	"path"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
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
