package report

import (
	"bytes"
	"compress/flate"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// Details holds the steps, approval, objects, decisions and leftovers of members, compressed to about a tenth.
// It is safe for concurrent use. The zero value is empty, and so is nil.
type Details struct {
	mu       sync.Mutex
	byMember map[string][]byte
	writer   *flate.Writer
	reader   io.ReadCloser
}

// Of returns the report whose members' details were packed.
func (d *Details) Of(outline *Report) *Packed { return &Packed{Outline: outline, details: d} }

// Pack takes the details out of a member. After an error, the member is as it was.
func (d *Details) Pack(c *result.Cluster) error {
	var details result.Cluster
	swapDetails(c, &details)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.writer == nil {
		d.writer, _ = flate.NewWriter(nil, flate.BestSpeed) // the level is valid
	}
	var packed bytes.Buffer
	d.writer.Reset(&packed)
	// It is encoded as in a file: version 2 would leave out an empty approval.
	if err := errors.Join(jsonv1.NewEncoder(d.writer).Encode(&details), d.writer.Close()); err != nil {
		swapDetails(c, &details)
		return err
	}
	if d.byMember == nil {
		d.byMember = map[string][]byte{}
	}
	d.byMember[c.Name] = bytes.Clone(packed.Bytes())
	return nil
}

// unpack returns a member with its details, and leaves them packed.
func (d *Details) unpack(outline *result.Cluster) *result.Cluster {
	if d == nil {
		return outline
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	packed, found := d.byMember[outline.Name]
	if !found {
		return outline
	}
	if d.reader == nil {
		d.reader = flate.NewReader(nil)
	}
	var details result.Cluster
	if err := errors.Join(d.reader.(flate.Resetter).Reset(bytes.NewReader(packed), nil), json.UnmarshalRead(d.reader, &details)); err != nil {
		panic(fmt.Sprintf("cannot unpack what this process packed: %v", err))
	}
	whole := *outline
	swapDetails(&whole, &details)
	return &whole
}

func swapDetails(a, b *result.Cluster) {
	a.Steps, b.Steps = b.Steps, a.Steps
	a.Approval, b.Approval = b.Approval, a.Approval
	a.Objects, b.Objects = b.Objects, a.Objects
	a.Decisions, b.Decisions = b.Decisions, a.Decisions
	a.Leftovers, b.Leftovers = b.Leftovers, a.Leftovers
}
