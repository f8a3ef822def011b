package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	humanize "k8s.io/apimachinery/pkg/util/duration"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// A member stands out if it has this many times the objects of the median member, or is this many times younger.
const outlierFactor = 4

// A few more objects than the others have are no reason to stand out.
const minOutlierObjects = 10

// actionGroup is the members to which a plan would do the same things, to the same kinds.
type actionGroup struct {
	// number counts from 1, for the largest group.
	number  int
	members []*member
	// crowded says that its members have far more objects than the others with the same actions.
	crowded bool
}

// groupByActions groups the members that a plan would change, and gives each its group's number.
func groupByActions(members []*member) []*actionGroup {
	var groups []*actionGroup
	index := map[string]*actionGroup{}
	for _, m := range members {
		if m.Outcome != result.Planned {
			continue
		}
		key := fmt.Sprintf("%q", slices.SortedFunc(maps.Keys(m.actions), compareActions))
		if index[key] == nil {
			index[key] = &actionGroup{}
			groups = append(groups, index[key])
		}
		index[key].members = append(index[key].members, m)
	}
	for _, g := range groups {
		if crowded := g.takeCrowded(); len(crowded) > 0 {
			groups = append(groups, &actionGroup{members: crowded, crowded: true})
		}
	}
	slices.SortStableFunc(groups, func(a, b *actionGroup) int { return len(b.members) - len(a.members) })
	for i, g := range groups {
		g.number = i + 1
		for _, m := range g.members {
			m.group = g.number
		}
	}
	return groups
}

// takeCrowded removes and returns the members that have far more objects than the rest.
func (g *actionGroup) takeCrowded() (crowded []*member) {
	sizes := make([]int, len(g.members))
	for i, m := range g.members {
		sizes[i] = m.objects.total()
	}
	slices.Sort(sizes)
	median := sizes[(len(sizes)-1)/2]
	g.members = slices.DeleteFunc(g.members, func(m *member) bool {
		stands := m.objects.total() >= max(outlierFactor*median, median+minOutlierObjects)
		if stands {
			crowded = append(crowded, m)
		}
		return stands
	})
	return crowded
}

// describeActions reads like "delete 1–3 ServiceInstance, 2 Secret; cascade 4 objects". The members are of one group.
func describeActions(members ...*member) string {
	var text strings.Builder
	var verb string
	for _, a := range slices.SortedFunc(maps.Keys(members[0].actions), compareActions) {
		least, most := members[0].actions[a], 0
		for _, m := range members {
			least, most = min(least, m.actions[a]), max(most, m.actions[a])
		}
		switch {
		case verb == "":
			text.WriteString(a.verb + " ")
		case verb != a.verb:
			text.WriteString("; " + a.verb + " ")
		default:
			text.WriteString(", ")
		}
		verb = a.verb
		if least < most {
			text.WriteString(number(least) + "–")
		}
		if a.verb == verbCascade {
			text.WriteString(plural(most, "object"))
		} else {
			text.WriteString(number(most) + " " + a.kind)
		}
		if a.on == step.Hub {
			text.WriteString(" on the hub")
		}
	}
	return text.String()
}

func (g *actionGroup) entry(label string) entry {
	names := make([]string, len(g.members))
	for i, m := range g.members {
		names[i] = m.Name
	}
	e := entry{label: label, brief: fmt.Sprintf("group %d (%s)", g.number, plural(len(names), "member")), group: g.number}
	e.text, e.detail = e.brief+": "+describeActions(g.members...), some(names)
	if g.crowded {
		e.text = e.brief + ", with far more objects: " + describeActions(g.members...)
	}
	return e
}

// groupSections returns the members that differ from the rest, rarest first, and then the rest.
func (v *view) groupSections() (differing, usual section) {
	if len(v.members) < len(v.whole.Clusters) {
		return differing, usual // The filters hide what they would be compared with.
	}
	differing.entries = v.unusualChoices()
	groups := v.groups
	if len(groups) == 0 || len(groups) <= 2 && len(groups[0].members) == 1 {
		return differing, usual // The plan's totals say all about one or two members.
	}
	if len(groups) == 1 || len(groups[0].members) > len(groups[1].members) {
		usual.add(groups[0].entry("same"))
		groups = groups[1:]
	}
	for _, g := range slices.Backward(groups) {
		differing.add(g.entry("differs"))
	}
	return differing, usual
}

// unusualChoices points out the members that a plan would change although they may still be in use.
func (v *view) unusualChoices() (entries []entry) {
	planned := slices.DeleteFunc(slices.Clone(v.members), func(m *member) bool { return m.Outcome != result.Planned })
	var ages []time.Duration
	for _, m := range planned {
		if !m.Created.IsZero() {
			ages = append(ages, v.selectedAt().Sub(m.Created))
		}
	}
	slices.Sort(ages)
	var unexpired, young []string
	for _, m := range planned {
		if m.Expires.After(v.selectedAt()) {
			unexpired = append(unexpired, m.Name+" ("+v.expiry(m.Cluster)+")")
		}
		if age := v.selectedAt().Sub(m.Created); !m.Created.IsZero() && max(age, time.Hour) < ages[len(ages)/2]/outlierFactor {
			young = append(young, m.Name+" ("+v.age(m.Cluster)+")")
		}
	}
	add := func(names []string, what string) {
		if len(names) > 0 {
			brief := plural(len(names), "member") + " " + what
			entries = append(entries, entry{label: "differs", text: brief + ": " + some(names), brief: brief})
		}
	}
	add(unexpired, "not expired yet")
	add(young, "far younger than the rest")
	return entries
}

// selectedAt is the time from which ages are counted.
func (v *view) selectedAt() time.Time { return v.whole.Runs[0].Started }

// age reads like "21d". It is empty if the inventory knows no ages.
func (v *view) age(c *result.Cluster) string {
	if c.Created.IsZero() {
		return ""
	}
	return humanize.HumanDuration(max(0, v.selectedAt().Sub(c.Created)))
}

// expiry reads like "3d ago" or "in 5h". It is empty for a member without such a mark.
func (v *view) expiry(c *result.Cluster) string {
	switch left := c.Expires.Sub(v.selectedAt()); {
	case c.Expires.IsZero():
		return ""
	case left > 0:
		return "in " + humanize.HumanDuration(left)
	default:
		return humanize.HumanDuration(v.selectedAt().Sub(c.Expires)) + " ago"
	}
}
