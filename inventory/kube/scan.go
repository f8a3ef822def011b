package kube

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
)

// objectsPerRequest is about how many objects take as long to read as one more request does.
const objectsPerRequest = 100

// scan is the reads of one census.
type scan struct {
	CensusOptions
	reader *Reader
	group  sync.WaitGroup
	reads  map[Resource]func() ([]*List, error)
	// included has the resources that belong to the census. Any other read was a wrong guess.
	included map[schema.GroupResource]Resource
}

type lister func(context.Context, Query) (*List, error)

// guess starts on the resources that are likely to be served.
func (s *scan) guess(ctx context.Context) {
	s.begin(ctx, likelyResources(), func(ctx context.Context, q Query) (*List, error) {
		return s.reader.listAt(ctx, q, new(q.Resource), false)
	})
}

// include starts on what the census needs of a catalog.
func (s *scan) include(ctx context.Context, catalog *Catalog) {
	var resources []Resource
	for _, served := range catalog.Resources {
		key := served.GroupResource()
		if _, done := s.included[key]; !done && served.Deletable && (served.Namespaced || s.IncludeClusterScoped) && !isEvents(key) {
			s.included[key], resources = served.Resource, append(resources, served.Resource)
		}
	}
	s.begin(ctx, resources, s.reader.List)
}

// begin reads resources in the background. A cluster may have thousands, so not each gets a goroutine at once.
func (s *scan) begin(ctx context.Context, resources []Resource, list lister) {
	var queue []func() ([]*List, error)
	for _, resource := range resources {
		if s.reads[resource] == nil {
			s.reads[resource] = sync.OnceValues(func() ([]*List, error) { return s.read(ctx, Query{Resource: resource}, withoutLastApplied(list)) })
			queue = append(queue, s.reads[resource])
		}
	}
	s.group.Go(func() {
		workqueue.ParallelizeUntil(ctx, s.reader.cluster.MaxInflight(), len(queue), func(i int) {
			_, _ = queue[i]() // the census asks again
		})
	})
}

// read lists a resource in one go, as most have few objects. If it has many, and few namespaces matter, it lists those.
func (s *scan) read(ctx context.Context, q Query, list lister) ([]*List, error) {
	if prefetched := s.Prefetched[q]; prefetched != nil {
		all, err := prefetched()
		return []*List{all}, err
	}
	if few := objectsPerRequest * len(s.Namespaces); few < metadataPageSize && !s.IncludeClusterScoped {
		q.atMost = few
	}
	if all, err := list(ctx, q); !errors.Is(err, errTooMany) {
		return []*List{all}, err
	}
	lists := make([]*List, len(s.Namespaces))
	var group errgroup.Group
	for i, namespace := range s.Namespaces {
		group.Go(func() (err error) {
			lists[i], err = list(ctx, Query{Resource: q.Resource, Namespace: namespace})
			return err
		})
	}
	return lists, group.Wait()
}

// withoutLastApplied drops the annotation that is the bulk of most metadata.
func withoutLastApplied(list lister) lister {
	return func(ctx context.Context, q Query) (*List, error) {
		found, err := list(ctx, q)
		if err != nil {
			return nil, err
		}
		for _, o := range found.Items {
			delete(o.Annotations, corev1.LastAppliedConfigAnnotation)
		}
		return found, nil
	}
}

func isEvents(resource schema.GroupResource) bool {
	return resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io")
}
