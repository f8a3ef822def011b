package sandbox

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Exchange is one request on a link. A hook answers it by calling at most one of the methods that say so.
type Exchange struct {
	Call
	Request *http.Request

	link     *Link
	writer   http.ResponseWriter
	landed   func()
	answered bool
}

// Token returns the bearer token that the request carries.
func (x *Exchange) Token() string {
	return strings.TrimPrefix(x.Request.Header.Get("Authorization"), "Bearer ")
}

// Forward answers with what the server says. For a watch it returns when the watch ends.
func (x *Exchange) Forward() { x.ForwardThen(func(int) {}) }

// ForwardThen is Forward, and calls between when the server has answered and the client has not yet heard.
func (x *Exchange) ForwardThen(between func(code int)) {
	x.forward(func(resp *http.Response) { between(resp.StatusCode) })
}

// LoseResponse lets the server act, and answers by resetting the connection.
func (x *Exchange) LoseResponse() { x.ForwardThen(func(int) { x.Reset() }) }

// Mute answers with the server's headers and then nothing: a watch opens and never reports. The connection stays
// healthy, unlike after [Link.Silence].
func (x *Exchange) Mute() {
	x.forward(func(resp *http.Response) {
		x.writer.Header().Set("Content-Type", resp.Header.Get("Content-Type"))
		x.writer.WriteHeader(resp.StatusCode)
		_ = http.NewResponseController(x.writer).Flush() // If the client has left, Hang returns at once.
		x.Hang()
	})
}

// Hang answers never, and returns when the client gives up.
func (x *Exchange) Hang() {
	x.answered = true
	<-x.Request.Context().Done()
}

// Reset answers by resetting the TCP connection, with every other request on it.
func (x *Exchange) Reset() {
	x.answered = true
	x.Request.Context().Value(connKey{}).(*wireConn).cut()
}

// Fail answers with a Status error, such as 401, 409, 410 or 500, without asking the server.
func (x *Exchange) Fail(code int) {
	resource := schema.GroupResource{Group: x.Group, Resource: x.Resource}
	status := apierrors.NewGenericServerResponse(code, x.Request.Method, resource, x.Name, "injected fault", 0, false).Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	if code == http.StatusGone {
		status.Reason = metav1.StatusReasonExpired // As for a resourceVersion or continue token that is too old.
	}
	x.answered = true
	x.writer.Header().Set("Content-Type", "application/json")
	x.writer.WriteHeader(code)
	_ = json.NewEncoder(x.writer).Encode(status) // The client may have left.
}

// Answer answers 200 with a JSON body, without asking the server.
func (x *Exchange) Answer(body string) {
	x.answered = true
	x.writer.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(x.writer, body) // The client may have left.
}

// Throttle answers 429 with a Retry-After header.
func (x *Exchange) Throttle(seconds int) {
	x.writer.Header().Set("Retry-After", strconv.Itoa(seconds))
	x.Fail(http.StatusTooManyRequests)
}

func (x *Exchange) forward(inspect func(*http.Response)) {
	x.answered = true
	link := x.link
	proxy := httputil.ReverseProxy{
		Transport:  link.upstream.transport,
		BufferPool: link.upstream,
		ErrorLog:   quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "https", link.upstream.address
			if link.disguises(x.Call) {
				r.Out.Header.Del("Accept-Encoding")
			}
		},
		ModifyResponse: func(resp *http.Response) error {
			inspect(resp)
			// The client may send its next request as soon as it has this answer, before the handler has returned.
			x.landed()
			if link.disguises(x.Call) {
				return link.disguise(resp)
			}
			return x.Request.Context().Err()
		},
		// A server that is down looks down through the link too, and not like a 502.
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, _ error) {
			if r.Context().Err() == nil {
				x.Reset()
			}
		},
	}
	proxy.ServeHTTP(x.writer, x.Request)
}
