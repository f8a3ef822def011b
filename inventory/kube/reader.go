package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

const (
	metadataPageSize = 2000
	bodyPageSize     = 500
	maxRelists       = 3
)

// Reader reads one cluster, and cannot write to it. Every read is consistent.
type Reader struct {
	cluster *Cluster

	discoveries batcher[*Catalog]
	catalog     atomic.Pointer[Catalog]
	// corrected maps a resource to what is used instead of the version that it was asked for by.
	corrected sync.Map

	namespacedCensuses, fullCensuses batcher[*Census]
}

// Query selects the objects of one resource.
type Query struct {
	Resource Resource
	// Namespace, Name and Selector narrow the list on the server.
	Namespace, Name, Selector string
	// Body asks for whole objects, not only their metadata.
	Body bool
}

func (q *Query) params() url.Values {
	params := url.Values{"labelSelector": {q.Selector}}
	if q.Name != "" {
		params.Set("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, q.Name).String())
	}
	return params
}

// List is the complete answer to a Query.
type List struct {
	// Query has the version and kind filled in.
	Query           Query
	Items           []*Object
	ResourceVersion string
	// Absent says that neither discovery nor a CRD has the resource.
	Absent bool
}

// List reads every page. It returns no items unless it has them all.
func (r *Reader) List(ctx context.Context, q Query) (*List, error) {
	var list *List
	err := r.withResource(ctx, q.Resource, q.Namespace, func(resource *Resource, probe bool) (err error) {
		for range maxRelists {
			if list, err = r.listPages(ctx, q, resource, probe); statusCode(err) != http.StatusGone {
				break
			}
		}
		return err
	})
	if errors.Is(err, ErrAbsent) {
		return &List{Query: q, Absent: true}, nil
	}
	return list, err
}

type page[T any] struct {
	Kind     string          `json:"kind"`
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []*T            `json:"items"`
}

func (r *Reader) listPages(ctx context.Context, q Query, resource *Resource, probe bool) (*List, error) {
	q.Resource = *resource
	list := &List{Query: q}
	req := &request{verb: "list", method: http.MethodGet, resource: resource, namespace: q.Namespace, params: q.params(), probe: probe}
	for {
		var (
			meta metav1.ListMeta
			err  error
		)
		if q.Body {
			meta, err = readPage(ctx, r, req, acceptJSON, bodyPageSize, list, func(w *wholeObject) *Object { return &w.Object })
		} else {
			meta, err = readPage(ctx, r, req, acceptMetaList, metadataPageSize, list, func(w *wireObject) *Object {
				o := &Object{}
				w.copyTo(o)
				return o
			})
		}
		switch {
		case err != nil:
			return nil, err
		case meta.Continue == "":
			list.ResourceVersion = meta.ResourceVersion
			return list, nil
		case meta.Continue == req.params.Get("continue"):
			return nil, fmt.Errorf("list %s: the server sends the same page again", resource)
		}
		req.params.Set("continue", meta.Continue)
	}
}

func readPage[T any](ctx context.Context, r *Reader, req *request, accept string, size int, list *List, convert func(*T) *Object) (metav1.ListMeta, error) {
	var p page[T]
	req.accept, req.read = accept, decodeInto(&p)
	req.params.Set("limit", strconv.Itoa(size))
	if err := r.cluster.do(ctx, req); err != nil {
		return p.Metadata, err
	}
	if p.Kind == "" || strings.HasSuffix(p.Kind, "Status") {
		return p.Metadata, fmt.Errorf("list %s: %w", req.resource, errNotKubernetes)
	}
	for _, item := range p.Items {
		if item != nil {
			o := convert(item)
			o.Resource = req.resource
			list.Items = append(list.Items, o)
		}
	}
	return p.Metadata, nil
}

// Get reads one whole object. It returns an ErrNotFound only if the object is known not to exist.
func (r *Reader) Get(ctx context.Context, resource Resource, namespace, name string) (*Object, error) {
	if name == "" {
		return nil, fmt.Errorf("get %s: the name is empty", resource)
	}
	var o wholeObject
	err := r.withResource(ctx, resource, namespace, func(resource *Resource, probe bool) error {
		o.Resource = resource
		err := r.cluster.do(ctx, &request{
			verb: "get", method: http.MethodGet, resource: resource, namespace: namespace, name: name,
			accept: acceptJSON, probe: probe, read: decodeInto(&o),
		})
		if isObjectNotFound(err) {
			return fmt.Errorf("%s %s: %w", resource.Kind, path.Join(namespace, name), ErrNotFound)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &o.Object, nil
}

// withResource calls read with the version that is known or hoped for and then, if the answer casts doubt
// on that version, with the one that the cluster names.
func (r *Reader) withResource(ctx context.Context, resource Resource, namespace string, read func(resource *Resource, probe bool) error) error {
	if corrected, ok := r.corrected.Load(resource.GroupResource()); ok {
		resource, _ = corrected.(Resource)
	} else if served, ok := r.catalog.Load().Find(resource.GroupResource()); ok && resource.Version == "" {
		resource = served.Resource
	}
	var doubt error
	if resource.Version != "" {
		doubt = read(&resource, true)
		if resource.Is(CRDs) || !apierrors.IsNotFound(doubt) && !apierrors.IsServiceUnavailable(doubt) && !suggestsConversion(doubt) {
			return doubt
		}
	}

	served, converts, err := r.resolve(ctx, resource.GroupResource(), doubt != nil)
	switch {
	case err != nil:
		return err
	case namespace != "" && !served.Namespaced:
		return fmt.Errorf("%s have no namespace: take the namespace out of the target", resource)
	case doubt == nil:
		return r.withResource(ctx, served.Resource, namespace, read)
	}
	if served.Version != resource.Version {
		r.corrected.Store(resource.GroupResource(), served.Resource)
	}
	if err = read(&served.Resource, false); converts && suggestsConversion(err) {
		return &ConversionError{Resource: resource.String(), Err: err}
	}
	return err
}
