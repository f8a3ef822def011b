package kube

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// UserAgent names this program in audit logs, and as a field manager.
const UserAgent = "fleetsweep"

// pingAfter is how long a connection may be quiet before it is probed. It is short because net/http never
// stops that timer, which holds on to the buffers of a closed connection until it fires.
const pingAfter = time.Second

// session is one set of credentials on one socket.
type session struct {
	cluster   *Cluster
	config    *rest.Config
	client    *rest.RESTClient
	transport *http.Transport
	user      atomic.Pointer[User]
	// login is nil unless the credentials come from an exec plugin.
	login *login

	dialing   atomic.Bool
	connected chan struct{}
}

func (c *Cluster) newSession(config *rest.Config) (*session, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = UserAgent
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	config.NegotiatedSerializer = metascheme.Codecs.WithoutConversion()
	config.WarningHandlerWithContext = rest.NoWarnings{}

	s := &session{cluster: c, config: config, connected: make(chan struct{})}
	if err := s.build(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadCredentials, err)
	}
	return s, nil
}

// build does not use client-go's transport cache, which would outlive the member and share its socket.
func (s *session) build() error {
	transportConfig, err := s.config.TransportConfig()
	if err != nil {
		return err
	}
	tlsConfig, err := transport.TLSConfigFor(transportConfig)
	if err != nil {
		return err
	}
	options := s.cluster.options
	s.transport = &http.Transport{
		Proxy:               s.config.Proxy,
		DialContext:         s.cluster.dialer.DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: options.ConnectTimeout,
		MaxIdleConnsPerHost: options.MaxInflight,
		DisableCompression:  s.config.DisableCompression,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: options.ConnectTimeout},
	}
	if s.transport.Proxy == nil {
		s.transport.Proxy = http.ProxyFromEnvironment
	}
	authenticated, err := transport.HTTPWrappersForConfig(transportConfig, s)
	if err != nil {
		return err
	}
	if plugin, holder := s.config.ExecProvider, transportConfig.TLS.GetCertHolder; plugin != nil && holder != nil {
		s.login, authenticated = &login{command: plugin.Command, credentials: holder.GetCert}, cancelable{authenticated}
	}
	s.client, err = rest.UnversionedRESTClientForConfigAndClient(s.config, &http.Client{
		Transport: authenticated,
		// The credentials would follow a redirect to any host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	return err
}

// has reports whether config holds nothing new.
func (s *session) has(config *rest.Config) bool {
	old := s.config
	return old.Host == config.Host && old.BearerToken == config.BearerToken && old.Password == config.Password &&
		bytes.Equal(old.CertData, config.CertData)
}

// RoundTrip holds requests back until the first one has a connection, or each would dial its own.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	if s.dialing.CompareAndSwap(false, true) {
		release := sync.OnceFunc(func() { close(s.connected) })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}
		req = req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	} else {
		select {
		case <-s.connected:
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	resp, err := s.transport.RoundTrip(req)
	if err == nil {
		s.cluster.observe(resp)
	}
	return resp, err
}

// observe notes that the server is alive, and what its clock says.
func (c *Cluster) observe(resp *http.Response) {
	now := time.Now()
	date, dateErr := http.ParseTime(resp.Header.Get("Date"))
	c.mu.Lock()
	defer c.mu.Unlock()
	// A Date is cut to the second and then travels, so each is a lower bound, and the highest is best.
	// One that is far lower means that the clock was set back.
	if offset := date.Sub(now); dateErr == nil && (!c.answered || offset > c.clockOffset || offset < c.clockOffset-5*time.Second) {
		c.clockOffset = offset
	}
	c.answered = true
	if resp.StatusCode < http.StatusMultipleChoices {
		c.lastSuccess = now
	}
}

// LocalTime returns a time on this machine's clock by which the server's clock has reached t.
func (c *Cluster) LocalTime(t time.Time) time.Time { return t.Add(-c.ClockOffset()) }

// ClockOffset returns how far the server's clock is ahead of this machine's, at least. It is zero before the first answer.
func (c *Cluster) ClockOffset() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clockOffset
}

func (c *Cluster) health() (answered bool, lastSuccess time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.answered, c.lastSuccess
}
