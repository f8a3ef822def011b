package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

// Follower is told what happens to the objects of a list. Its functions are called one at a time.
type Follower struct {
	// Changed gets the metadata of an object that was added, modified or deleted.
	Changed func(o *Object, deleted bool)
	// Relisted gets all that exists, after changes may have been missed.
	Relisted func(all []*Object)
	// Failed gets each error that Follow is about to back off from.
	Failed func(error)
}

// Follow reports what happens after a list, until ctx ends. It resumes a watch that ends, lists again when
// one breaks, and gives up on one that has been silent for a request's timeout. It ignores the list's
// selector, since an object that loses a label would look deleted.
func (r *Reader) Follow(ctx context.Context, from *List, follower Follower) {
	q := from.Query
	q.Selector, q.Body = "", false
	version := from.ResourceVersion
	initial := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 100, Cap: 5 * time.Second}
	backoff := initial
	for {
		started := time.Now()
		var err error
		if version == "" {
			var list *List
			if list, err = r.List(ctx, q); err == nil {
				q, version = list.Query, list.ResourceVersion
				follower.Relisted(list.Items)
			}
		}
		if version != "" {
			err = r.watch(ctx, q, &version, follower.Changed)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			version = ""
			follower.Failed(err)
		}
		if time.Since(started) > initial.Cap {
			backoff = initial
		}
		if Sleep(ctx, max(backoff.Step(), RetryAfter(err))) != nil {
			return
		}
	}
}

// watch returns nil when the server ends the watch, and keeps version at the last one that it saw.
func (r *Reader) watch(ctx context.Context, q Query, version *string, changed func(*Object, bool)) error {
	params := q.params()
	params.Set("watch", "true")
	params.Set("allowWatchBookmarks", "true")
	params.Set("resourceVersion", *version)
	// The server ends a healthy watch before the request times out.
	params.Set("timeoutSeconds", strconv.Itoa(max(1, int(r.cluster.requestTimeout().Seconds()*0.75))))

	read := func(body io.Reader) error {
		for decoder := json.NewDecoder(body); ; {
			var event struct {
				Type   watch.EventType `json:"type"`
				Object json.RawMessage `json:"object"`
			}
			if err := decoder.Decode(&event); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if event.Type == watch.Error {
				var status metav1.Status
				if err := json.Unmarshal(event.Object, &status); err != nil {
					return err
				}
				return &apierrors.StatusError{ErrStatus: status}
			}
			o := &Object{Resource: &q.Resource}
			if err := o.UnmarshalJSON(event.Object); err != nil {
				return err
			}
			*version = o.ResourceVersion
			if event.Type != watch.Bookmark {
				changed(o, event.Type == watch.Deleted)
			}
		}
	}
	return r.cluster.do(ctx, &request{
		verb: "watch", method: http.MethodGet, resource: &q.Resource, namespace: q.Namespace, params: params,
		accept: acceptMeta, stream: true, read: read,
	})
}
