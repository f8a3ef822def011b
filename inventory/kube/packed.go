package kube

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"sync"
)

// packedJSON is an object's body. With a dictionary, data is compressed against that, from size bytes.
type packedJSON struct {
	data       []byte
	dictionary *[]byte
	size       int
}

var inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}

func (p *packedJSON) unpack() []byte {
	if p.dictionary == nil {
		return p.data
	}
	reader, _ := inflaters.Get().(interface {
		io.Reader
		flate.Resetter
	})
	defer inflaters.Put(reader)
	data := make([]byte, p.size)
	resetErr := reader.Reset(bytes.NewReader(p.data), *p.dictionary)
	_, err := io.ReadFull(reader, data)
	if err = errors.Join(resetErr, err); err != nil {
		panic(fmt.Sprintf("cannot unpack what this process packed: %v", err))
	}
	return data
}

// packBodies compresses the bodies of objects of one kind against the first, which the others largely repeat.
func packBodies(objects []*Object) {
	if len(objects) == 0 {
		return
	}
	var packed bytes.Buffer
	dictionary := objects[0].Body()
	writer, _ := flate.NewWriterDict(nil, flate.BestSpeed, dictionary) // the level is valid
	for _, o := range objects[1:] {
		packed.Reset()
		writer.Reset(&packed)
		_, _ = writer.Write(o.Body()) // a buffer takes everything
		_ = writer.Close()
		o.body = &packedJSON{data: bytes.Clone(packed.Bytes()), dictionary: &dictionary, size: len(o.Body())}
	}
}
