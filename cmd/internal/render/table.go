package render

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

// table is a header and rows of raw text. Its rows are made as they are written, and can be read twice.
type table struct {
	header []string
	rows   iter.Seq[[]string]
}

// titledTable is a table with a heading, for the formats that show one.
type titledTable struct {
	title string
	table
}

// Table writes rows as table, wide, csv or markdown. Every row has a cell for each column.
func Table(w io.Writer, header []string, rows [][]string, o Options) error {
	return buffered(w, func(out *printer) error { return table{header, slices.Values(rows)}.write(out, o) })
}

func (t table) write(out *printer, o Options) error {
	switch o.Format {
	case "", FormatTable, FormatWide:
		t.writeAligned(out, o)
	case FormatMarkdown:
		t.writeMarkdown(out)
	case FormatCSV:
		return writeCSV(out, t)
	default:
		return fmt.Errorf("this list cannot be shown as %s: use table, wide, csv or markdown", o.Format)
	}
	return nil
}

const (
	gap = "  "
	// A longer cell pushes its own row out of line, instead of widening every row.
	maxColumn = 80
	// A last column narrower than this goes on lines of its own.
	minLastColumn = 40
)

// writeAligned cuts nothing. A table, but not a wide one, fits the terminal: the last column wraps, and the
// others that have no room go on labelled lines below their row.
func (t table) writeAligned(out *printer, o Options) {
	widths := make([]int, len(t.header))
	measure := func(row []string) {
		for i, cell := range row {
			widths[i] = max(widths[i], min(columns(Text(cell)), maxColumn))
		}
	}
	measure(t.header)
	for row := range t.rows {
		measure(row)
	}
	layout := alignment{header: t.header, widths: widths, color: palette(o.Color), toned: slices.IndexFunc(t.header, isTonedColumn)}
	if o.Format != FormatWide {
		layout.limit = o.Width
	}
	layout.fitting = layout.countFitting()
	layout.write(out, t.header, true)
	for row := range t.rows {
		layout.write(out, row, false)
	}
}

func isTonedColumn(name string) bool {
	return name == "OUTCOME" || name == "ACTION" || name == "DECISION" || name == "STATUS"
}

type alignment struct {
	header []string
	widths []int
	// fitting is how many columns go side by side, not counting the last.
	fitting      int
	limit, toned int
	color        palette
}

func (a alignment) countFitting() int {
	last, end := len(a.widths)-1, 0
	for i, width := range a.widths[:last] {
		if end += width; i > 0 && a.limit > 0 && end > a.limit {
			return i
		}
		end += len(gap)
	}
	return last
}

func (a alignment) write(out *printer, row []string, header bool) {
	last := len(a.widths) - 1
	var used, start int // columns written, and where the next cell belongs
	for i, cell := range row {
		cell = Text(cell)
		room := a.limit - start
		overflows := i == last && i > 0 && a.limit > 0 && columns(cell) > room
		below := i >= a.fitting && (a.fitting < last || overflows && room < minLastColumn)
		if below && (header || cell == "") {
			continue
		}
		if below {
			out.text("\n")
			used, start = 0, 2*len(gap)
		}
		pieces := []string{cell}
		switch {
		case below && i < last:
			pieces = wrap(strings.ToLower(a.header[i])+": "+cell, a.limit-start)
		case below || overflows:
			pieces = wrap(cell, a.limit-start)
		case i < last:
			pieces[0] = cmp.Or(cell, "-")
		}
		for n, piece := range pieces {
			if n > 0 {
				out.text("\n")
				used = 0
			}
			if piece != "" {
				out.text(strings.Repeat(" ", start-used), a.color.paint(a.tone(i, cell, header), piece))
			}
			used = start + columns(piece)
		}
		start = max(start+a.widths[i], used) + len(gap)
	}
	out.text("\n")
}

func (a alignment) tone(column int, cell string, header bool) tone {
	switch {
	case header:
		return bold
	case column == a.toned:
		return toneOf(cell)
	default:
		return plain
	}
}
