package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/singleflight"
)

// loginTimeout leaves a person the time to log in with a browser.
const loginTimeout = 5 * time.Minute

// login is a kubeconfig's exec plugin. client-go runs it inside a request, where its time would count as the
// server's, and where nothing can cancel it.
type login struct {
	command string
	// credentials runs the plugin, unless client-go has credentials from it that are still valid.
	credentials func() (*tls.Certificate, error)
	running     singleflight.Group
}

// wait returns once a request can be sent without running the plugin first.
func (l *login) wait(ctx context.Context) error {
	select {
	case result := <-l.running.DoChan("", func() (any, error) { return l.credentials() }):
		if result.Err != nil {
			return fmt.Errorf("%w: the login plugin %.80q failed: %w; log in, or correct the kubeconfig", ErrBadCredentials, l.command, result.Err)
		}
		return nil
	case <-time.After(loginTimeout):
		return fmt.Errorf("%w: the login plugin %.80q has not ended within %s; log in, and retry", ErrBadCredentials, l.command, loginTimeout)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cancelable returns when a request's context ends, even while client-go runs the plugin again after a 401.
type cancelable struct{ next http.RoundTripper }

func (c cancelable) RoundTrip(req *http.Request) (*http.Response, error) {
	var (
		resp *http.Response
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		resp, err = c.next.RoundTrip(req) //nolint:bodyclose // the caller closes it, or the end of the context does
	}()
	select {
	case <-done:
		return resp, err
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}
