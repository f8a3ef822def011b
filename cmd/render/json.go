package render

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// visibleJSON escapes the characters that encoding/json lets through although they are not seen, such as C1
// and bidi controls. The value stays the same.
func visibleJSON(encoded string) string {
	hidden := func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) }
	if !strings.ContainsFunc(encoded, hidden) {
		return encoded
	}
	var visible strings.Builder
	for _, r := range encoded {
		if !hidden(r) {
			visible.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&visible, `\u%04x`, unit)
		}
	}
	return visible.String()
}
