package inventory

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxNamesBytes is room for some 200,000 names.
const maxNamesBytes = 8 << 20

var comment = regexp.MustCompile(`(^|\s)#.*`)

// ReadNames reads one name a line, and returns each once, sorted. A # after a space, or at the start of a line,
// begins a comment. A list with no name is an error, because it would narrow nothing.
func ReadNames(r io.Reader) ([]string, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxNamesBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxNamesBytes {
		return nil, fmt.Errorf("the list is larger than %d MiB: choose the members with -l", maxNamesBytes>>20)
	}
	var names []string
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if name := strings.TrimSpace(comment.ReplaceAllString(line, "")); name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("the list names no cluster: write one name a line")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
