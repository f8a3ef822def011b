package backup

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Filter narrows a restore to the objects that meet all of its conditions. The namespace, the CRD and the volume that
// such an object needs are restored with it.
type Filter struct {
	// On is the cluster that the objects were on.
	On step.Side
	// Resources are written as for kubectl.
	Resources []string
	// Namespaces and Names may be patterns. A namespace counts as being in itself.
	Namespaces, Names []string
	Selector          labels.Selector
}

// IsSet reports whether the filter has any condition.
func (f *Filter) IsSet() bool {
	return f.On != "" || f.Selector != nil || len(f.Resources)+len(f.Namespaces)+len(f.Names) > 0
}

func (f *Filter) matches(on step.Side, o *kube.Object) bool {
	namespace := o.Namespace
	if o.Resource.Is(kube.Namespaces) {
		namespace = o.Name
	}
	return (f.On == "" || f.On == cmp.Or(on, step.Member)) &&
		(len(f.Resources) == 0 || slices.ContainsFunc(f.Resources, func(name string) bool { return means(name, o.Resource) })) &&
		(len(f.Namespaces) == 0 || namespace != "" && step.MatchAny(f.Namespaces, namespace)) &&
		(len(f.Names) == 0 || step.MatchAny(f.Names, o.Name)) &&
		(f.Selector == nil || f.Selector.Matches(labels.Set(o.Labels)))
}

func means(name string, r *kube.Resource) bool {
	if builtIn, ok := names.BuiltIn(name); ok {
		return builtIn.Group == r.Group && builtIn.Plural == r.Name
	}
	return names.Parse(name).Means(names.Resource{Group: r.Group, Version: r.Version, Plural: r.Name, Singular: strings.ToLower(r.Kind), Kind: r.Kind})
}
