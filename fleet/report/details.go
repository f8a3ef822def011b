package report

import (
	"reflect"
	"sync"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Details holds the steps, approval, objects, decisions and leftovers of members, compressed to about a tenth.
// It is safe for concurrent use. The zero value is empty, and so is nil.
type Details struct {
	mu       sync.Mutex
	byMember map[string][]byte
	// steps are the first that were seen. Most policies give every member the same, so those share them unpacked.
	steps []step.Step
}

// Of returns the report whose members' details were packed.
func (d *Details) Of(outline *Report) *Packed { return &Packed{Outline: outline, details: d} }

// Pack takes the details out of a member. After an error, the member is as it was.
func (d *Details) Pack(c *result.Cluster) error {
	outline := *c
	if err := d.store(d.split(&outline)); err != nil {
		return err
	}
	*c = outline
	return nil
}

// split moves a member's details to a record of their own.
func (d *Details) split(c *result.Cluster) *result.Cluster {
	d.mu.Lock()
	if len(d.steps) == 0 {
		d.steps = c.Steps
	}
	common := d.steps
	d.mu.Unlock()

	details := &result.Cluster{Name: c.Name}
	if swapDetails(c, details); reflect.DeepEqual(details.Steps, common) {
		c.Steps, details.Steps = common, nil
	}
	return details
}

func (d *Details) store(details *result.Cluster) error {
	packed, err := compress(details)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byMember == nil {
		d.byMember = map[string][]byte{}
	}
	d.byMember[details.Name] = packed
	return nil
}

// unpack returns a member with its details, and leaves them packed.
func (d *Details) unpack(outline *result.Cluster) *result.Cluster {
	if d == nil {
		return outline
	}
	d.mu.Lock()
	packed, found := d.byMember[outline.Name]
	d.mu.Unlock()
	if !found {
		return outline
	}
	whole := *outline
	if swapDetails(&whole, decompress(packed)); outline.Steps != nil {
		whole.Steps = outline.Steps
	}
	return &whole
}

func swapDetails(a, b *result.Cluster) {
	a.Steps, b.Steps = b.Steps, a.Steps
	a.Approval, b.Approval = b.Approval, a.Approval
	a.Objects, b.Objects = b.Objects, a.Objects
	a.Decisions, b.Decisions = b.Decisions, a.Decisions
	a.Leftovers, b.Leftovers = b.Leftovers, a.Leftovers
}
