package render

import "github.com/fleetsweep/fleetsweep/executor/result"

// countTerminating notes the targets of a plan that are terminating already, with why each has not gone.
func (v *view) countTerminating(c *result.Cluster) {
	for i := range c.Objects {
		if o := &c.Objects[i]; o.Outcome == result.ObjectPlanned && o.Cause != "" {
			v.terminating.add(o.Cause, c.Name, func() string { return objectName(o.Ref) + ": " + o.Message }).addKind(o.Kind)
		}
	}
}

func (v *view) terminatingSection() (s section) {
	for _, g := range v.terminating.largestFirst() {
		brief := g.what() + " terminating already (" + string(g.key) + ")"
		s.add(entry{label: "warning", text: brief + " on " + g.where(), detail: g.first(), brief: brief})
	}
	return s
}
