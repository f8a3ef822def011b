// Package kube is one cluster's connection: a Reader, a Writer, discovery, and the vetting of kubeconfigs.
// It never mistakes an error for an empty list, and every retry in it is bounded.
package kube

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Defaults for Options.
const (
	DefaultMaxInflight    = 64
	DefaultConnectTimeout = 10 * time.Second
)

// Options set the pace of one connection. The zero value has the defaults.
type Options struct {
	// Name is what errors call a cluster that is not the member at hand, such as "the hub".
	Name string
	// MaxInflight bounds the requests that await an answer. A watch counts until it is established.
	MaxInflight int
	// QPS bounds the rate of requests. Zero means no bound.
	QPS float64
	// ConnectTimeout is how long the first answer may take. Later requests get six times as long.
	ConnectTimeout time.Duration
	// Refresh, if set, reads the credentials again after a 401.
	Refresh func(context.Context) (*rest.Config, error)
}

// Cluster is one connection, shared by its Reader and Writer. It is safe for concurrent use.
type Cluster struct {
	Reader *Reader
	Writer *Writer

	options  Options
	inflight *semaphore.Weighted
	limiter  *rate.Limiter
	dialer   *connrotation.Dialer
	// life ends with Close. Work that several callers share runs under it, not under any one of them.
	life context.Context //nolint:containedctx // it is the connection's lifetime
	end  context.CancelFunc

	memory      *MemoryLimiter
	reservation reservation

	session    atomic.Pointer[session]
	refreshing singleflight.Group
	id         atomic.Pointer[types.UID]

	mu          sync.Mutex
	answered    bool
	lastSuccess time.Time
	clockOffset time.Duration
}

// Connect prepares a connection. Nothing is sent before the first request.
func Connect(config *rest.Config, options Options) (*Cluster, error) {
	return NewMemoryLimiter(0).Connect(config, options) // alone, it is always admitted
}

// Connect prepares a connection that shares the memory limiter.
func (m *MemoryLimiter) Connect(config *rest.Config, options Options) (*Cluster, error) {
	options.MaxInflight = cmp.Or(options.MaxInflight, DefaultMaxInflight)
	options.ConnectTimeout = cmp.Or(options.ConnectTimeout, DefaultConnectTimeout)
	c := &Cluster{
		options:  options,
		memory:   m,
		inflight: semaphore.NewWeighted(int64(options.MaxInflight)),
		limiter:  rate.NewLimiter(cmp.Or(rate.Limit(options.QPS), rate.Inf), 1),
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.dialer = connrotation.NewDialer(func(_ context.Context, network, address string) (net.Conn, error) {
		return (&net.Dialer{Timeout: options.ConnectTimeout}).DialContext(c.life, network, address)
	})
	c.Reader, c.Writer = &Reader{cluster: c}, &Writer{cluster: c}
	s, err := c.newSession(config)
	if err != nil {
		c.Close()
		return nil, err
	}
	c.session.Store(s)
	return c, nil
}

// Close ends all requests and closes the sockets.
func (c *Cluster) Close() {
	c.end()
	c.dialer.CloseAll()
}

// MaxInflight returns how many requests are worth sending at once.
func (c *Cluster) MaxInflight() int { return c.options.MaxInflight }

func (c *Cluster) requestTimeout() time.Duration { return 6 * c.options.ConnectTimeout }

// refresh replaces a session whose credentials were refused.
func (c *Cluster) refresh(ctx context.Context, refused *session) error {
	if c.options.Refresh == nil {
		return nil
	}
	_, err, _ := c.refreshing.Do("", func() (any, error) {
		if c.session.Load() != refused {
			return nil, nil //nolint:nilnil // another request has refreshed it
		}
		return nil, c.replaceSession(ctx)
	})
	return err
}

func (c *Cluster) replaceSession(ctx context.Context) error {
	config, err := c.options.Refresh(ctx)
	if err != nil {
		return err
	}
	if c.session.Load().has(config) {
		return nil
	}
	s, err := c.newSession(config)
	if err != nil {
		return err
	}
	// New credentials may lead to another cluster, where everything would seem to be gone.
	if id := c.id.Load(); id != nil {
		var system Object
		if err = c.send(ctx, s, getSystemNamespace(&system)); err == nil && system.UID != *id {
			err = ErrOtherCluster
		}
	}
	if err != nil {
		s.transport.CloseIdleConnections()
		return err
	}
	c.session.Store(s)
	return nil
}
