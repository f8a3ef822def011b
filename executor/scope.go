package executor

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// reach is how far a census goes. Each includes those before it.
type reach int

const (
	nowhere reach = iota
	someNamespaces
	everyNamespace
	wholeCluster
)

// scope is how much of a cluster a census covers. The zero value is none.
type scope struct {
	reach      reach
	namespaces sets.Set[string]
}

// scopeFor returns the census that it takes to see what would go with the targets. The garbage collector looks for a
// namespaced owner in the dependent's own namespace alone, but a claim leads on to a volume, which may own anything.
func scopeFor(targets ...*item) scope {
	s := scope{namespaces: sets.New[string]()}
	for _, it := range targets {
		if it.Namespace == "" || it.Resource.Is(claims) {
			return scope{reach: wholeCluster}
		}
		s.reach = someNamespaces
		s.namespaces.Insert(it.Namespace)
	}
	return s
}

// covers reports whether one census can stand in for another. That of the whole cluster cannot for that of some
// namespaces: it knows more owners and gaps, so a plan, which may have it at hand, would judge otherwise than the run.
func (s scope) covers(other scope) bool {
	if other.reach != someNamespaces {
		return s.reach >= other.reach
	}
	return s.reach == everyNamespace || s.reach == someNamespaces && s.namespaces.IsSuperset(other.namespaces)
}

func (s scope) options() kube.CensusOptions {
	if s.reach == someNamespaces {
		return kube.CensusOptions{Namespaces: sets.List(s.namespaces)}
	}
	return kube.CensusOptions{IncludeClusterScoped: s.reach == wholeCluster}
}
