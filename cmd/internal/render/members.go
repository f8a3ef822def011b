package render

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// writeMembers lists the members. Those that were named, and all in a wide table, are shown in full. A plan is read
// from the top, so its summary comes first. A run's comes last, next to the prompt.
func (v *view) writeMembers(out *printer) error {
	if v.isPlan() {
		out.lines(v.heading(unlimited)...)
		out.paragraph(v.layOut(v.sections(), unlimited))
		out.lines("")
	}
	members, blank := v.worstFirst(), ""
	if len(members) > 0 && (len(v.Clusters) == 0 || v.Format == FormatWide) {
		v.memberTable(members).writeAligned(out, v.Options)
		blank = "\n"
	}
	detailed := slices.DeleteFunc(members, func(m *member) bool { return len(v.Clusters) == 0 && (v.Format != FormatWide || !m.hasDetails) })
	err := out.printEach(detailed, func(out *printer, m *member) error {
		if blank != "" || m != detailed[0] {
			out.lines("")
		}
		v.writeMember(out, m)
		return nil
	})
	if len(detailed) > 0 {
		blank = "\n"
	}
	if !v.isPlan() {
		out.text(blank)
		out.lines(v.heading(unlimited)...)
		out.lines(v.layOut([]section{v.warningSection()}, unlimited)...)
	}
	out.lines(v.commandLines(v.nextCommands())...)
	return err
}

// column is a column of a table of members.
type column struct {
	name string
	cell func(*member) string
}

func tableOf(columns []column, members []*member) table {
	header := make([]string, len(columns))
	for i, c := range columns {
		header[i] = c.name
	}
	return table{header, mapped(slices.Values(members), func(m *member) []string {
		row := make([]string, len(columns))
		for i, c := range columns {
			row[i] = c.cell(m)
		}
		return row
	})}
}

func (v *view) memberTable(members []*member) table {
	columns := []column{
		{"MEMBER", func(m *member) string { return m.Name }},
		{"OUTCOME", func(m *member) string { return string(m.Outcome) }},
	}
	objects := column{"OBJECTS", func(m *member) string { return number(m.objects.total()) }}
	last := []column{{"REASON", func(m *member) string { return why(m.Reason, m.Message) }}}
	if v.Format == FormatWide {
		columns = append(columns, column{"REASON", func(m *member) string { return string(m.Reason) }})
		objects.cell = func(m *member) string { return m.objects.String() }
		last = []column{
			{"ID", func(m *member) string { return string(m.ID) }},
			{"LABELS", func(m *member) string { return pairs(m.Labels) }},
			{"MESSAGE", func(m *member) string { return m.Message }},
		}
	}
	middle := []column{{"TIME", func(m *member) string { return duration(took(m.Started, m.Finished)) }}}
	if v.isPlan() {
		middle = v.choiceColumns()
	}
	return tableOf(slices.Concat(columns, []column{objects}, middle, last), members)
}

// choiceColumns show why a plan chose each member. Those that would be empty are left out.
func (v *view) choiceColumns() []column {
	columns := []column{
		{"GROUP", (*member).groupName},
		{"AGE", func(m *member) string { return v.age(m.Cluster) }},
		{"EXPIRES", func(m *member) string { return v.expiry(m.Cluster) }},
	}
	for _, key := range v.accounts.columns() {
		columns = append(columns, labelColumn(strings.ToUpper(path.Base(key)), key))
	}
	return slices.DeleteFunc(columns, func(c column) bool {
		return !slices.ContainsFunc(v.members, func(m *member) bool { return c.cell(m) != "" })
	})
}

func labelColumn(name, key string) column {
	return column{name, func(m *member) string { return m.Labels[key] }}
}

func (m *member) groupName() string {
	if m.group == 0 {
		return ""
	}
	return strconv.Itoa(m.group)
}

func why(cause result.Cause, message string) string { return join(": ", string(cause), message) }

func (v *view) writeMember(out *printer, m *member) {
	color := palette(v.Color)
	out.lines(color.paint(bold, Text(m.Name)) + ": " + color.paint(toneOf(string(m.Outcome)), Text(string(m.Outcome))))
	out.lines(v.layOut([]section{v.facts(m)}, unlimited)...)
	for _, t := range v.detailTables(v.details(m)) {
		out.lines("")
		t.writeAligned(out, v.Options)
	}
}

