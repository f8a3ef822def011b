package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// maxCommands is how many commands a table shows for one cause.
const maxCommands = 5

// Diagnosis is what the diagnose command prints and saves.
type Diagnosis struct {
	APIVersion string             `json:"apiVersion"`
	Kind       string             `json:"kind"`
	Time       time.Time          `json:"time"`
	StuckFor   step.Duration      `json:"stuckFor"`
	Causes     []RootCause        `json:"causes"`
	Clusters   []result.Diagnosis `json:"clusters"`
}

// RootCause is the findings of one cause and name, across the fleet.
type RootCause struct {
	Cause    result.Cause `json:"cause"`
	Name     string       `json:"name,omitempty"`
	Summary  string       `json:"summary"`
	Advice   string       `json:"advice"`
	Clusters []string     `json:"clusters"`
	// Objects counts what it holds, and Namespaces the namespaces of those, on each member apart.
	Objects    int `json:"objects"`
	Namespaces int `json:"namespaces"`
	// Commands would remove the cause. They are quoted for a shell.
	Commands []string `json:"commands,omitempty"`

	// findings has one for each of Clusters.
	findings []*result.Finding
}

// NewDiagnosis groups the members' findings by root cause, in the order in which to remove them. Each command that it
// suggests starts with program, and has fleetFlags, which lead to the same inventory.
func NewDiagnosis(members []result.Diagnosis, stuckFor time.Duration, program string, fleetFlags []string) *Diagnosis {
	d := &Diagnosis{
		APIVersion: report.APIVersion, Kind: "Diagnosis", Time: time.Now().UTC().Truncate(time.Second),
		StuckFor: step.Duration{Duration: stuckFor}, Causes: []RootCause{}, Clusters: members,
	}
	type key struct {
		cause result.Cause
		name  string
	}
	index := map[key]int{}
	for _, m := range members {
		for i := range m.Findings {
			f := &m.Findings[i]
			at, known := index[key{f.Cause, f.Name}]
			if !known {
				at, index[key{f.Cause, f.Name}] = len(d.Causes), len(d.Causes)
				d.Causes = append(d.Causes, RootCause{Cause: f.Cause, Name: f.Name, Advice: f.Advice})
			}
			d.Causes[at].add(m.Name, f)
		}
	}
	commands := fixCommands{program: program, fleetFlags: fleetFlags, wait: d.StuckFor}
	for i := range d.Causes {
		c := &d.Causes[i]
		c.Summary, c.Commands = c.summary(), commands.of(c)
	}
	slices.SortStableFunc(d.Causes, func(a, b RootCause) int {
		return cmp.Or(a.turn()-b.turn(), b.Objects-a.Objects, len(b.Clusters)-len(a.Clusters))
	})
	return d
}

// turn puts the causes first that can block the commands for the others.
func (c *RootCause) turn() int {
	first := []result.Cause{result.CauseAPIService, result.CauseConversion, result.CauseWebhookDead}
	return slices.Index(append(first, c.Cause), c.Cause)
}

func (c *RootCause) add(member string, f *result.Finding) {
	namespaces := sets.New[string]()
	for _, o := range f.Objects {
		namespaces.Insert(o.Namespace)
	}
	c.Clusters, c.findings = append(c.Clusters, member), append(c.findings, f)
	c.Objects, c.Namespaces = c.Objects+len(f.Objects), c.Namespaces+len(namespaces.Delete(""))
}

// summary reads like "The finalizer X holds 212 objects in 31 namespaces on 14 members".
func (c *RootCause) summary() string {
	held, members := plural(c.Objects, "object"), " on "+plural(len(c.Clusters), "member")
	if c.Namespaces > 0 {
		held += " in " + plural(c.Namespaces, "namespace")
	}
	subject, named := map[result.Cause]string{
		result.CauseFinalizer:   "The finalizer ",
		result.CauseWebhookDead: "The dead webhook ",
		result.CauseAPIService:  "The unavailable APIService ",
		result.CauseConversion:  "The dead conversion webhook of CRD ",
	}[c.Cause]
	switch {
	case c.Cause == result.CauseNamespaceGone:
		return "A deleted namespace has left " + held + members
	case !named:
		return fmt.Sprintf("Stuck terminating (%s, %s): %s%s", c.Name, c.Cause, held, members)
	case c.Objects == 0:
		return subject + c.Name + " can make deletions hang" + members
	default:
		return subject + c.Name + " holds " + held + members
	}
}

// Healthy reports whether every member was read whole, and has nothing wrong.
func (d *Diagnosis) Healthy() bool {
	return !slices.ContainsFunc(d.Clusters, func(m result.Diagnosis) bool { return m.Health != result.Healthy })
}

