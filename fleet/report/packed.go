package report

import (
	"bytes"
	"compress/flate"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// Packed is a report for reading a member at a time. It keeps the members' details compressed, in about a tenth of
// the memory that a Report takes. It is not safe for concurrent use.
type Packed struct {
	// Outline is the report, in which members may lack their details: steps, approval, objects, decisions and leftovers.
	// It must not be applied or retried.
	Outline *Report

	details map[string][]byte
	reader  io.ReadCloser
}

// AsPacked lets a report that is in memory already be read like a packed one.
func AsPacked(r *Report) *Packed { return &Packed{Outline: r} }

// LoadPacked reads reports as Load does, and joins them as Merge does.
func LoadPacked(paths ...string) (*Packed, error) {
	parts, copies := make([]*Packed, len(paths)), map[string]int{}
	for i, path := range paths {
		var err error
		if parts[i], err = loadPacked(path); err != nil {
			return nil, err
		}
		for j := range parts[i].Outline.Clusters {
			copies[parts[i].Outline.Clusters[j].Name]++
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	merged, outlines := &Packed{details: map[string][]byte{}}, make([]*Report, len(parts))
	for i, p := range parts {
		for j := range p.Outline.Clusters {
			// Merge reads the details of these members.
			if c := &p.Outline.Clusters[j]; copies[c.Name] > 1 || !c.Outcome.Finished() || c.Outcome == result.Skipped {
				*c = *p.Member(c)
				delete(p.details, c.Name)
			}
		}
		maps.Copy(merged.details, p.details)
		outlines[i] = p.Outline
	}
	var err error
	merged.Outline, err = Merge(outlines...)
	return merged, err
}

// loadPacked packs each member as soon as it is decoded. A journal is left as it is, since its events need the details.
func loadPacked(path string) (_ *Packed, err error) {
	p := &Packed{details: map[string][]byte{}}
	var buffer bytes.Buffer
	writer, _ := flate.NewWriter(&buffer, flate.BestSpeed) // the level is valid
	pack := func(decoder *jsontext.Decoder, c *result.Cluster) error {
		type plain result.Cluster // is not decoded by this function again
		if err := json.UnmarshalDecode(decoder, (*plain)(c)); err != nil {
			return err
		}
		var details result.Cluster
		swapDetails(c, &details)
		buffer.Reset()
		writer.Reset(&buffer)
		// It is encoded as in a file: version 2 would leave out an empty approval.
		err := errors.Join(jsonv1.NewEncoder(writer).Encode(&details), writer.Close())
		p.details[c.Name] = bytes.Clone(buffer.Bytes())
		return err
	}
	p.Outline, err = loadWith(path, json.WithUnmarshalers(json.UnmarshalFromFunc(pack)))
	return p, err
}

func swapDetails(a, b *result.Cluster) {
	a.Steps, b.Steps = b.Steps, a.Steps
	a.Approval, b.Approval = b.Approval, a.Approval
	a.Objects, b.Objects = b.Objects, a.Objects
	a.Decisions, b.Decisions = b.Decisions, a.Decisions
	a.Leftovers, b.Leftovers = b.Leftovers, a.Leftovers
}

// Member returns a member of the outline with its details. The result must not be changed.
func (p *Packed) Member(outline *result.Cluster) *result.Cluster {
	packed, found := p.details[outline.Name]
	if !found {
		return outline
	}
	if p.reader == nil {
		p.reader = flate.NewReader(nil)
	}
	var details result.Cluster
	if err := errors.Join(p.reader.(flate.Resetter).Reset(bytes.NewReader(packed), nil), json.UnmarshalRead(p.reader, &details)); err != nil {
		panic(fmt.Sprintf("cannot unpack what this process packed: %v", err))
	}
	whole := *outline
	swapDetails(&whole, &details)
	return &whole
}

// Only returns the report with the members that pass a filter, and counts them again.
func (p *Packed) Only(keep func(*result.Cluster) bool) *Packed {
	outline := *p.Outline
	outline.Clusters = nil
	for i := range p.Outline.Clusters {
		if c := &p.Outline.Clusters[i]; keep(c) {
			outline.Clusters = append(outline.Clusters, *c)
		}
	}
	outline.Summarize()
	return &Packed{Outline: &outline, details: p.details}
}
