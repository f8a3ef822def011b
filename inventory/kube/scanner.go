package kube

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

// objectsPerRequest is about how many objects take as long to read as one more request does.
const objectsPerRequest = 100

// scanner is the reads of one scan.
type scanner struct {
	ScanOptions
	reader *Reader
	group  sync.WaitGroup
	reads  map[schema.GroupResource]func() ([]*List, error)
}

// include starts to read the resources of a catalog that are not being read yet. A cluster may have thousands, so they
// share a pool of goroutines.
func (s *scanner) include(ctx context.Context, catalog *Catalog) {
	var queue []func() ([]*List, error)
	for _, served := range catalog.Resources {
		key := served.GroupResource()
		if s.reads[key] == nil && served.Deletable && (served.Namespaced || s.IncludeClusterScoped) && !isEvents(key) {
			s.reads[key] = sync.OnceValues(func() (_ []*List, err error) {
				defer Recover(ctx, &err)
				return s.read(ctx, Query{Resource: served.Resource}, served.Namespaced)
			})
			queue = append(queue, s.reads[key])
		}
	}
	s.group.Go(func() {
		workqueue.ParallelizeUntil(ctx, s.reader.cluster.MaxInflight(), len(queue), func(i int) {
			_, _ = queue[i]() // the scan collects the result
		})
	})
}

// read lists a resource with one request, since most have few objects. Where only a few namespaces matter, it lists
// those one by one if the resource has many objects, or may not be listed in all namespaces. With an error, it returns
// the namespaces that it could list.
func (s *scanner) read(ctx context.Context, q Query, namespaced bool) ([]*List, error) {
	if prefetched := s.Prefetched[q]; prefetched != nil {
		return asLists(prefetched())
	}
	if len(s.Namespaces) == 1 && !s.IncludeClusterScoped {
		return s.readEach(ctx, q.Resource)
	}
	few := objectsPerRequest * len(s.Namespaces)
	if few >= metadataPageSize {
		return asLists(s.list(ctx, q))
	}
	if !s.IncludeClusterScoped {
		q.atMost = few
	}
	all, err := s.list(ctx, q)
	if !namespaced || few == 0 || !errors.Is(err, errTooMany) && !errors.Is(err, errNotGranted) {
		return asLists(all, err)
	}
	lists, narrowErr := s.readEach(ctx, q.Resource)
	if !s.IncludeClusterScoped {
		err = narrowErr
	}
	return lists, err
}

func (s *scanner) readEach(ctx context.Context, resource Resource) ([]*List, error) {
	lists := make([]*List, len(s.Namespaces))
	var group errgroup.Group
	for i, namespace := range s.Namespaces {
		group.Go(func() (err error) {
			defer Recover(ctx, &err)
			lists[i], err = s.list(ctx, Query{Resource: resource, Namespace: namespace})
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(lists, func(list *List) bool { return list == nil }), err
}

func asLists(list *List, err error) ([]*List, error) {
	if err != nil {
		return nil, err
	}
	return []*List{list}, nil
}

func (s *scanner) list(ctx context.Context, q Query) (*List, error) {
	if prefetched := s.Prefetched[q]; prefetched != nil {
		return prefetched()
	}
	q.thinner = &thinner{held: map[types.UID]*Object{}}
	for _, held := range s.Held {
		if held.Query.Resource == q.Resource && held.Query.Namespace == q.Namespace {
			for _, o := range held.Items {
				q.thinner.held[o.UID] = o
			}
		}
	}
	return s.reader.ListIfAllowed(ctx, q)
}

// thinner saves memory in a scan's list. A nil thinner changes nothing.
type thinner struct{ held map[types.UID]*Object }

// thin returns the held copy of an object if that has not changed. Otherwise it drops the annotation that is the bulk
// of most metadata.
func (t *thinner) thin(o *Object) *Object {
	if t == nil {
		return o
	}
	if same := t.held[o.UID]; same != nil && o.UID != "" && o.ResourceVersion != "" && same.ResourceVersion == o.ResourceVersion {
		return same
	}
	delete(o.Annotations, corev1.LastAppliedConfigAnnotation)
	return o
}

var errNotGranted = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no role of this identity allows it"))

// ListIfAllowed is List for a resource that the caller may well have no right to. It sends no request that is sure to
// be refused, since many of those look like an attack, and returns the error that the server would.
func (r *Reader) ListIfAllowed(ctx context.Context, q Query) (*List, error) {
	if r.Refuses(ctx, Access{Verb: "list", Resource: q.Resource, Namespace: q.Namespace, Name: q.Name}) {
		return nil, &Error{Verb: "list", Resource: &q.Resource, Namespace: q.Namespace, Err: errNotGranted}
	}
	return r.List(ctx, q)
}

func isEvents(resource schema.GroupResource) bool {
	return resource.Resource == "events" && (resource.Group == "" || resource.Group == "events.k8s.io")
}
