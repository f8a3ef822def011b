package kube

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Census is the metadata of everything that a deletion could take along. Events are left out.
// It may be shared: do not change it.
type Census struct {
	Lists []*List
	// Objects, Dependents and Contents index the lists by UID, by an owner's UID, and by namespace.
	Objects    map[types.UID]*Object
	Dependents map[types.UID][]*Object
	Contents   map[string][]*Object
	// Gaps are what could not be listed.
	Gaps []Gap
}

// Gap is a resource whose objects are unknown. For a whole group, the resource's name is empty.
type Gap struct {
	Resource schema.GroupResource
	Err      error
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
		reads: map[Resource]func() ([]*List, error){}, included: map[schema.GroupResource]Resource{},
	}
	defer s.group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// What is known or likely to be served need not wait for discovery to confirm it.
	if known := r.catalog.Load(); known != nil {
		s.include(ctx, known)
	} else {
		s.guess(ctx)
	}
	catalog, err := r.Discover(ctx)
	if err != nil {
		return nil, err
	}
	s.include(ctx, catalog)

	c := &Census{Objects: map[types.UID]*Object{}, Dependents: map[types.UID][]*Object{}, Contents: map[string][]*Object{}}
	for _, stale := range catalog.Stale {
		c.Gaps = append(c.Gaps, Gap{Resource: schema.GroupResource{Group: stale.Group}, Err: &APIServiceError{GroupVersion: stale}})
	}
	for _, resource := range slices.SortedFunc(maps.Keys(s.included), compareResources) {
		lists, err := s.reads[s.included[resource]]()
		if err != nil {
			c.Gaps = append(c.Gaps, Gap{Resource: resource, Err: err})
			continue
		}
		for _, list := range lists {
			c.add(list)
		}
	}
	if err := ctx.Err(); err != nil { // lists that were cut short are no gaps of the cluster's
		return nil, err
	}
	return c, nil
}

func (c *Census) add(list *List) {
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

func compareResources(a, b schema.GroupResource) int {
	return slices.Compare([]string{a.Group, a.Resource}, []string{b.Group, b.Resource})
}