// Write shows the diagnosis in any format but JUnit and HTML.
func (d *Diagnosis) Write(w io.Writer, o Options) error {
	if o.Format == FormatJSON || o.Format == FormatYAML {
		return Data(w, d, o.Format)
	}
	return buffered(w, func(out *printer) error {
		switch o.Format {
		case "", FormatTable, FormatWide:
			d.writeCauses(out, o)
		case FormatName:
			for _, m := range d.Clusters {
				if m.Health != result.Healthy {
					out.lines(Text(m.Name))
				}
			}
		default:
			return table{[]string{"cluster", "cause", "name", "kind", "namespace", "object", "since", "message"}, slices.Values(d.rows())}.write(out, o)
		}
		return nil
	})
}

// rows has one for each held object, for each finding that holds none, and for each read that failed.
func (d *Diagnosis) rows() (rows [][]string) {
	for _, m := range d.Clusters {
		for _, f := range m.Findings {
			if len(f.Objects) == 0 {
				rows = append(rows, []string{m.Name, string(f.Cause), f.Name, "", "", "", "", f.Message})
			}
			for _, o := range f.Objects {
				rows = append(rows, []string{m.Name, string(f.Cause), f.Name, o.Kind, o.Namespace, o.Name, timestamp(o.Since), o.Message})
			}
		}
		for _, unread := range m.Unread {
			rows = append(rows, []string{m.Name, string(unread.Cause), "", "", "", "", "", unread.Message})
		}
	}
	return rows
}

func (d *Diagnosis) writeCauses(out *printer, o Options) {
	p := causePrinter{printer: out, Options: o, wide: o.Format == FormatWide}
	p.heading(d.headline())
	for i := range d.Causes {
		out.lines("")
		p.cause(&d.Causes[i])
	}

	var causes tally[result.Cause]
	messages := map[result.Cause][]string{}
	for _, m := range d.Clusters {
		for _, unread := range m.Unread {
			causes.add(unread.Cause, m.Name, nil)
			messages[unread.Cause] = append(messages[unread.Cause], m.Name+": "+unread.Message)
		}
	}
	for _, g := range causes.largestFirst() {
		out.lines("")
		p.heading(fmt.Sprintf("Not everything could be read on %s (%s)", plural(len(g.members), "member"), g.key))
		p.members(g.members)
		p.examples("why", messages[g.key])
	}
}

func (d *Diagnosis) headline() string {
	counts := map[result.Health]int{}
	for _, m := range d.Clusters {
		counts[m.Health]++
	}
	var parts []string
	for _, health := range []result.Health{result.Unhealthy, result.Unknown, result.Healthy} {
		if counts[health] > 0 {
			parts = append(parts, number(counts[health])+" "+string(health))
		}
	}
	return "Diagnosis of " + plural(len(d.Clusters), "member") + between(": ", strings.Join(parts, ", "), "")
}

// causePrinter writes a heading with labelled facts below it. Unless it is wide, it shows only the first of many.
type causePrinter struct {
	*printer
	Options
	wide bool
}

// factIndent is where a fact's text starts.
const factIndent = len(gap + "members" + gap)

func (p causePrinter) cause(c *RootCause) {
	var problems, objects, waiting []string
	for i, f := range c.findings {
		member := c.Clusters[i] + ": "
		if f.Message != "" {
			problems = append(problems, member+f.Message)
		}
		for _, o := range f.Objects {
			objects = append(objects, member+o.String()+": "+o.Message)
		}
		for _, o := range f.Waiting {
			waiting = append(waiting, member+o.String())
		}
	}
	p.heading(c.Summary)
	p.members(c.Clusters)
	p.examples("why", problems)
	p.examples("holds", objects)
	p.examples("waiting", waiting)
	p.fact("advice", c.Advice)
	for i, command := range c.Commands {
		if i == maxCommands && !p.wide {
			p.more(len(c.Commands) - i)
			break
		}
		p.lines(gap + "run" + padding(gap+"run", factIndent) + command) // in one piece, so that it can be copied
	}
}

func (p causePrinter) heading(text string) {
	for _, line := range wrap(Text(text), p.Width) {
		p.lines(palette(p.Color).paint(bold, line))
	}
}

func (p causePrinter) members(names []string) {
	if p.wide {
		p.fact("members", strings.Join(names, ", "))
	} else {
		p.fact("members", some(names))
	}
}

func (p causePrinter) examples(label string, all []string) {
	const few = 3
	for i, example := range all {
		if i == few && !p.wide {
			p.more(len(all) - i)
			return
		}
		p.fact(label, example)
		label = ""
	}
}

func (p causePrinter) more(n int) { p.fact("", "and "+number(n)+" more, which -o wide shows") }

func (p causePrinter) fact(label, text string) {
	var width int
	if p.Width > 0 {
		width = max(p.Width-factIndent, minLastColumn)
	}
	for _, line := range wrap(Text(text), width) {
		p.lines(gap + label + padding(gap+label, factIndent) + line)
		label = ""
	}
}
