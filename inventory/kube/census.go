package kube

import (
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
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
	return scans.do(ctx, func() (*Census, error) { return r.CensusWith(r.cluster.life, clusterScopedToo, nil) })
}

// Begun has lists that are under way or done, each as a function that waits for it.
type Begun map[Query]func() (*List, error)

// CensusWith is a Census of the caller's own, which does not repeat the lists that the caller has begun.
func (r *Reader) CensusWith(ctx context.Context, clusterScopedToo bool, begun Begun) (*Census, error) {
	release, _, err := r.cluster.Reserve(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	s := &scan{reader: r, clusterScopedToo: clusterScopedToo, begun: Begun{}, counted: map[schema.GroupResource]Query{}}
	maps.Copy(s.begun, begun)
	defer s.reads.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// What is known or likely to be served need not wait for discovery to confirm it.
	if known := r.catalog.Load(); known != nil {
		s.include(ctx, known)
	} else {
		for _, resource := range likelyResources() {
			s.begin(resource, func(q Query) (*List, error) { return r.listAt(ctx, q, &resource, false) })
		}
	}
	catalog, err := r.Discover(ctx)
	if err != nil {
		return nil, err
	}
	s.include(ctx, catalog)
	return s.census(catalog), nil
}

// scan is a census in the making.
type scan struct {
	reader           *Reader
	clusterScopedToo bool
	reads            sync.WaitGroup
	begun            Begun
	// counted has the lists that belong to the census.
	counted map[schema.GroupResource]Query
}

func (s *scan) include(ctx context.Context, catalog *Catalog) {
	for _, served := range catalog.Resources {
		key := served.GroupResource()
		if _, done := s.counted[key]; done || !served.Deletable || !served.Namespaced && !s.clusterScopedToo || isEvents(key) {
			continue
		}
		s.counted[key] = Query{Resource: served.Resource}
		s.begin(served.Resource, func(q Query) (*List, error) { return s.reader.List(ctx, q) })
	}
}

func (s *scan) begin(resource Resource, read func(Query) (*List, error)) {
	q := Query{Resource: resource}
	if s.begun[q] != nil {
		return
	}
	result := sync.OnceValues(func() (*List, error) {
		list, err := read(q)
		if err != nil {
			return nil, err
		}
		for _, o := range list.Items {
			delete(o.Annotations, corev1.LastAppliedConfigAnnotation) // the bulk of most metadata
		}
		return list, nil
	})
	s.begun[q] = result
	s.reads.Go(func() { _, _ = result() })
}

func (s *scan) census(catalog *Catalog) *Census {
	c := &Census{Objects: map[types.UID]*Object{}, Dependents: map[types.UID][]*Object{}, Contents: map[string][]*Object{}}
	for _, stale := range catalog.Stale {
		c.Gaps = append(c.Gaps, Gap{Resource: schema.GroupResource{Group: stale.Group}, Err: &APIServiceError{GroupVersion: stale}})
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.counted), compareResources) {
		if list, err := s.begun[s.counted[key]](); err != nil {
			c.Gaps = append(c.Gaps, Gap{Resource: key, Err: err})
		} else {
			c.add(list)
		}
	}
	return c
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

func isEvents(resource schema.GroupResource) bool {
	return resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io")
}

func compareResources(a, b schema.GroupResource) int {
	return slices.Compare([]string{a.Group, a.Resource}, []string{b.Group, b.Resource})
}
