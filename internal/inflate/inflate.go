// Package inflate reads back what this process has compressed to save memory.
package inflate

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"
)

type resettable interface {
	io.Reader
	flate.Resetter
}

var readers = sync.Pool{New: func() any { return flate.NewReader(nil) }}

// Read gives read the data, unpacked. dictionary may be nil. An error can only be a bug, so it panics.
func Read(data, dictionary []byte, read func(io.Reader) error) {
	reader, _ := readers.Get().(resettable)
	defer readers.Put(reader)
	if err := errors.Join(reader.Reset(bytes.NewReader(data), dictionary), read(reader)); err != nil {
		panic(fmt.Sprintf("cannot unpack what this process packed: %v", err))
	}
}
