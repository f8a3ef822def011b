package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// request is one call to the API server.
type request struct {
	// verb is as RBAC has it, for errors.
	verb, method string
	// Either path is set, or resource.
	path                         string
	resource                     *Resource
	namespace, name, subresource string
	params                       url.Values
	accept, contentType          string
	body                         []byte
	// probe gives up at once on an error that another version of the resource may not have.
	probe bool
	// read takes the body of a successful answer.
	read func(io.Reader) error
	// stream frees the request's slot before read is called.
	stream bool
}

func (r *request) build(client *rest.RESTClient) *rest.Request {
	req := client.Verb(r.method).MaxRetries(0).SetHeader("Accept", r.accept)
	if r.resource == nil {
		req.AbsPath(r.path)
	} else {
		req.AbsPath(r.resource.root()).NamespaceIfScoped(r.namespace, r.namespace != "").Resource(r.resource.Name)
	}
	if r.name != "" {
		req.Name(r.name)
	}
	if r.subresource != "" {
		req.SubResource(r.subresource)
	}
	for name := range r.params {
		if value := r.params.Get(name); value != "" {
			req.Param(name, value)
		}
	}
	if r.body != nil {
		req.SetHeader("Content-Type", r.contentType).Body(r.body)
	}
	return req
}

// do sends a request within the connection's bounds, and again while that is worth it. A request keeps its
// slot while it backs off, so a server that sheds load gets less of it.
func (c *Cluster) do(ctx context.Context, req *request) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()

	failure := &Error{Verb: req.verb, Path: req.path, Resource: req.resource, Namespace: req.namespace, Cluster: c.options.Name}
	if failure.Err = c.inflight.Acquire(ctx, 1); failure.Err != nil {
		return failure
	}
	release := sync.OnceFunc(func() { c.inflight.Release(1) })
	defer release()
	if read := req.read; req.stream {
		req.read = func(body io.Reader) error {
			release()
			return read(body)
		}
	}

	retries := retries{cluster: c, request: req, started: time.Now()}
	for {
		s := c.session.Load()
		err := c.send(ctx, s, req)
		if err == nil {
			return nil
		}
		failure.MaybeApplied = failure.MaybeApplied || mayHaveApplied(err)
		if failure.Err = retries.prepare(ctx, s, err); failure.Err != nil {
			return failure
		}
	}
}

// send makes one attempt.
func (c *Cluster) send(ctx context.Context, s *session, req *request) error {
	if s.login != nil {
		if err := s.login.wait(ctx); err != nil {
			return err
		}
	}
	if err := c.limiter.Wait(ctx); err != nil {
		<-ctx.Done() // the limiter fails early when it sees the deadline coming
		return ctx.Err()
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(c.requestTimeout(), func() { cancel(noAnswer(c.requestTimeout())) }).Stop()
	if answered, _ := c.health(); !answered {
		defer time.AfterFunc(c.options.ConnectTimeout, func() {
			if answered, _ := c.health(); !answered {
				cancel(noAnswer(c.options.ConnectTimeout))
			}
		}).Stop()
	}

	body, err := req.build(s.client).Stream(ctx)
	if err == nil {
		err = req.read(body)
		_ = body.Close()
	}
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, ErrNoAnswer) {
		return cause
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // an Error names the request already
	}
	return err
}

func noAnswer(within time.Duration) error { return fmt.Errorf("%w within %s", ErrNoAnswer, within) }
