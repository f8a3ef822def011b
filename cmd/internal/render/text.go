package render

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Text returns s as one line that is safe for a terminal. Line breaks and tabs become spaces, and any other
// character that would not be seen, such as an escape or a bidi control, is spelled out: \x1b, \u202e.
func Text(s string) string {
	if isPlainASCII(s) {
		return s
	}
	var text strings.Builder
	for _, r := range s {
		switch {
		case unicode.IsGraphic(r):
			text.WriteRune(r)
		case r == '\n' || r == '\r' || r == '\t':
			text.WriteByte(' ')
		default:
			text.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return text.String()
}

func texts(raw []string) []string {
	safe := make([]string, len(raw))
	for i, s := range raw {
		safe[i] = Text(s)
	}
	return safe
}

func isPlainASCII(s string) bool {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return false
		}
	}
	return true
}

// columns is how much room s takes on a terminal.
func columns(s string) int {
	if isPlainASCII(s) {
		return len(s)
	}
	return ansi.StringWidth(s)
}

// clip cuts s to a width, where 0 is no limit.
func clip(s string, width int) string {
	if width <= 0 || columns(s) <= width {
		return s
	}
	return ansi.Truncate(s, width, "…")
}

// wrap breaks s into lines of a width, where 0 is no limit.
func wrap(s string, width int) []string {
	if width <= 0 || columns(s) <= width {
		return []string{s}
	}
	var lines []string
	var line string
	// Only spaces break a line: ansi.Wrap would also split flags and names at their hyphens.
	words := strings.Fields(s)
	for i, word := range words {
		// Keep a number on the same line as the word after it.
		if end := word[len(word)-1]; '0' <= end && end <= '9' && i+1 < len(words) && columns(word+" "+words[i+1]) <= width {
			words[i+1] = word + " " + words[i+1]
			continue
		}
		if line != "" && columns(line)+1+columns(word) <= width {
			line += " " + word
			continue
		}
		if line != "" {
			lines = append(lines, line)
		}
		pieces := strings.Split(ansi.Hardwrap(word, width, false), "\n")
		lines, line = append(lines, pieces[:len(pieces)-1]...), pieces[len(pieces)-1]
	}
	return append(lines, line)
}

// wrapWithin wraps s, and cuts what does not fit in a number of lines.
func wrapWithin(s string, width, limit int) []string {
	lines := wrap(s, width)
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit-1], clip(strings.Join(lines[limit-1:], " "), width))
}

// screenRows counts the rows that lines take when a terminal of that width wraps them.
func screenRows(lines []string, width int) int {
	rows := len(lines)
	for _, line := range lines {
		if width > 0 {
			rows += max(columns(line)-1, 0) / width
		}
	}
	return rows
}

func padding(s string, width int) string { return strings.Repeat(" ", max(0, width-columns(s))) }

// number reads like 12,345.
func number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// some names the first few: "a, b, c and 7 more".
func some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:few], ", ") + " and " + number(len(names)-few) + " more"
}

// duration rounds d for reading. It is empty for zero.
func duration(d time.Duration) string {
	switch {
	case d <= 0:
		return ""
	case d < time.Second:
		return max(d, time.Millisecond).Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	var joined strings.Builder
	for _, part := range parts {
		if part != "" && joined.Len() > 0 {
			joined.WriteString(separator)
		}
		joined.WriteString(part)
	}
	return joined.String()
}

// between puts text around s, unless s is empty.
func between(before, s, after string) string {
	if s == "" {
		return ""
	}
	return before + s + after
}
