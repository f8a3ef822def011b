package render

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// writeMembers lists the members. Those that were named, and all in a wide table, are shown in full.
func (v *view) writeMembers(out *printer) {
	members := v.worstFirst()
	if len(members) > 0 && (len(v.Clusters) == 0 || v.Format == FormatWide) {
		v.memberTable(members).writeAligned(out, v.Options)
		out.lines("")
	}
	for _, c := range members {
		if len(v.Clusters) > 0 || v.Format == FormatWide && hasDetails(c) {
			v.writeMember(out, c)
		}
	}
	out.lines(v.heading()...)
	if note := v.filterNote(); note != "" {
		out.lines(note)
	}
	out.lines(v.layOut([]section{v.warningSection()}, unlimited)...)
	out.lines(v.commandLines(v.nextCommands())...)
}

func (v *view) memberTable(members []*result.Cluster) table {
	if v.Format == FormatWide {
		return table{
			[]string{"MEMBER", "OUTCOME", "REASON", "OBJECTS", "TIME", "ID", "LABELS", "MESSAGE"},
			rowsOf(slices.Values(members), func(c *result.Cluster) []string {
				return []string{
					c.Name, string(c.Outcome), string(c.Reason), objectCounts(*c), duration(took(c.Started, c.Finished)),
					string(c.ID), pairs(c.Labels), c.Message,
				}
			}),
		}
	}
	return table{
		[]string{"MEMBER", "OUTCOME", "OBJECTS", "TIME", "REASON"},
		rowsOf(slices.Values(members), func(c *result.Cluster) []string {
			return []string{c.Name, string(c.Outcome), number(len(c.Objects)), duration(took(c.Started, c.Finished)), why(c.Reason, c.Message)}
		}),
	}
}

func why(cause result.Cause, message string) string { return join(": ", string(cause), message) }

func hasDetails(c *result.Cluster) bool {
	return len(c.Objects)+len(c.Decisions)+len(c.Leftovers)+len(c.Notes) > 0
}

func (v *view) writeMember(out *printer, c *result.Cluster) {
	color := palette(v.Color)
	out.lines(color.paint(bold, Text(c.Name)) + ": " + color.paint(toneOf(string(c.Outcome)), Text(string(c.Outcome))))
	out.lines(v.layOut([]section{facts(c)}, unlimited)...)
	for _, t := range detailTables(c) {
		out.lines("")
		t.writeAligned(out, v.Options)
	}
	out.lines("")
}

// facts returns what there is to say about a member apart from its objects.
func facts(c *result.Cluster) section {
	var s section
	add := func(label, text string) {
		if text != "" {
			s.add(entry{label: label, text: text})
		}
	}
	add("reason", why(c.Reason, c.Message))
	add("id", string(c.ID))
	add("labels", pairs(c.Labels))
	add("started", timestamp(c.Started)+between(", took ", duration(took(c.Started, c.Finished)), ""))
	add("not served", strings.Join(c.Absent, ", "))
	for _, note := range c.Notes {
		add("note", note)
	}
	return s
}

// detailTables returns a member's objects, decisions and leftovers, where it has any.
func detailTables(c *result.Cluster) []table {
	var tables []table
	if len(c.Objects) > 0 {
		tables = append(tables, table{
			[]string{"OBJECT", "OUTCOME", "STEP", "CAUSE"},
			rowsOf(slices.Values(objectsWorstFirst(c)), func(o *result.Object) []string {
				return []string{objectName(o.Ref), string(o.Outcome), o.Step, why(o.Cause, o.Message)}
			}),
		})
	}
	if len(c.Decisions) > 0 {
		tables = append(tables, table{
			[]string{"OBJECT", "DECISION", "DETAILS"},
			rowsOf(slices.Values(c.Decisions), func(d result.Decision) []string {
				return []string{objectName(d.Ref), string(d.Action), describeDecision(&d)}
			}),
		})
	}
	if len(c.Leftovers) > 0 {
		tables = append(tables, table{
			[]string{"LEFTOVER", "REASON"},
			rowsOf(slices.Values(c.Leftovers), func(l step.Leftover) []string { return []string{leftoverRef(l).String(), l.Reason} }),
		})
	}
	return tables
}

func objectsWorstFirst(c *result.Cluster) []*result.Object {
	objects := make([]*result.Object, len(c.Objects))
	for i := range objects {
		objects[i] = &c.Objects[i]
	}
	slices.SortStableFunc(objects, func(a, b *result.Object) int {
		return slices.Index(objectOutcomes, a.Outcome) - slices.Index(objectOutcomes, b.Outcome)
	})
	return objects
}

func describeDecision(d *result.Decision) string {
	var unconfirmed, bypass string
	leaves := "left behind: "
	if d.Action == result.ActionWithheld {
		leaves = "would leave: "
	} else if !d.Confirmed {
		unconfirmed = "not confirmed"
	}
	if d.NeedsUndo() {
		bypass = "webhook " + d.Bypass.Webhook + " is not put back yet"
	} else if d.Bypass != nil {
		bypass = "webhook " + d.Bypass.Webhook + " was put back"
	}
	return join("; ", unconfirmed, d.Reason, bypass,
		between("finalizers: ", strings.Join(d.Finalizers, ", "), ""), between(leaves, pairs(d.LeftBehind), ""))
}

// memberRecords has a row for each member, with a column for everything that can be counted.
func (v *view) memberRecords() table {
	header := []string{"member", "memberID", "outcome", "reason", "message", "started", "finished", "objects"}
	for _, outcome := range objectOutcomes {
		header = append(header, string(outcome))
	}
	return table{append(header, "labels"), rowsOf(slices.Values(v.worstFirst()), func(c *result.Cluster) []string {
		row := []string{
			c.Name, string(c.ID), string(c.Outcome), string(c.Reason), c.Message,
			timestamp(c.Started), timestamp(c.Finished), strconv.Itoa(len(c.Objects)),
		}
		counts := countObjects(*c)
		for _, outcome := range objectOutcomes {
			row = append(row, strconv.Itoa(counts[outcome]))
		}
		return append(row, pairs(c.Labels))
	})}
}
