package report

import (
	"bytes"
	"compress/flate"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"io"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/internal/inflate"
)

// objectColumns is a list of objects in a form that is several times quicker to encode and decode. Objects differ in
// little but their identities, so the rest is written once for all that have it in common.
type objectColumns struct {
	// Templates are objects without an identity, and Template has the index of each object's.
	Templates         []result.Object
	Template          []int
	Namespaces, Names []string
	UIDs              []types.UID
}

func columnsOf(objects []result.Object) objectColumns {
	n := len(objects)
	c := objectColumns{Template: make([]int, n), Namespaces: make([]string, n), Names: make([]string, n), UIDs: make([]types.UID, n)}
	indexes := map[result.Object]int{}
	for i, o := range objects {
		c.Namespaces[i], c.Names[i], c.UIDs[i] = o.Namespace, o.Name, o.UID
		o.Namespace, o.Name, o.UID = "", "", ""
		index, known := indexes[o]
		if !known {
			index = len(c.Templates)
			indexes[o], c.Templates = index, append(c.Templates, o)
		}
		c.Template[i] = index
	}
	return c
}

func (c *objectColumns) objects() []result.Object {
	objects := slices.Grow([]result.Object(nil), len(c.Template))
	for i, index := range c.Template {
		o := c.Templates[index]
		o.Namespace, o.Name, o.UID = c.Namespaces[i], c.Names[i], c.UIDs[i]
		objects = append(objects, o)
	}
	return objects
}

// compressed is what a member's details are encoded as.
type compressed struct {
	Rest    result.Cluster
	Objects objectColumns
}

var deflaters = sync.Pool{New: func() any {
	writer, _ := flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	return writer
}}

func compress(details *result.Cluster) ([]byte, error) {
	value := compressed{Rest: *details, Objects: columnsOf(details.Objects)}
	value.Rest.Objects = nil
	writer, _ := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(writer)
	var packed bytes.Buffer
	writer.Reset(&packed)
	// It is encoded as in a file: version 2 would leave out an empty approval.
	err := errors.Join(jsonv1.NewEncoder(writer).Encode(&value), writer.Close())
	return bytes.Clone(packed.Bytes()), err
}

func decompress(packed []byte) *result.Cluster {
	var value compressed
	inflate.Read(packed, nil, func(r io.Reader) error { return json.UnmarshalRead(r, &value) })
	value.Rest.Objects = value.Objects.objects()
	return &value.Rest
}
