package kube

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NewObject returns the object that a body in JSON describes. The object keeps the body.
func NewObject(resource *Resource, body []byte) (*Object, error) {
	o := &Object{Resource: resource, body: &packedJSON{data: body}}
	if err := o.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	if o.Name == "" {
		return nil, errors.New("the object has no name")
	}
	return o, nil
}

// Body returns the object as the server sent it, or nil if only its metadata was read. Do not change it.
func (o *Object) Body() []byte {
	if o.body == nil {
		return nil
	}
	return o.body.unpack()
}

// Each calls visit with every whole object of a query, as it arrives, so that no page is held in memory. The query's
// resource needs its version. An object may be visited again after a request has failed.
func (r *Reader) Each(ctx context.Context, q Query, visit func(*Object) error) (err error) {
	for range maxRelists {
		if err = r.eachPage(ctx, q, visit); statusCode(err) != http.StatusGone {
			break
		}
	}
	return err
}

func (r *Reader) eachPage(ctx context.Context, q Query, visit func(*Object) error) error {
	req := &request{verb: "list", method: http.MethodGet, resource: &q.Resource, namespace: q.Namespace, params: q.params(), accept: acceptJSON}
	req.params.Set("limit", strconv.Itoa(bodyPageSize))
	for {
		var (
			meta    metav1.ListMeta
			stopped error
		)
		req.read = func(body io.Reader) error {
			return readItems(body, &meta, func(item []byte) (bool, error) {
				o, err := NewObject(&q.Resource, bytes.Clone(item))
				if err != nil {
					return false, fmt.Errorf("%w: %w", errNotKubernetes, err)
				}
				stopped = visit(o) // it is no fault of the request, which must not be sent again for it
				return stopped == nil, nil
			})
		}
		if err := r.cluster.do(ctx, req); err != nil {
			return err
		}
		switch {
		case stopped != nil || meta.Continue == "":
			return stopped
		case meta.Continue == req.params.Get("continue"):
			return fmt.Errorf("list %s: the server sends the same page again", q.Resource)
		}
		req.params.Set("continue", meta.Continue)
	}
}

// readItems reads a list in JSON, and hands each item on for as long as visit asks for more.
func readItems(body io.Reader, meta *metav1.ListMeta, visit func(item []byte) (more bool, _ error)) error {
	decoder := jsontext.NewDecoder(http.MaxBytesReader(nil, io.NopCloser(body), MaxResponseBytes), jsontext.AllowDuplicateNames(true))
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	var hasItems bool
	for decoder.PeekKind() == '"' {
		name, err := decoder.ReadToken()
		if err != nil {
			return err
		}
		switch field := name.String(); {
		case field == "metadata":
			*meta = metav1.ListMeta{}
			err = json.UnmarshalDecode(decoder, meta)
		case field == "items" && decoder.PeekKind() == '[':
			hasItems = true
			var more bool
			if more, err = readArray(decoder, visit); !more {
				return err
			}
		default:
			hasItems = hasItems || field == "items"
			err = decoder.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	if _, err := decoder.ReadToken(); err != nil || hasItems {
		return err
	}
	return errNotKubernetes
}

func readArray(decoder *jsontext.Decoder, visit func(item []byte) (bool, error)) (more bool, err error) {
	if _, err := decoder.ReadToken(); err != nil {
		return false, err
	}
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return false, err
		}
		if more, err := visit(item); !more {
			return false, err
		}
	}
	_, err = decoder.ReadToken()
	return err == nil, err
}
