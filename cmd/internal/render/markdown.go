package render

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// What a ticket has room for. GitHub takes 65,536 characters in an issue or a comment.
const (
	ticketBytes   = 60_000
	ticketMembers = 5  // that are shown with their objects
	ticketRows    = 20 // of each such table
)

// writeMarkdown writes a page that fits a ticket. Members that were named are shown in full, however long that gets.
func (v *view) writeMarkdown(out *printer) error {
	if len(v.Clusters) > 0 {
		v.writeOverview(out)
		for _, m := range v.worstFirst() {
			v.writeMemberMarkdown(out, m, unlimited)
		}
		return nil
	}
	var page bytes.Buffer
	err := buffered(&page, func(out *printer) error {
		v.writeOverview(out)
		for _, m := range v.examples() {
			v.writeMemberMarkdown(out, m, ticketRows)
		}
		return nil
	})
	if page.Len() > ticketBytes {
		page.Truncate(bytes.LastIndexByte(page.Bytes()[:ticketBytes], '\n') + 1)
		page.WriteString("\nThe rest does not fit a ticket.\n")
	}
	out.text(page.String())
	if v.ReportPath != "" {
		out.lines("", "Every member, and every object:", "",
			"    "+v.suggest("", "report", "-o", "csv").Command, "    "+v.suggest("", "report", "--objects", "-o", "csv").Command)
	}
	return err
}

func (v *view) writeOverview(out *printer) {
	out.lines("# "+markdownText(v.headline()), "")
	for _, fact := range v.request().entries {
		text := markdownText(clip(fact.text, maxText))
		if fact.label == digestLabel {
			text = "`" + fact.text + "`"
		}
		out.lines("- **" + fact.label + ":** " + text)
	}
	out.lines("", "## Summary", "", join(" ", between("Members: ", outcomeCounts(v.whole.Summary, false), "."),
		between("Objects: ", v.allObjects.String(), "."), v.filterNote()))
	section{entries: v.points()}.writeMarkdown(out)
	if next := v.nextCommands(); len(next) > 0 {
		// Unlike a fence, an indented block cannot be closed by what it holds.
		out.lines("", "Next:", "", "    "+next[len(next)-1].Command)
	}
	if len(v.members) > 0 {
		out.lines("", "## Members", "")
		v.memberTable(v.worstFirst()).writeMarkdown(out)
	}
}

// examples returns the few members whose objects are worth a look: the worst of a run, and one of each group of a plan.
func (v *view) examples() (examples []*member) {
	seen := map[int]bool{}
	for _, m := range v.worstFirst() {
		if len(examples) < ticketMembers && (m.group == 0 || !seen[m.group]) && m.hasDetails {
			examples, seen[m.group] = append(examples, m), true
		}
	}
	return examples
}

func (v *view) writeMemberMarkdown(out *printer, m *member, maxRows int) {
	out.lines("", "### "+markdownText(m.Name+": "+string(m.Outcome)+between(", in group ", m.groupName(), "")))
	v.facts(m).writeMarkdown(out)
	for _, t := range v.detailTables(v.details(m)) {
		rows := slices.Collect(t.rows)
		out.lines("")
		table{t.header, slices.Values(rows[:min(len(rows), maxRows)])}.writeMarkdown(out)
		if len(rows) > maxRows {
			out.lines("", "And "+number(len(rows)-maxRows)+" more.")
		}
	}
}

func (s section) writeMarkdown(out *printer) {
	if len(s.entries) > 0 {
		out.lines("")
	}
	for _, e := range s.entries {
		out.lines("- " + between("**", e.label, "** ") + markdownText(join(" – ", e.text, e.detail)))
	}
}

func (t table) writeMarkdown(out *printer) {
	write := func(row []string) {
		for _, cell := range row {
			out.text("| ", markdownText(cell), " ")
		}
		out.text("|\n")
	}
	write(t.header)
	out.lines(strings.Repeat("|---", len(t.header)) + "|")
	for row := range t.rows {
		write(row)
	}
}

// markdownText escapes inline markup, and the addresses that GitHub and GitLab would turn into links.
func markdownText(s string) string {
	s = Text(s)
	var escaped strings.Builder
	var copied int
	for i := range len(s) {
		switch s[i] {
		case '\\', '`', '*', '_', '[', ']', '<', '>', '|', '&', '~', '#', '$', '@', '{':
		case ':':
			if i+1 == len(s) || s[i+1] == ' ' || unicode.IsDigit(rune(s[i+1])) {
				continue
			}
		case '.':
			if !strings.EqualFold(s[max(0, i-3):i], "www") {
				continue
			}
		default:
			continue
		}
		escaped.WriteString(s[copied:i])
		escaped.WriteByte('\\')
		copied = i
	}
	return escaped.String() + s[copied:]
}
