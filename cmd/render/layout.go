package render

import (
	"math"
	"slices"
	"strings"
)

// entry is one point of a summary, in raw text.
type entry struct {
	label, text string
	// detail is the first thing to go when room is short.
	detail string
	// brief stands for the entry when there is no room for it at all.
	brief string
}

// section is a list of entries of one sort, the most important first.
type section []entry

const (
	unlimited = math.MaxInt
	// maxBriefs bounds the line that stands for the rest of a section.
	maxBriefs = 12
	// maxSummaryLine bounds a line where the terminal does not.
	maxSummaryLine = 1000
)

// layOut fits sections into a number of rows. It shortens entries first, and then sums up the ends of the
// longest sections. No section is left out, so a tiny room may be overrun.
func (v *view) layOut(sections []section, room int) []string {
	shown := make([]int, len(sections))
	for i, s := range sections {
		shown[i] = min(len(s), max(room, 1))
	}
	if room == unlimited {
		return v.sectionLines(sections, shown, unlimited)
	}
	for _, rowsEach := range []int{8, 5, 4, 3, 2} {
		if lines := v.sectionLines(sections, shown, rowsEach); len(lines) <= room {
			return lines
		}
	}
	for {
		lines := v.sectionLines(sections, shown, 1)
		most := slices.Max(shown)
		if len(lines) <= room || most == 1 {
			return lines
		}
		last := len(shown) - 1
		for shown[last] != most {
			last--
		}
		shown[last]--
	}
}

// sectionLines gives each section up to a number of entries, and each entry up to a number of rows.
func (v *view) sectionLines(sections []section, shown []int, rowsEach int) []string {
	var entries []entry
	for i, s := range sections {
		entries = append(entries, s.shorten(shown[i])...)
	}
	var indent int
	for _, e := range entries {
		indent = max(indent, len(gap)+len(e.label)+len(gap))
	}
	width := 0
	if v.Width > 0 {
		width = max(v.Width-indent, 10)
	}
	color := palette(v.Color)
	var lines []string
	for _, e := range entries {
		for n, row := range e.rows(width, rowsEach) {
			label := gap
			if n == 0 {
				label += color.paint(toneOf(e.label), e.label)
			}
			lines = append(lines, label+padding(label, indent)+row)
		}
	}
	return lines
}

// shorten returns n entries, the last of which stands for all that do not fit.
func (s section) shorten(n int) section {
	if n >= len(s) {
		return s
	}
	rest := s[n-1:]
	var briefs []string
	for _, e := range rest[:min(len(rest), maxBriefs)] {
		briefs = append(briefs, e.brief)
	}
	if len(rest) > maxBriefs {
		briefs = append(briefs, "…")
	}
	summed := entry{label: rest[0].label, text: strings.Join(briefs, ", ")}
	if n > 1 {
		summed.label, summed.text = "", "and "+number(len(rest))+" more: "+summed.text
	}
	return append(slices.Clone(s[:n-1]), summed)
}

func (e entry) rows(width, limit int) []string {
	text, detail := Text(e.text), Text(e.detail)
	if limit != unlimited {
		text, detail = clip(text, maxSummaryLine), clip(detail, maxSummaryLine)
	}
	rows := wrap(text, width)
	if detail != "" {
		rows = append(rows, wrap(detail, width)...)
	}
	if len(rows) <= limit {
		return rows
	}
	if limit > 1 && detail != "" {
		return append([]string{clip(text, width)}, entry{text: detail}.rows(width, limit-1)...)
	}
	if limit == 1 {
		return []string{clip(join(" – ", text, detail), width)}
	}
	return append(rows[:limit-1], clip(strings.Join(rows[limit-1:], " "), width))
}
