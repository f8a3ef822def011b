// Package prose words the messages of policies.
package prose

import (
	"fmt"
	"strings"
)

// List joins items for a message, which has to stay short.
func List(items []string) string {
	const most = 20
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
