package kube

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// Served is a resource that a cluster serves.
type Served struct {
	Resource
	Singular   string
	Short      []string
	Namespaced bool
	// MultiVersion says that it is served in several versions, between which a webhook may convert.
	MultiVersion bool
	// Deletable says that its objects can be listed and deleted.
	Deletable bool
}

// Names returns every name that the resource goes by.
func (s Served) Names() names.Resource {
	return names.Resource{Group: s.Group, Version: s.Version, Plural: s.Name, Singular: s.Singular, Kind: s.Kind, Short: s.Short}
}

// Catalog is what discovery says.
type Catalog struct {
	// Resources has each resource once, at its preferred version.
	Resources []Served
	// Stale lists the aggregated APIs that do not answer. What they hold is unknown.
	Stale []schema.GroupVersion

	index map[schema.GroupResource]int
}

// Find looks a resource up. A nil Catalog has none.
func (c *Catalog) Find(resource schema.GroupResource) (Served, bool) {
	if c != nil {
		if i, ok := c.index[resource]; ok {
			return c.Resources[i], true
		}
	}
	return Served{}, false
}

// lacks reports whether the catalog shows a resource to be absent. A nil Catalog shows nothing.
func (c *Catalog) lacks(resource Resource) bool {
	_, served := c.Find(resource.GroupResource())
	return c != nil && !served && c.Unavailable(resource.Group) == nil
}

// Unavailable returns an *APIServiceError if part of the group is stale.
func (c *Catalog) Unavailable(group string) error {
	for _, stale := range c.Stale {
		if stale.Group == group {
			return &APIServiceError{GroupVersion: stale}
		}
	}
	return nil
}

// LastCatalog returns what the cluster served when it was last asked, or nil.
func (r *Reader) LastCatalog() *Catalog { return r.catalog.Load() }

// Discover asks the cluster what it serves now.
func (r *Reader) Discover(ctx context.Context) (*Catalog, error) {
	return r.discoveries.do(ctx, func() (*Catalog, error) { return r.discover(r.cluster.life) })
}

func (r *Reader) discover(ctx context.Context) (*Catalog, error) {
	var (
		lists [2]apidiscoveryv2.APIGroupDiscoveryList
		group errgroup.Group
	)
	for i, path := range []string{"/api", "/apis"} {
		group.Go(func() error {
			err := r.cluster.do(ctx, &request{
				verb: "get", method: http.MethodGet, path: path, accept: acceptDiscovery, read: decodeMessageInto(&lists[i]),
			})
			if err == nil && lists[i].Kind != "APIGroupDiscoveryList" {
				return errors.New("the server has no aggregated discovery: it needs Kubernetes 1.30 or later")
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	catalog := newCatalog(append(lists[0].Items, lists[1].Items...))
	r.catalog.Store(catalog)
	return catalog, nil
}

func newCatalog(groups []apidiscoveryv2.APIGroupDiscovery) *Catalog {
	c := &Catalog{index: map[schema.GroupResource]int{}}
	for _, group := range groups {
		for _, version := range group.Versions {
			if version.Freshness == apidiscoveryv2.DiscoveryFreshnessStale {
				c.Stale = append(c.Stale, schema.GroupVersion{Group: group.Name, Version: version.Version})
				continue
			}
			for _, found := range version.Resources {
				key := schema.GroupResource{Group: group.Name, Resource: found.Resource}
				if i, seen := c.index[key]; seen {
					c.Resources[i].MultiVersion = true
					continue
				} else if found.ResponseKind == nil {
					continue
				}
				c.index[key] = len(c.Resources)
				c.Resources = append(c.Resources, Served{
					Group: group.Name, Version: version.Version, Name: found.Resource, Kind: found.ResponseKind.Kind,
					Singular:   found.SingularResource,
					Short:      found.ShortNames,
					Namespaced: found.Scope == apidiscoveryv2.ScopeNamespace,
					Deletable:  slices.Contains(found.Verbs, "list") && slices.Contains(found.Verbs, "delete"),
				})
			}
		}
	}
	return c
}
