package sandbox

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
)

// Hook sees each request on a link, on that request's goroutine. A request that it does not answer is forwarded.
type Hook func(*Exchange)

// Link is a loopback proxy in front of a server. It speaks TLS and HTTP/2, and passes credentials on as they come.
type Link struct {
	// Access is the cluster's administrator, through the link.
	Access
	// ID is the UID that kube-system has through this link.
	ID string

	realID   string
	wire     *wire
	upstream *upstream
	hook     atomic.Pointer[Hook]

	mu       sync.Mutex
	inFlight int
	stats    LinkStats
}

// LinkStats counts what has gone through a link.
type LinkStats struct {
	Requests, Writes int
	// MaxInFlight is the most requests that were under way at once, not counting watches.
	MaxInFlight int
	// Connections counts all that were made, and OpenConnections those that still are.
	Connections, OpenConnections int
}

// Link returns a new proxy in front of the cluster. The hook may be nil.
func (c *Cluster) Link(hook Hook) *Link {
	c.t.Helper()
	id := c.ID()
	link := c.newLink(c.newUpstream(), 0, id, id)
	link.SetHook(hook)
	return link
}

// Endpoints returns n links that pass for n clusters: each has its own port and its own kube-system UID. All other
// objects are the one server's.
func (c *Cluster) Endpoints(n int, roundTrip time.Duration) []*Link {
	c.t.Helper()
	shared, realID := c.newUpstream(), c.ID()
	links := make([]*Link, n)
	for i := range links {
		links[i] = c.newLink(shared, roundTrip, realID, string(uuid.NewUUID()))
	}
	return links
}

// Distant returns access with a round-trip time. It relays TCP, which costs far less CPU than a Link.
func (c *Cluster) Distant(roundTrip time.Duration) Access {
	c.t.Helper()
	w := newWire(c.t, roundTrip)
	go w.relay(c.server.address())
	access := c.Access
	access.URL = w.url()
	return access
}

// SetHook replaces the hook for later requests.
func (l *Link) SetHook(hook Hook) { l.hook.Store(&hook) }

// Silence makes open and later connections swallow everything, TLS handshakes and HTTP/2 pings too, without closing.
func (l *Link) Silence() {
	l.setSilent(true)
	l.SilenceOpen()
}

// SilenceOpen silences the connections that are open now, for good, as a NAT does that has forgotten them.
func (l *Link) SilenceOpen() { l.wire.each(func(conn *wireConn) { conn.silent.Store(true) }) }

// Heal lets new connections work again after Silence.
func (l *Link) Heal() { l.setSilent(false) }

// Cut resets the connections that are open now.
func (l *Link) Cut() { l.wire.each((*wireConn).cut) }

// Stats returns the counts so far.
func (l *Link) Stats() LinkStats {
	l.mu.Lock()
	stats := l.stats
	l.mu.Unlock()
	l.wire.mu.Lock()
	defer l.wire.mu.Unlock()
	stats.Connections, stats.OpenConnections = l.wire.accepted, len(l.wire.conns)
	return stats
}

func (l *Link) setSilent(silent bool) {
	l.wire.mu.Lock()
	defer l.wire.mu.Unlock()
	l.wire.silent = silent
}

// quiet drops the complaints of servers and proxies about connections that are broken on purpose.
var quiet = log.New(io.Discard, "", 0)

type connKey struct{}

func (c *Cluster) newLink(to *upstream, roundTrip time.Duration, realID, id string) *Link {
	c.t.Helper()
	l := &Link{Access: c.Access, ID: id, realID: realID, wire: newWire(c.t, roundTrip), upstream: to}
	l.URL = l.wire.url()
	l.SetHook(nil)
	server := &http.Server{
		Handler:           http.HandlerFunc(l.serve),
		TLSConfig:         c.server.plane.identity.serverTLS(),
		ErrorLog:          quiet,
		ReadHeaderTimeout: time.Hour,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn.(*tls.Conn).NetConn())
		},
	}
	go func() { _ = server.ServeTLS(l.wire, "", "") }() // It ends when the wire is closed.
	return l
}

func (l *Link) serve(w http.ResponseWriter, r *http.Request) {
	x := &Exchange{Call: parseCall(r), Request: r, link: l, writer: w}
	x.landed = l.count(x.Call)
	defer x.landed()
	if hook := *l.hook.Load(); hook != nil {
		hook(x)
	}
	if !x.answered {
		x.Forward()
	}
}

// count records a call, and returns the function that takes it out of flight.
func (l *Link) count(call Call) (landed func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stats.Requests++
	if call.IsWrite() {
		l.stats.Writes++
	}
	if call.Verb == "watch" {
		return func() {}
	}
	l.inFlight++
	l.stats.MaxInFlight = max(l.stats.MaxInFlight, l.inFlight)
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.inFlight--
	})
}

// disguises reports whether the answer to a call may hold a kube-system UID that the link has to replace.
func (l *Link) disguises(call Call) bool {
	return l.ID != l.realID && call.Resource == "namespaces" &&
		(call.Verb == "list" || call.Name == metav1.NamespaceSystem)
}

// disguise swaps the UID for one of the same length, which works on JSON and protobuf alike.
func (l *Link) disguise(resp *http.Response) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(l.realID), []byte(l.ID))))
	return err
}

// upstream is the connection from links to their server.
type upstream struct {
	address   string
	transport *http.Transport
	buffers   sync.Pool
}

var _ httputil.BufferPool = (*upstream)(nil)

func (c *Cluster) newUpstream() *upstream {
	c.t.Helper()
	config, err := rest.TLSConfigFor(c.RESTConfig())
	Must(c.t, err)
	transport := &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DisableCompression: true}
	c.t.Cleanup(transport.CloseIdleConnections)
	return &upstream{address: c.server.address(), transport: transport}
}

func (u *upstream) Get() []byte {
	if buffer, ok := u.buffers.Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 32<<10)
}

func (u *upstream) Put(buffer []byte) { u.buffers.Put(&buffer) }
