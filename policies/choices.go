package policies

import (
	"fmt"
	"strings"
)

// choices words the way out of an unknown name: the one that was probably meant, or else all of them.
func choices(unknown string, known []string) string {
	for _, name := range known {
		if isSlip(strings.ToLower(unknown), strings.ToLower(name)) {
			return fmt.Sprintf("did you mean %s?", name)
		}
	}
	if len(known) == 0 {
		return "there are none"
	}
	return "choose from " + strings.Join(known, ", ")
}

// isSlip reports whether two words differ in at most one letter, or in two that are swapped.
func isSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == a[1:]+a[:1]
}
