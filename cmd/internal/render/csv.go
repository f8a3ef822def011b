package render

import (
	"encoding/csv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func writeCSV(out *printer, t table) error {
	records := csv.NewWriter(out.Writer)
	record := make([]string, len(t.header))
	write := func(row []string) error {
		for i, cell := range row {
			record[i] = spreadsheetText(cell)
		}
		return records.Write(record)
	}
	if err := write(t.header); err != nil {
		return err
	}
	for row := range t.rows {
		if err := write(row); err != nil {
			return err
		}
	}
	records.Flush()
	return records.Error()
}

// spreadsheetText puts an apostrophe before whatever a spreadsheet would take for a formula: at the start
// of a cell, and after a semicolon, where cells start in many locales.
func spreadsheetText(s string) string {
	if s = Text(s); !strings.Contains(s, ";") {
		return defuse(s)
	}
	parts := strings.Split(s, ";")
	for i := range parts {
		parts[i] = defuse(parts[i])
	}
	return strings.Join(parts, ";")
}

func defuse(s string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(s, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }))
	if strings.ContainsRune("=+-@＝＋－＠", first) {
		return "'" + s
	}
	return s
}
