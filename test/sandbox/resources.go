package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

type resource struct {
	schema.GroupVersionResource
	kind       string
	namespaced bool
}

// resources remembers every resource that a cluster has served during a lease. An object whose CRD has gone then
// counts as gone, while a misspelt resource is still an error.
type resources struct {
	discovery discovery.DiscoveryInterface

	mu    sync.Mutex
	known []resource
}

func (r *resources) named(name string) (resource, error) {
	return r.find(name, func(candidate resource) bool {
		return name == candidate.Resource || name == candidate.GroupResource().String()
	})
}

func (r *resources) ofKind(kind schema.GroupVersionKind) (resource, error) {
	found, err := r.find(kind.String(), func(candidate resource) bool {
		return candidate.Group == kind.Group && candidate.kind == kind.Kind
	})
	found.Version = kind.Version
	return found, err
}

func (r *resources) find(what string, matches func(resource) bool) (resource, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(r.known, matches) {
		served, err := r.served()
		if err != nil {
			return resource{}, err
		}
		r.known = append(r.known, served...)
	}
	if i := slices.IndexFunc(r.known, matches); i >= 0 {
		return r.known[i], nil
	}
	return resource{}, fmt.Errorf("the cluster has never served %q", what)
}

// prefer makes lookups find this version of a resource.
func (r *resources) prefer(preferred resource) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = slices.Insert(r.known, 0, preferred)
}

// served lists each group's preferred version first, and skips groups whose APIService is dead.
func (r *resources) served() ([]resource, error) {
	_, lists, err := r.discovery.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var served []resource
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, entry := range list.APIResources {
			if !strings.Contains(entry.Name, "/") {
				served = append(served, resource{version.WithResource(entry.Name), entry.Kind, entry.Namespaced})
			}
		}
	}
	// Discovery's order varies; with the core group first, "events" always means the same.
	slices.SortStableFunc(served, func(a, b resource) int { return strings.Compare(a.Group, b.Group) })
	return served, nil
}