// facts returns what there is to say about a member apart from its objects.
func (v *view) facts(m *member) section {
	var s section
	s.addFact("reason", why(m.Reason, m.Message))
	if m.group > 0 {
		s.addFact("actions", describeActions(m))
	}
	s.addFact("id", string(m.ID))
	s.addFact("created", timestamp(m.Created)+between(", age ", v.age(m.Cluster), ""))
	s.addFact("expires", join(", ", timestamp(m.Expires), v.expiry(m.Cluster)))
	s.addFact("labels", pairs(m.Labels))
	if !v.isPlan() {
		s.addFact("started", timestamp(m.Started)+between(", took ", duration(took(m.Started, m.Finished)), ""))
	}
	s.addFact("not served", strings.Join(m.Absent, ", "))
	for _, sentence := range m.Irreversible {
		s.addFact(lostLabel, sentence)
	}
	for _, note := range m.Notes {
		s.addFact("note", note)
	}
	return s
}

// detailTables returns a member's objects, decisions and leftovers, where it has any.
func (v *view) detailTables(c *result.Cluster) []titledTable {
	tables := v.decisionTables(c)
	if len(c.Objects) > 0 {
		objects := table{v.objectHeader(), mapped(slices.Values(v.objectsOf(c)), objectRow)}
		tables = slices.Insert(tables, 0, titledTable{"Objects", objects})
	}
	return tables
}

// decisionTables returns a member's decisions and leftovers, where it has any.
func (v *view) decisionTables(c *result.Cluster) []titledTable {
	var tables []titledTable
	if len(c.Decisions) > 0 {
		tables = append(tables, titledTable{"Decisions", table{
			[]string{"OBJECT", "DECISION", "DETAILS"},
			mapped(slices.Values(c.Decisions), func(d result.Decision) []string {
				return []string{objectName(d.Ref), string(d.Action), v.describeDecision(&d)}
			}),
		}})
	}
	if len(c.Leftovers) > 0 {
		tables = append(tables, titledTable{"Leftovers", table{
			[]string{"LEFTOVER", "REASON"},
			mapped(slices.Values(c.Leftovers), func(l step.Leftover) []string { return []string{leftoverRef(l).String(), l.Reason} }),
		}})
	}
	return tables
}

func (v *view) describeDecision(d *result.Decision) string {
	var status, bypass string
	leaves := "left behind: "
	switch {
	case d.Action == result.ActionWithheld:
		leaves = "would leave: "
	case d.Action == result.ActionUnseen:
		leaves = "may have left: "
	case v.isPlanned(d):
		status, leaves = "planned", "would leave: "
	case !d.Confirmed:
		status = "not confirmed"
	}
	switch {
	case d.Bypass == nil:
	case v.isPlanned(d):
		bypass = "webhook " + d.Bypass.Webhook
	case d.NeedsUndo():
		bypass = "webhook " + d.Bypass.Webhook + " is not put back yet"
	default:
		bypass = "webhook " + d.Bypass.Webhook + " was put back"
	}
	return join("; ", status, d.Reason, bypass,
		between("finalizers: ", strings.Join(d.Finalizers, ", "), ""), between(leaves, pairs(d.LeftBehind), ""))
}

// memberRecords is the table of members for programs.
func (v *view) memberRecords() table { return tableOf(v.recordColumns(), v.worstFirst()) }

func (v *view) recordColumns() []column {
	columns := []column{
		{"member", func(m *member) string { return m.Name }},
		{"memberID", func(m *member) string { return string(m.ID) }},
		{"outcome", func(m *member) string { return string(m.Outcome) }},
		{"reason", func(m *member) string { return string(m.Reason) }},
		{"message", func(m *member) string { return m.Message }},
		{"started", func(m *member) string { return timestamp(m.Started) }},
		{"finished", func(m *member) string { return timestamp(m.Finished) }},
		{"objects", func(m *member) string { return strconv.Itoa(m.objects.total()) }},
	}
	for _, outcome := range v.possibleOutcomes() {
		columns = append(columns, column{string(outcome), func(m *member) string { return strconv.Itoa(m.objects[outcome]) }})
	}
	columns = append(columns,
		column{"labels", func(m *member) string { return pairs(m.Labels) }},
		column{"created", func(m *member) string { return timestamp(m.Created) }},
		column{"expires", func(m *member) string { return timestamp(m.Expires) }})
	for _, key := range v.accounts.columns() {
		columns = append(columns, labelColumn("label:"+key, key))
	}
	if !v.isPlan() {
		return columns
	}
	columns = append(columns, column{"group", (*member).groupName}, column{"actions", func(m *member) string { return describeActions(m) }})
	// CSV has no room for a heading, so every row says what was asked.
	for _, fact := range v.request().entries {
		columns = append(columns, column{fieldName(fact.label), func(*member) string { return fact.text }})
	}
	return columns
}
