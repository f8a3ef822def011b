package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/internal/parallel"
)

// member is a member's outline, with what has been counted in its details.
type member struct {
	*result.Cluster
	objects objectCounts
	// hasDetails says that it has objects, decisions, leftovers or notes, and hasOrphans that it leaves something behind.
	hasDetails, hasOrphans bool
	// actions counts what a plan would do to it.
	actions map[action]int
	// group is the number that it shares with the members that get the same actions, or 0.
	group int
	// forcedAt has the times, in Unix milliseconds, at which its last run used force.
	forcedAt []int64
}

// survey is what one pass over the members finds. Summaries are made from it, not from the objects.
type survey struct {
	// These are about the whole report, whatever the filters.
	allObjects objectCounts
	bypassed   []string
	groups     []*actionGroup

	// The rest is about the members that are shown.
	members  []*member
	accounts accountLabels
	effects  tally[effect]
	forcing  forceSurvey
	left     orphanSurvey
	// terminating counts the targets of a plan that are terminating already.
	terminating tally[result.Cause]
}

func (v *view) takeSurvey() {
	v.allObjects, v.accounts = objectCounts{}, accountLabels{}
	v.left = orphanSurvey{fields: sets.New[string](), accounts: accountLabels{}}
	all := make([]*member, len(v.whole.Clusters))
	for i := range all {
		all[i] = &member{Cluster: &v.whole.Clusters[i], objects: objectCounts{}}
	}
	for m, c := range parallel.Map(all, v.details) {
		m.hasDetails = len(c.Objects)+len(c.Decisions)+len(c.Leftovers)+len(c.Notes)+len(c.Irreversible) > 0
		for j := range c.Objects {
			m.objects[c.Objects[j].Outcome]++
			v.allObjects[c.Objects[j].Outcome]++
		}
		if slices.ContainsFunc(c.Decisions, func(d result.Decision) bool { return d.NeedsUndo() && !v.isPlanned(&d) }) {
			v.bypassed = append(v.bypassed, c.Name)
		}
		if v.isPlan() {
			m.actions = v.countEffects(c)
		}
		if !v.shows(c) {
			continue
		}
		v.members = append(v.members, m)
		v.accounts.add(c.Labels)
		v.countForce(c)
		v.countTerminating(c)
		m.hasOrphans = v.left.add(c, v.orphansOf(c))
		m.forcedAt = timesOfForce(c)
	}
	v.groups = groupByActions(all)
}

func timesOfForce(c *result.Cluster) (times []int64) {
	for i := range c.Decisions {
		if d := &c.Decisions[i]; d.Action == result.ActionForced && d.Run == c.Run && !d.Time.IsZero() {
			times = append(times, d.Time.UnixMilli())
		}
	}
	return slices.Compact(times)
}

// objectCounts counts objects by outcome.
type objectCounts map[result.ObjectOutcome]int

// objectOutcomes are in the order in which they need attention.
var objectOutcomes = []result.ObjectOutcome{
	result.ObjectStuck, result.ObjectBlocked, result.ObjectUnplanned, result.ObjectPending, result.ObjectForced,
	result.ObjectKept, result.ObjectPlanned, result.ObjectDeleted, result.ObjectCascade, result.ObjectReleased,
	result.ObjectMarked, result.ObjectOmitted, result.ObjectRestored, result.ObjectExists,
}

// String reads like "2 stuck, 10 deleted".
func (counts objectCounts) String() string {
	var parts []string
	for _, outcome := range objectOutcomes {
		if n := counts[outcome]; n > 0 {
			parts = append(parts, number(n)+" "+string(outcome))
		}
	}
	return strings.Join(parts, ", ")
}

func (counts objectCounts) total() (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// accountLabels is a set of label keys that say whose a member is.
type accountLabels map[string]bool

func (a accountLabels) add(labels map[string]string) {
	for key := range labels {
		if namesAccount(key) {
			a[key] = true
		}
	}
}

// columns returns the keys that get a column each. There is a limit, since keys may differ on every member.
func (a accountLabels) columns() []string {
	const most = 16
	return slices.Sorted(maps.Keys(a))[:min(len(a), most)]
}

func namesAccount(label string) bool {
	name := strings.ToLower(path.Base(label))
	return slices.ContainsFunc([]string{"account", "subscription", "project", "tenant", "owner", "team", "region"},
		func(word string) bool { return strings.Contains(name, word) })
}
