package snapshot

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Source names a cluster: the member, the hub, or the one that a kubeconfig Secret on either of them leads to.
type Source struct {
	Side step.Side
	Via  *step.SecretKey
}

// Verb is the kind of a Read.
type Verb int

// The verbs.
const (
	// List reads Query.
	List Verb = iota
	// ListIfAllowed is List, but sends no request that is sure to be refused.
	ListIfAllowed
	// Get reads the one object that Query names.
	Get
	// WhoAmI reads the caller's identity.
	WhoAmI
	// Scan reads the metadata of every kind in Scope.
	Scan
	// Recheck asks whether the member may still be changed. If Source is the hub, only its inventory entry is read.
	Recheck
)

// Read describes one thing to read.
type Read struct {
	Verb   Verb
	Source Source
	Query  kube.Query
	Scope  *Scope
}

// Answer is the result of a Read.
type Answer struct {
	List   *kube.List
	Object *kube.Object
	User   *kube.User
	Search *Search
	Err    error
}

// Scope is how much of a cluster a search covers.
type Scope struct {
	// Cluster includes every namespace, and the objects that are in none.
	Cluster       bool
	AllNamespaces bool
	Namespaces    sets.Set[string]
}

// ScopeOf returns the scope of one namespace or, for "", of the whole cluster.
func ScopeOf(namespace string) Scope {
	if namespace == "" {
		return Scope{Cluster: true}
	}
	return Scope{Namespaces: sets.New(namespace)}
}

// Add widens the scope to cover another.
func (s *Scope) Add(other Scope) {
	s.Cluster, s.AllNamespaces = s.Cluster || other.Cluster, s.AllNamespaces || other.AllNamespaces
	if s.Namespaces == nil {
		s.Namespaces = sets.New[string]()
	}
	maps.Copy(s.Namespaces, other.Namespaces)
}

// Covers reports whether a search of this scope has all that one of the other would.
func (s *Scope) Covers(other Scope) bool {
	return s.Cluster || !other.Cluster && (s.AllNamespaces || !other.AllNamespaces && s.Namespaces.IsSuperset(other.Namespaces))
}
