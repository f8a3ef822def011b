package kube

import (
	"bytes"
	"compress/flate"
	"io"

	"github.com/fleetsweep/fleetsweep/internal/inflate"
)

// packedJSON is an object's body. With a dictionary, data is compressed against that, from size bytes.
type packedJSON struct {
	data       []byte
	dictionary *[]byte
	size       int
}

func (p *packedJSON) unpack() []byte {
	if p.dictionary == nil {
		return p.data
	}
	data := make([]byte, p.size)
	inflate.Read(p.data, *p.dictionary, func(r io.Reader) error {
		_, err := io.ReadFull(r, data)
		return err
	})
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
