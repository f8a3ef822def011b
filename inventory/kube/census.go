package kube

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// Census is the metadata of everything that a deletion could take along. Events are left out.
// An object that is served under two kinds is there once, under the built-in one. Objects without a UID are only
// views of others, and are left out. A census may be shared: do not change it.
type Census struct {
	Lists []*List
	// Objects, Dependents and Contents index the lists by UID, by an owner's UID, and by namespace.
	Objects    map[types.UID]*Object
	Dependents map[types.UID][]*Object
	Contents   map[string][]*Object
	// Gaps are what could not be listed.
	Gaps []Gap
	// Catalog is what the cluster served at the time.
	Catalog *Catalog
}

// Gap is a resource whose objects are unknown. For a whole group, the resource's name is empty.
type Gap struct {
	Resource schema.GroupResource
	// Names are the resource's, and empty for a whole group.
	Names names.Resource
	Err   error
	// Listed has the namespaces in which the resource could be listed all the same.
	Listed []string
}

// Census lists every deletable resource, or every namespaced one. Callers that overlap share one scan.
func (r *Reader) Census(ctx context.Context, clusterScopedToo bool) (*Census, error) {
	scans := &r.namespacedCensuses
	if clusterScopedToo {
		scans = &r.fullCensuses
	}
	return scans.do(ctx, func() (*Census, error) {
		return r.CensusWith(r.cluster.life, CensusOptions{IncludeClusterScoped: clusterScopedToo})
	})
}

// CensusOptions fit a census to one caller.
type CensusOptions struct {
	IncludeClusterScoped bool
	// Namespaces, if there are any, are all that a census of namespaced resources has to cover. It may have more.
	// A resource that may not be listed in all namespaces is listed in these.
	Namespaces []string
	// Prefetched has lists that are under way or done, each as a function that waits for it. They are not repeated.
	Prefetched map[Query]func() (*List, error)
}

// CensusWith takes a census that is not shared.
func (r *Reader) CensusWith(ctx context.Context, options CensusOptions) (*Census, error) {
	release, _, err := r.cluster.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	s := &scan{
		CensusOptions: options, reader: r,
		reads: map[schema.GroupResource]func() ([]*List, error){},
	}
	defer s.group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	s.group.Go(func() { r.rulesIn(ctx, "") })
	// What is known to be served need not wait for discovery to confirm it.
	if known := r.catalog.Load(); known != nil {
		s.include(ctx, known)
	}
	catalog, err := r.Discover(ctx)
	if err != nil {
		return nil, err
	}
	s.include(ctx, catalog)

	c := NewCensus(catalog)
	for _, resource := range slices.SortedFunc(maps.Keys(s.reads), compareResources) {
		lists, err := s.reads[resource]()
		served, _ := catalog.Find(resource)
		gap := Gap{Resource: resource, Names: served.Names(), Err: err}
		for _, list := range lists {
			c.Add(list)
			gap.Listed = append(gap.Listed, list.Query.Namespace)
		}
		if err != nil {
			c.Gaps = append(c.Gaps, gap)
		}
	}
	if err := ctx.Err(); err != nil { // lists that were cut short are no gaps of the cluster's
		return nil, err
	}
	return c, nil
}

// NewCensus returns a census that has no objects yet.
func NewCensus(catalog *Catalog) *Census {
	c := &Census{Catalog: catalog, Objects: map[types.UID]*Object{}, Dependents: map[types.UID][]*Object{}, Contents: map[string][]*Object{}}
	for _, stale := range catalog.Stale {
		c.Gaps = append(c.Gaps, Gap{Resource: schema.GroupResource{Group: stale.Group}, Err: &APIServiceError{GroupVersion: stale}})
	}
	return c
}

// Add indexes a list.
func (c *Census) Add(list *List) {
	if skip := func(o *Object) bool { return o.UID == "" || c.Objects[o.UID] != nil }; slices.ContainsFunc(list.Items, skip) {
		list = new(*list) // a prefetched list has other readers
		list.Items = slices.DeleteFunc(slices.Clone(list.Items), skip)
	}
	c.Lists = append(c.Lists, list)
	for _, o := range list.Items {
		c.Objects[o.UID] = o
		if o.Namespace != "" {
			c.Contents[o.Namespace] = append(c.Contents[o.Namespace], o)
		}
		for _, owner := range o.OwnerReferences {
			c.Dependents[owner.UID] = append(c.Dependents[owner.UID], o)
		}
	}
}

// compareResources puts the built-in resources first.
func compareResources(a, b schema.GroupResource) int {
	switch first, second := names.IsBuiltIn(a.Group, a.Resource), names.IsBuiltIn(b.Group, b.Resource); {
	case first && !second:
		return -1
	case second && !first:
		return 1
	}
	return slices.Compare([]string{a.Group, a.Resource}, []string{b.Group, b.Resource})
}
