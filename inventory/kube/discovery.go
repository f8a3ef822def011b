package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Served is a resource that a cluster serves.
type Served struct {
	Resource
	Namespaced bool
	// Deletable says that its objects can be listed and deleted.
	Deletable bool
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

// Unavailable returns an *APIServiceError if part of the group is stale.
func (c *Catalog) Unavailable(group string) error {
	for _, stale := range c.Stale {
		if stale.Group == group {
			return &APIServiceError{GroupVersion: stale}
		}
	}
	return nil
}

// Discover asks the cluster what it serves now.
func (r *Reader) Discover(ctx context.Context) (*Catalog, error) {
	return r.discoveries.do(ctx, func() (*Catalog, error) {
		var (
			lists [2]apidiscoveryv2.APIGroupDiscoveryList
			group errgroup.Group
		)
		for i, path := range []string{"/api", "/apis"} {
			group.Go(func() error {
				err := r.cluster.do(r.cluster.life, &request{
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
	})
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
				if _, seen := c.index[key]; seen || found.ResponseKind == nil {
					continue
				}
				c.index[key] = len(c.Resources)
				c.Resources = append(c.Resources, Served{
					Resource:   Resource{Group: group.Name, Version: version.Version, Name: found.Resource, Kind: found.ResponseKind.Kind},
					Namespaced: found.Scope == apidiscoveryv2.ScopeNamespace,
					Deletable:  slices.Contains(found.Verbs, "list") && slices.Contains(found.Verbs, "delete"),
				})
			}
		}
	}
	return c
}

// resolve finds the version to read a resource by, or ErrAbsent. The CRD is consulted where discovery does
// not have the resource, or is in doubt; converts says that it has a conversion webhook.
func (r *Reader) resolve(ctx context.Context, resource schema.GroupResource, doubt bool) (_ Served, converts bool, _ error) {
	catalog, err := r.Discover(ctx)
	if err != nil {
		return Served{}, false, err
	}
	served, discovered := catalog.Find(resource)
	if discovered && !doubt {
		return served, false, nil
	}
	if err := catalog.Unavailable(resource.Group); err != nil && !discovered {
		return Served{}, false, err
	}
	crd, err := r.Get(ctx, CRDs, "", resource.String())
	switch {
	case err == nil:
		return servedByCRD(crd)
	case discovered:
		return served, false, nil
	case errors.Is(err, ErrNotFound):
		return Served{}, false, fmt.Errorf("%s: %w", resource, ErrAbsent)
	default:
		return Served{}, false, err
	}
}

// servedByCRD prefers the storage version, which needs no conversion.
func servedByCRD(o *Object) (_ Served, converts bool, _ error) {
	crd, err := Decode[apiextensionsv1.CustomResourceDefinition](o)
	if err != nil {
		return Served{}, false, err
	}
	spec := &crd.Spec
	served := Served{
		Resource:   Resource{Group: spec.Group, Name: spec.Names.Plural, Kind: spec.Names.Kind},
		Namespaced: spec.Scope == apiextensionsv1.NamespaceScoped,
		Deletable:  true,
	}
	for _, version := range spec.Versions {
		if version.Served && (version.Storage || served.Version == "") {
			served.Version = version.Name
		}
	}
	if served.Version == "" {
		return Served{}, false, fmt.Errorf("CRD %s serves no version, so its objects cannot be seen: set served: true on one", crd.Name)
	}
	return served, spec.Conversion != nil && spec.Conversion.Strategy == apiextensionsv1.WebhookConverter, nil
}
