package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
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

	rules rulesCache
	// unfinished is how many bytes the lists that are under way hold.
	unfinished atomic.Int64

	namespacedScans, fullScans batcher[*Scan]
}

// Query selects the objects of one resource.
type Query struct {
	Resource Resource
	// Namespace, Name and Selector narrow the list on the server.
	Namespace, Name, Selector string
	// Body asks for whole objects, not only their metadata.
	Body bool

	// atMost, if set, gives up with errTooMany on a list that is longer.
	atMost int
	// thinner, if set, gets each object as its page arrives.
	thinner *thinner
}

var errTooMany = errors.New("too many objects")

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
	// Doubt is set where the resource is absent, and its name may be a mistake.
	Doubt error
}

// List reads every page. It returns no items unless it has them all.
func (r *Reader) List(ctx context.Context, q Query) (*List, error) {
	var list *List
	err := r.withResource(ctx, q.Resource, q.Namespace, func(resource *Resource, probe bool) (err error) {
		list, err = r.listAt(ctx, q, resource, probe)
		return err
	})
	if absent, ok := errors.AsType[*AbsentError](err); ok {
		return &List{Query: q, Absent: true, Doubt: absent.Doubt}, nil
	}
	return list, err
}

// listAt lists by one version, and starts over if its pages expire.
func (r *Reader) listAt(ctx context.Context, q Query, resource *Resource, probe bool) (list *List, err error) {
	for range maxRelists {
		if list, err = r.listPages(ctx, q, resource, probe); statusCode(err) != http.StatusGone {
			break
		}
	}
	return list, err
}

// page is one answer to a list.
type page struct {
	kind string
	metav1.ListMeta
	items []*Object
}

func (r *Reader) listPages(ctx context.Context, q Query, resource *Resource, probe bool) (*List, error) {
	q.Resource = *resource
	list := &List{Query: q}
	list.Query.atMost, list.Query.thinner = 0, nil // a watch may list again
	req := &request{verb: "list", method: http.MethodGet, resource: resource, namespace: q.Namespace, params: q.params(), probe: probe}
	read, size := r.readMetadataPage, metadataPageSize
	if q.Body {
		read, size = r.readBodyPage, bodyPageSize
	}
	req.params.Set("limit", strconv.Itoa(cmp.Or(q.atMost, size)))
	meter := &listMeter{total: &r.unfinished}
	defer meter.release()
	for {
		p, err := read(ctx, req, meter)
		if err == nil {
			err = meter.add(pageOverhead + objectOverhead*len(p.items))
		}
		if errors.Is(err, errListTooLarge) {
			return nil, fmt.Errorf("list %s: %w", resource, errListTooLarge)
		} else if err != nil {
			return nil, err
		}
		// A write to an object without a name would go to its whole collection.
		if p.kind == "" || strings.HasSuffix(p.kind, "Status") || slices.ContainsFunc(p.items, func(o *Object) bool { return o.Name == "" }) {
			return nil, fmt.Errorf("list %s: %w", resource, errNotKubernetes)
		}
		r.cluster.reservation.listed.Add(int64(requestWeight + len(p.items)))
		if q.atMost > 0 && p.Continue != "" {
			return nil, errTooMany
		}
		for _, o := range p.items {
			o.Resource = resource
			list.Items = append(list.Items, q.thinner.thin(o))
		}
		switch p.Continue {
		case "":
			list.ResourceVersion = p.ResourceVersion
			return list, nil
		case req.params.Get("continue"):
			return nil, fmt.Errorf("list %s: the server sends the same page again", resource)
		}
		req.params.Set("continue", p.Continue)
	}
}

func (r *Reader) readMetadataPage(ctx context.Context, req *request, meter *listMeter) (page, error) {
	var wire metav1.PartialObjectMetadataList
	req.accept, req.read = acceptMetaList, meter.around(decodeMessageInto(&wire))
	err := r.cluster.do(ctx, req)
	p := page{kind: wire.Kind, ListMeta: wire.ListMeta, items: make([]*Object, len(wire.Items))}
	for i := range wire.Items {
		p.items[i] = &Object{NoConversionWebhook: req.resource.Is(CRDs) && lacksConversionWebhook(&wire.Items[i].ObjectMeta)}
		p.items[i].setMetadata(&wire.Items[i].ObjectMeta)
	}
	return p, err
}

func (r *Reader) readBodyPage(ctx context.Context, req *request, meter *listMeter) (page, error) {
	var wire struct {
		Kind     string          `json:"kind"`
		Metadata metav1.ListMeta `json:"metadata"`
		Items    []wholeObject   `json:"items"`
	}
	req.accept, req.read = acceptJSON, meter.around(decodeInto(&wire))
	err := r.cluster.do(ctx, req)
	p := page{kind: wire.Kind, ListMeta: wire.Metadata, items: make([]*Object, len(wire.Items))}
	for i := range wire.Items {
		p.items[i] = new(wire.Items[i].Object)
	}
	if p.Continue != "" { // a short list is not worth the time
		packBodies(p.items)
	}
	return p, err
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
	} else if found := r.catalog.Load().match(names.Name{Word: resource.Name, Group: resource.Group}); len(found) == 1 && resource.Version == "" {
		resource = found[0].Resource
	}
	var doubt error
	lookup := r.startLookup(ctx, resource)
	defer lookup.stop()
	if resource.Version != "" {
		doubt = read(&resource, true)
		if resource.Is(CRDs) || !apierrors.IsNotFound(doubt) && !apierrors.IsServiceUnavailable(doubt) && !suggestsConversion(doubt) {
			return doubt
		}
	}

	served, converts, err := lookup.resolve(ctx, doubt != nil)
	switch {
	case err != nil:
		return err
	case namespace != "" && !served.Namespaced:
		return fmt.Errorf("%s have no namespace: take the namespace out of the target", resource)
	case doubt == nil:
		return r.withResource(ctx, served.Resource, namespace, read)
	}
	if served.Version != resource.Version || !served.Is(resource) {
		r.corrected.Store(resource.GroupResource(), served.Resource)
	}
	if err = read(&served.Resource, false); converts && suggestsConversion(err) {
		return &ConversionError{Resource: resource.String(), Err: err}
	}
	return err
}
