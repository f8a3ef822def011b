package report

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/internal/parallel"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Packed is a report for reading a member at a time.
type Packed struct {
	// Outline is the report, in which members may lack their Details. It must not be applied or retried.
	Outline *Report

	details *Details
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
	merged, outlines := &Packed{details: &Details{byMember: map[string][]byte{}}}, make([]*Report, len(parts))
	for i, p := range parts {
		for j := range p.Outline.Clusters {
			// Merge reads the details of these members.
			if c := &p.Outline.Clusters[j]; copies[c.Name] > 1 || !c.Outcome.Finished() || c.Outcome == result.Skipped {
				*c = *p.Member(c)
				delete(p.details.byMember, c.Name)
			}
		}
		maps.Copy(merged.details.byMember, p.details.byMember)
		outlines[i] = p.Outline
	}
	var err error
	merged.Outline, err = Merge(outlines...)
	return merged, err
}

// loadPacked packs each member as soon as it is decoded. A journal is left as it is, since its events need the details.
func loadPacked(path string) (_ *Packed, err error) {
	p := &Packed{details: &Details{}}
	var (
		packing errgroup.Group
		steps   repeatedSteps
	)
	packing.SetLimit(parallel.Workers())
	pack := func(decoder *jsontext.Decoder, c *result.Cluster) error {
		type plain result.Cluster // is not decoded by this function again
		if err := json.UnmarshalDecode(decoder, (*plain)(c)); err != nil {
			return err
		}
		details := p.details.split(c)
		packing.Go(func() error { return p.details.store(details) })
		return nil
	}
	p.Outline, err = loadWith(path, json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(pack), json.UnmarshalFunc(steps.decode))))
	return p, cmp.Or(err, packing.Wait())
}

// repeatedSteps decodes the steps of one member after another. They are often the same, and a third of the file.
type repeatedSteps struct {
	text  []byte
	steps []step.Step
}

func (last *repeatedSteps) decode(text []byte, into *[]step.Step) error {
	if !bytes.Equal(text, last.text) {
		var steps []step.Step
		if err := json.Unmarshal(text, &steps, strictly); err != nil {
			return err
		}
		*last = repeatedSteps{bytes.Clone(text), steps}
	}
	*into = last.steps
	return nil
}

// Member returns a member of the outline with its details. The result must not be changed.
func (p *Packed) Member(outline *result.Cluster) *result.Cluster { return p.details.unpack(outline) }

// Only returns the report with the members that pass a filter, and counts them again.
func (p *Packed) Only(keep func(*result.Cluster) bool) *Packed {
	outline := *p.Outline
	outline.Clusters = make([]result.Cluster, 0, len(p.Outline.Clusters))
	for i := range p.Outline.Clusters {
		if c := &p.Outline.Clusters[i]; keep(c) {
			outline.Clusters = append(outline.Clusters, *c)
		}
	}
	outline.Summarize()
	return &Packed{Outline: &outline, details: p.details}
}
