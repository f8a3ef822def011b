package render

import (
	"fmt"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// forceSurvey counts what force would do.
type forceSurvey struct {
	// members are those on which force would free something.
	members []string
	// strips is by the finalizers that force would take off objects that are held now.
	strips tally[string]
	// rules is by what a forced run may do to objects that turn out not to go.
	rules tally[string]
}

func (v *view) countForce(c *result.Cluster) {
	forceable := oncePerObject(c.Decisions, func(d *result.Decision) bool { return isForceable(c, d) })
	if len(forceable) > 0 {
		v.forcing.members = append(v.forcing.members, c.Name)
	}
	for _, d := range forceable {
		v.forcing.strips.add(strings.Join(d.Finalizers, ", "), c.Name, func() string { return pairs(d.LeftBehind) }).addKind(d.Kind)
	}
	if v.isPlan() && v.whole.LastRun().Force {
		for _, rule := range v.forceRules(c) {
			v.forcing.rules.add(rule, c.Name, nil)
		}
	}
}

// forceSection says what force would strip, and what that would leave behind.
func (v *view) forceSection() section {
	var s section
	for _, g := range v.forcing.strips.largestFirst() {
		e := entry{label: "force", brief: "could free " + g.what()}
		e.text = e.brief + " on " + g.where()
		if g.key != "" {
			e.text, e.detail = e.text+between(", leaving ", g.first(), ""), "it would strip "+g.key
		}
		s.add(e)
	}
	for _, g := range v.forcing.rules.largestFirst() {
		s.add(entry{label: "force", text: g.key, brief: g.key})
	}
	return s
}

// forceRules returns a sentence for each step of a plan that has work to do and may force it.
func (v *view) forceRules(c *result.Cluster) (rules []string) {
	acts := map[string]bool{}
	for i := range c.Objects {
		if c.Objects[i].Outcome == result.ObjectPlanned {
			acts[c.Objects[i].Step] = true
		}
	}
	for i := range c.Steps {
		s := &c.Steps[i]
		if s.Force == nil || !acts[s.Name] {
			continue
		}
		wait := step.NewDuration(v.whole.LastRun().Wait.Or(s.Wait.Or(step.DefaultWait)))
		var first string
		if len(s.Force.First) > 0 {
			first = "deletes and frees their dependents"
		}
		rules = append(rules, fmt.Sprintf("for objects still there after %s, --force %s", wait, join("; ", first,
			between("strips ", strings.Join(s.Force.Finalizers, ", "), ""),
			between("bypasses dead webhooks named ", strings.Join(s.Force.Webhooks, ", "), ""))))
	}
	return rules
}
