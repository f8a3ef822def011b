package render

import (
	"math"
	"slices"
	"strings"
)

// entry is one point of a summary, in raw text.
type entry struct {
	label, text string
	// detail is cut first when there are too few rows.
	detail string
	// brief is a few words for the entry, used when several entries share one row.
	brief string
	// group is the number of the plan's group that the entry is about, or 0.
	group int
}

// section is a list of entries of one sort, the most important first.
type section struct {
	entries []entry
	// major sections get more of the room.
	major bool
}

func (s *section) add(e entry) { s.entries = append(s.entries, e) }

// addFact adds an entry, unless it has no text.
func (s *section) addFact(label, text string) {
	if text != "" {
		s.add(entry{label: label, text: text})
	}
}

const (
	unlimited = math.MaxInt
	// maxBriefs and maxText bound a summary where the terminal's width does not.
	maxBriefs = 30
	maxText   = 1000
	// Below this width, labels get no column of their own.
	narrow = 60
)

// squeeze joins sections, from the end, until there is a row for each. It joins the minor ones first.
func squeeze(sections []section, room int) []section {
	sections = slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return len(s.entries) == 0 })
	for _, onlyMinor := range []bool{true, false} {
		last := -1
		for i := len(sections) - 1; i >= 0 && len(sections) > room; i-- {
			if onlyMinor && sections[i].major {
				continue
			}
			if last >= 0 {
				sections[i].entries = slices.Concat(sections[i].entries, sections[last].entries)
				sections = slices.Delete(sections, last, last+1)
			}
			last = i
		}
	}
	return sections
}

// layOut fits sections into a number of rows. It takes one row even if there is no room.
func (v *view) layOut(sections []section, room int) []string {
	sections = squeeze(sections, room)
	l := layout{width: v.Width, color: palette(v.Color), indent: 2 * len(gap), inline: v.Width > 0 && v.Width < narrow, whole: room == unlimited}
	for _, s := range sections {
		for _, e := range s.entries {
			if !l.inline {
				l.indent = max(l.indent, len(gap+e.label+gap))
			}
		}
	}
	// Every entry gets a row before any gets a second.
	count := len(sections)
	allotted, weights, least, most := make([]int, count), make([]int, count), make([]int, count), make([]int, count)
	for i, s := range sections {
		allotted[i], weights[i], least[i] = min(len(s.entries), 1), 1, len(s.entries)
		if s.major {
			weights[i] = 4
		}
		for _, e := range s.entries[:min(len(s.entries), max(room, 1))] {
			most[i] += len(l.rows(e, unlimited))
		}
		room -= allotted[i]
	}
	share(share(room, allotted, least, weights), allotted, most, weights)
	var lines []string
	for i, s := range sections {
		lines = append(lines, l.section(s, allotted[i])...)
	}
	return lines
}

// share hands out rows in turns, by weight, until each has what it needs. It returns the rows that are left.
func share(room int, has, needs, weights []int) int {
	for given := true; given; {
		given = false
		for i := range has {
			if n := min(weights[i], needs[i]-has[i], room); n > 0 {
				has[i], room, given = has[i]+n, room-n, true
			}
		}
	}
	return room
}

type layout struct {
	width, indent int
	color         palette
	inline, whole bool
}

func (l layout) section(s section, room int) []string {
	entries := s.entries
	if len(entries) > room {
		// A row of briefs covers many entries, so half of the rows are kept for briefs.
		entries = s.shorten(1 + room/2)
		if l.width == 0 {
			entries = s.shorten(room)
		}
	}
	ones := slices.Repeat([]int{1}, len(entries))
	allotted, needs := slices.Clone(ones), make([]int, len(entries))
	for i, e := range entries {
		needs[i] = len(l.rows(e, unlimited))
	}
	room -= len(entries)
	if last := len(entries) - 1; len(entries) < len(s.entries) {
		room = share(room, allotted[last:], needs[last:], ones)
	}
	share(room, allotted, needs, ones)

	var lines []string
	for i, e := range entries {
		for n, row := range l.rows(e, allotted[i]) {
			label := l.color.paint(toneOf(e.label), e.label)
			switch {
			case n > 0 || e.label == "":
				row = padding("", l.indent) + row
			case l.inline:
				row = gap + strings.Replace(row, e.label, label, 1)
			default:
				row = gap + label + padding(gap+e.label, l.indent) + row
			}
			lines = append(lines, row)
		}
	}
	return lines
}

// shorten returns up to n entries, the last of which sums up all that do not fit.
func (s section) shorten(n int) []entry {
	if n >= len(s.entries) {
		return s.entries
	}
	rest := s.entries[n-1:]
	mixed := slices.ContainsFunc(rest, func(e entry) bool { return e.label != rest[0].label })
	var briefs []string
	for i, e := range rest[:min(len(rest), maxBriefs)] {
		if mixed && (i == 0 || e.label != rest[i-1].label) && !strings.Contains(e.brief, e.label) {
			e.brief = e.label + " " + e.brief
		}
		briefs = append(briefs, e.brief)
	}
	if len(rest) > maxBriefs {
		briefs = append(briefs, "…")
	}
	summed := entry{label: rest[0].label, text: strings.Join(briefs, ", ")}
	if n > 1 {
		summed.label, summed.text = "", "and "+number(len(rest))+" more: "+summed.text
	} else if mixed {
		summed.label = "also"
	}
	return append(slices.Clone(s.entries[:n-1]), summed)
}

// rows returns an entry's text and detail in no more than a number of rows.
func (l layout) rows(e entry, limit int) []string {
	text, detail := Text(e.text), Text(e.detail)
	if !l.whole {
		text, detail = clip(text, maxText), clip(detail, maxText)
	}
	if l.inline {
		text = join(" ", e.label, text)
	}
	var width int
	if l.width > 0 {
		width = max(l.width-l.indent, 10)
	}
	rows := wrap(text, width)
	if detail != "" {
		rows = append(rows, wrap(detail, width)...)
	}
	if len(rows) > limit {
		return wrapWithin(join(" – ", text, detail), width, limit)
	}
	return rows
}
