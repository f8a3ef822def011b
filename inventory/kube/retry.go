package kube

import (
	"context"
	"errors"
	"net/http"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	maxFaults    = 4
	maxRefusals  = 2
	maxThrottles = 120
	maxDelay     = 10 * time.Second
)

// retries counts one request's failures. Writes are sent again like reads, because they are conditional.
type retries struct {
	cluster *Cluster
	request *request
	started time.Time

	faults, refusals, throttles int
}

// prepare returns nil once the request is ready to be sent again, or else the error to give up with.
func (r *retries) prepare(ctx context.Context, s *session, err error) error {
	answered, lastSuccess := r.cluster.health()
	var delay time.Duration
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case apierrors.IsUnauthorized(err) && !isAdmission(err):
		if r.refusals++; r.refusals > maxRefusals {
			return err
		}
		return r.cluster.refresh(ctx, s)
	case r.request.stream, r.request.probe && suggestsConversion(err), !isTransient(err):
		return err
	case apierrors.IsTooManyRequests(err):
		// A server that sheds load still serves some requests. One that serves none is not waited for.
		patience := r.cluster.requestTimeout() / 2
		if r.throttles++; r.throttles > maxThrottles || time.Since(lastSuccess) > patience && time.Since(r.started) > patience {
			return err
		}
		delay = max(RetryAfter(err), time.Second)
	case !answered && (IsTimeout(err) || errors.Is(err, syscall.ECONNREFUSED)):
		return err
	default:
		if r.faults++; IsTimeout(err) {
			r.faults++ // each of these has taken long already
		}
		if r.faults >= maxFaults {
			return err
		}
		delay = max(RetryAfter(err), 25*time.Millisecond<<(2*r.faults-2))
	}
	return Sleep(ctx, wait.Jitter(delay, 0.5))
}

func isTransient(err error) bool {
	if isAdmission(err) || IsUntrusted(err) || errors.Is(err, errNotKubernetes) || errors.Is(err, ErrBadCredentials) {
		return false
	}
	return statusCode(err) == 0 || IsServerFault(err)
}

// IsServerFault reports whether the server answered that it is overloaded or out of order.
func IsServerFault(err error) bool {
	code := statusCode(err)
	return code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// RetryAfter returns the pause that the server asked for with an error, within a bound.
func RetryAfter(err error) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return min(time.Duration(seconds)*time.Second, maxDelay)
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
