package kube

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// Scan is the metadata of everything that a deletion could take along. Events are left out.
// An object that is served under two kinds is there once, under the built-in one. Objects without a UID are only
// views of others, and are left out. A scan may be shared: do not change it.
type Scan struct {
	Lists []*List
	// Objects, Dependents and Contents index the lists by UID, by an owner's UID, and by namespace.
	Objects    map[types.UID]*Object
	Dependents map[types.UID][]*Object
	Contents   map[string][]*Object
	// ListErrors are what could not be listed.
	ListErrors []ListError
	// Catalog is what the cluster served at the time.
	Catalog *Catalog
}

// ListError is a resource whose objects are unknown. For a whole group, the resource's name is empty.
type ListError struct {
	Resource schema.GroupResource
	// Names are the resource's, and empty for a whole group.
	Names names.Resource
	Err   error
	// Listed has the namespaces in which the resource could be listed all the same.
	Listed []string
}

// Scan lists every deletable resource, or every namespaced one. Callers that overlap share one scan.
func (r *Reader) Scan(ctx context.Context, clusterScopedToo bool) (*Scan, error) {
	scans := &r.namespacedScans
	if clusterScopedToo {
		scans = &r.fullScans
	}
	return scans.do(ctx, func() (*Scan, error) {
		return r.ScanWith(r.cluster.life, ScanOptions{IncludeClusterScoped: clusterScopedToo})
	})
}

// PrepareScan asks what is served and what the caller may list, which saves the first scan a round trip.
func (r *Reader) PrepareScan(ctx context.Context) {
	var rules sync.WaitGroup
	defer rules.Wait()
	rules.Go(func() { r.rulesIn(ctx, "") })
	if r.catalog.Load() == nil {
		_, _ = r.discover(ctx) // a scan asks again, and reports the error
	}
}

// ScanOptions fit a scan to one caller.
type ScanOptions struct {
	IncludeClusterScoped bool
	// Namespaces, if there are any, are all that a scan of namespaced resources has to cover. It may have more.
	// A resource that may not be listed in all namespaces is listed in these.
	Namespaces []string
	// Prefetched has lists that are under way or done, each as a function that waits for it. They are not repeated.
	Prefetched map[Query]func() (*List, error)
	// Held has lists that the caller holds. The scan shares their objects that have not changed, to save memory.
	Held []*List
}

// ScanWith takes a scan that is not shared.
func (r *Reader) ScanWith(ctx context.Context, options ScanOptions) (*Scan, error) {
	release, _, err := r.cluster.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	s := &scanner{
		ScanOptions: options, reader: r,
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

	c := NewScan(catalog)
	for _, resource := range slices.SortedFunc(maps.Keys(s.reads), compareResources) {
		lists, err := s.reads[resource]()
		served, _ := catalog.Find(resource)
		failed := ListError{Resource: resource, Names: served.Names(), Err: err}
		for _, list := range lists {
			c.Add(list)
			failed.Listed = append(failed.Listed, list.Query.Namespace)
		}
		if err != nil {
			c.ListErrors = append(c.ListErrors, failed)
		}
	}
	if err := ctx.Err(); err != nil { // lists that were cut short are no fault of the cluster
		return nil, err
	}
	return c, nil
}

// NewScan returns a scan that has no objects yet.
func NewScan(catalog *Catalog) *Scan {
	c := &Scan{Catalog: catalog, Objects: map[types.UID]*Object{}, Dependents: map[types.UID][]*Object{}, Contents: map[string][]*Object{}}
	for _, stale := range catalog.Stale {
		c.ListErrors = append(c.ListErrors, ListError{Resource: schema.GroupResource{Group: stale.Group}, Err: &APIServiceError{GroupVersion: stale}})
	}
	return c
}

// Add indexes a list.
func (c *Scan) Add(list *List) {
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
