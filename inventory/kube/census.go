package kube

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration"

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
	return scans.do(ctx, func() (*Census, error) { return r.scan(r.cluster.life, clusterScopedToo) })
}

func (r *Reader) scan(ctx context.Context, clusterScopedToo bool) (*Census, error) {
	type outcome struct {
		list *List
		err  error
	}
	var lists sync.WaitGroup
	outcomes := map[schema.GroupResource]*outcome{}
	start := func(catalog *Catalog) {
		for _, served := range catalog.Resources {
			key := served.GroupResource()
			if outcomes[key] != nil || !served.Deletable || !served.Namespaced && !clusterScopedToo || isEvents(key) {
				continue
			}
			o := &outcome{}
			outcomes[key] = o
			lists.Go(func() { o.list, o.err = r.List(ctx, Query{Resource: served.Resource}) })
		}
	}
	// The resources that are known already need not wait for discovery to confirm them.
	if known := r.catalog.Load(); known != nil {
		start(known)
	}
	catalog, err := r.Discover(ctx)
	if err == nil {
		start(catalog)
	}
	lists.Wait()
	if err != nil {
		return nil, err
	}

	census := &Census{Objects: map[types.UID]*Object{}, Dependents: map[types.UID][]*Object{}, Contents: map[string][]*Object{}}
	for _, stale := range catalog.Stale {
		census.Gaps = append(census.Gaps, Gap{Resource: schema.GroupResource{Group: stale.Group}, Err: &APIServiceError{GroupVersion: stale}})
	}
	for _, key := range slices.SortedFunc(maps.Keys(outcomes), compareResources) {
		o := outcomes[key]
		if o.err != nil {
			census.Gaps = append(census.Gaps, Gap{Resource: key, Err: o.err})
			continue
		}
		census.add(o.list)
	}
	return census, nil
}

func (c *Census) add(list *List) {
	c.Lists = append(c.Lists, list)
	for _, o := range list.Items {
		delete(o.Annotations, lastAppliedAnnotation) // the bulk of most metadata
		c.Objects[o.UID] = o
		if o.Namespace != "" {
			c.Contents[o.Namespace] = append(c.Contents[o.Namespace], o)
		}
		for _, owner := range o.OwnerReferences {
			c.Dependents[owner.UID] = append(c.Dependents[owner.UID], o)
		}
	}
}

func isEvents(resource schema.GroupResource) bool {
	return resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io")
}

func compareResources(a, b schema.GroupResource) int {
	return slices.Compare([]string{a.Group, a.Resource}, []string{b.Group, b.Resource})
}
