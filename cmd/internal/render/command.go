package render

import (
	"cmp"
	"strings"
)

// ShellWords joins words into text that a shell reads back as those words.
func ShellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = cmp.Or(shellQuote(word), `""`)
	}
	return strings.Join(quoted, " ")
}
