package kube

import (
	"fmt"
	"io"
	"sync/atomic"
)

const (
	// MaxListBytes bounds what the lists that are under way on one connection hold together, so that a list that
	// never ends fails its own cluster and no other.
	MaxListBytes = 512 << 20
	// Each object and each page count for this much more than their size on the wire.
	objectOverhead = 512
	pageOverhead   = 64 << 10
)

// errListTooLarge is never retried.
var errListTooLarge = listTooLargeError{}

type listTooLargeError struct{}

func (listTooLargeError) Error() string {
	return fmt.Sprintf("the cluster's lists hold more than %d MiB at once: narrow the target by namespaces or a selector", MaxListBytes>>20)
}
func (listTooLargeError) Unwrap() error { return errNotKubernetes }

// listMeter counts one list towards MaxListBytes.
type listMeter struct {
	total *atomic.Int64
	own   int64
}

func (m *listMeter) add(bytes int) error {
	if m.own += int64(bytes); m.total.Add(int64(bytes)) > MaxListBytes {
		return errListTooLarge
	}
	return nil
}

func (m *listMeter) release() { m.total.Add(-m.own) }

// Write counts the bytes, and keeps none.
func (m *listMeter) Write(data []byte) (int, error) { return len(data), m.add(len(data)) }

// around counts an answer while it is being read.
func (m *listMeter) around(read func(io.Reader) error) func(io.Reader) error {
	return func(body io.Reader) error { return read(io.TeeReader(body, m)) }
}
