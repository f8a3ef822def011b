// Package render shows reports and the progress of a run: on a terminal, and as files to hand on.
//
// Names, labels and messages come from clusters and users. Every format shows them as text, whatever
// markup, formulas or control characters they hold.
package render

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// Format is an output format. The zero value is FormatTable.
type Format string

// The formats.
const (
	FormatTable    Format = "table"
	FormatWide     Format = "wide"
	FormatName     Format = "name"
	FormatJSON     Format = "json"
	FormatYAML     Format = "yaml"
	FormatCSV      Format = "csv"
	FormatMarkdown Format = "markdown"
	FormatJUnit    Format = "junit"
	FormatHTML     Format = "html"
)

// Formats lists the names of the formats.
func Formats() []string {
	return []string{"table", "wide", "name", "json", "yaml", "csv", "markdown", "junit", "html"}
}

// ParseFormat checks the name of a format.
func ParseFormat(name string) (Format, error) {
	if !slices.Contains(Formats(), name) {
		return "", fmt.Errorf("%q is not an output format: use one of %s", name, strings.Join(Formats(), ", "))
	}
	return Format(name), nil
}

// Options say what to show, and how.
type Options struct {
	Format Format
	// Outcomes and Clusters narrow the members that Write shows. They intersect.
	Outcomes []result.Outcome
	Clusters []string
	// LeftBehind makes Write list what may live on outside, instead of the members.
	LeftBehind bool
	// Objects makes Write list the objects, instead of the members.
	Objects bool

	// Width is that of the terminal, or 0 for no limit.
	Width int
	// Height is how many rows a summary may take. The default is 24.
	Height int
	Color  bool

	// ReportPath is where the report is saved. Without it, no command is suggested.
	ReportPath string
	// Program is how the user starts this tool, such as "kubectl fleetsweep". The default is "fleetsweep".
	Program string
	// DefaultBackupKey is the key that restore finds by itself. A suggested restore names any other.
	DefaultBackupKey string
}

// Write shows a report in the chosen format.
func Write(w io.Writer, r *report.Report, o Options) error {
	return WritePacked(w, report.AsPacked(r), o)
}

// WritePacked is Write for a packed report. It unpacks only a few members at a time.
func WritePacked(w io.Writer, r *report.Packed, o Options) error {
	v, err := newView(r, o)
	if err != nil {
		return err
	}
	switch {
	case o.Objects:
		return buffered(w, v.writeObjects)
	case o.LeftBehind:
		return buffered(w, v.writeLeftBehind)
	default:
		return buffered(w, v.write)
	}
}

func (v *view) write(out *printer) error {
	switch v.Format {
	case "", FormatTable, FormatWide:
		return v.writeMembers(out)
	case FormatName:
		for _, m := range v.members {
			out.lines(Text(m.Name))
		}
		return nil
	case FormatJSON:
		return v.source.Only(v.shows).Encode(out)
	case FormatYAML:
		if v.isPlan() {
			for _, fact := range v.request().entries {
				out.lines("# " + fact.label + ": " + Text(fact.text))
			}
		}
		header := *v.shown
		header.Clusters = nil
		return writeYAMLList(out, &header, "clusters", eachOf(v.members, func(m *member) []rendered { return []rendered{yamlItem(v.details(m))} }))
	case FormatCSV:
		return writeCSV(out, v.memberRecords())
	case FormatMarkdown:
		return v.writeMarkdown(out)
	case FormatJUnit:
		return v.writeJUnit(out)
	case FormatHTML:
		return v.writeHTML(out)
	default:
		_, err := ParseFormat(string(v.Format))
		return err
	}
}
