package render

import (
	"strings"
	"unicode"
)

// writeMarkdown writes a page for a ticket or a pull request: the summary, the members, and each member in full.
func (v *view) writeMarkdown(out *printer) {
	out.lines("# "+markdownText(v.headline()), "", join(" ", between("Members: ", outcomeCounts(v.whole.Summary, false), "."),
		between("Objects: ", objectCounts(v.whole.Clusters...), "."), v.filterNote()))
	var points section
	for _, s := range v.sections() {
		points.entries = append(points.entries, s.entries...)
	}
	points.writeMarkdown(out)
	if next := v.nextCommands(); len(next) > 0 {
		// Unlike a fence, an indented block cannot be closed by what it holds.
		out.lines("", "Next:", "", "    "+next[len(next)-1].Command)
	}
	members := v.worstFirst()
	if len(members) > 0 {
		out.lines("", "## Members", "")
		v.memberTable(members).writeMarkdown(out)
	}
	for _, c := range members {
		if !hasDetails(c) {
			continue
		}
		out.lines("", "### "+markdownText(c.Name+": "+string(c.Outcome)))
		facts(c).writeMarkdown(out)
		for _, t := range detailTables(c) {
			out.lines("")
			t.writeMarkdown(out)
		}
	}
}

func (s section) writeMarkdown(out *printer) {
	if len(s.entries) > 0 {
		out.lines("")
	}
	for _, e := range s.entries {
		out.lines("- **" + e.label + "** " + markdownText(join(" – ", e.text, e.detail)))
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
