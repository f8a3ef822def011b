package sandbox

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// wire is a loopback listener whose connections can be slow, silent or cut.
type wire struct {
	net.Listener
	roundTrip time.Duration

	mu       sync.Mutex
	conns    map[*wireConn]struct{}
	silent   bool
	accepted int
}

func newWire(t T, roundTrip time.Duration) *wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	w := &wire{Listener: listener, roundTrip: roundTrip, conns: map[*wireConn]struct{}{}}
	t.Cleanup(func() {
		_ = w.Close() // An HTTP server may have closed it already.
		w.each((*wireConn).cut)
	})
	return w
}

func (w *wire) url() string { return "https://" + w.Addr().String() }

func (w *wire) Accept() (net.Conn, error) {
	raw, err := w.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &wireConn{Conn: raw, wire: w, opened: time.Now(), closed: make(chan struct{})}
	if w.roundTrip > 0 {
		conn.outbox = make(chan packet, 256)
		go conn.deliver()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	conn.silent.Store(w.silent)
	w.conns[conn] = struct{}{}
	w.accepted++
	return conn, nil
}

func (w *wire) each(do func(*wireConn)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for conn := range w.conns {
		do(conn)
	}
}

// relay passes bytes between each connection and address, until the wire is closed.
func (w *wire) relay(address string) {
	for {
		client, err := w.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := net.Dial("tcp", address)
			if err != nil {
				return
			}
			go func() {
				defer server.Close()
				_, _ = io.Copy(server, client) // Either side ending ends the relay.
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}

type packet struct {
	data []byte
	due  time.Time
}

// wireConn charges the whole round trip to what it sends, which a client cannot tell from half each way.
type wireConn struct {
	net.Conn
	wire   *wire
	opened time.Time
	silent atomic.Bool
	outbox chan packet
	closed chan struct{}
	once   sync.Once
}

func (c *wireConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !c.silent.Load() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *wireConn) Write(p []byte) (int, error) {
	if c.silent.Load() {
		return len(p), nil
	}
	if c.outbox == nil {
		return c.Conn.Write(p)
	}
	// The TCP handshake, which loopback makes free, would have taken the first round trip.
	wait := c.wire.roundTrip + max(0, c.wire.roundTrip-time.Since(c.opened))
	select {
	case c.outbox <- packet{data: bytes.Clone(p), due: time.Now().Add(wait)}:
		return len(p), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

// deliver sends what was written when it is due, and closes the connection after the last of it.
func (c *wireConn) deliver() {
	defer c.Conn.Close()
	for {
		var next packet
		select {
		case next = <-c.outbox:
		case <-c.closed:
			if len(c.outbox) == 0 {
				return
			}
			next = <-c.outbox
		}
		time.Sleep(time.Until(next.due))
		_, _ = c.Conn.Write(next.data) // The reader sees a broken connection too, and closes it.
	}
}

func (c *wireConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	c.wire.mu.Lock()
	delete(c.wire.conns, c)
	c.wire.mu.Unlock()
	if c.outbox != nil {
		return nil
	}
	return c.Conn.Close()
}

// cut resets the connection.
func (c *wireConn) cut() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // Both fail only if it is closed already.
		_ = tcp.Close()
	}
}
