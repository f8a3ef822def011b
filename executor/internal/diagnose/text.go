package diagnose

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	maxNamed = 5
	maxQuote = 400
)

// troubleType matches the conditions for which True is bad news.
var troubleType = regexp.MustCompile(`Fail|Error|Stalled|Degraded|Remaining`)

// Enumerate names the first few objects.
func Enumerate[T fmt.Stringer](objects []T) string {
	var names []string
	for _, o := range objects[:min(len(objects), maxNamed)] {
		names = append(names, o.String())
	}
	if len(objects) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(objects)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// Clip bounds text that comes from a cluster.
func Clip(text string) string {
	if text = strings.TrimSpace(text); len(text) <= maxQuote {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuote], "") + "…"
}

// ConditionMessage returns what an object's controller last said about it: bad news before good, new before old.
func ConditionMessage(o *kube.Object) string {
	type status struct {
		Status struct {
			Message    string `json:"message"`
			Conditions []struct {
				Type               string `json:"type"`
				Status             string `json:"status"`
				Message            string `json:"message"`
				LastTransitionTime string `json:"lastTransitionTime"`
			} `json:"conditions"`
		} `json:"status"`
	}
	decoded, _ := kube.Decode[status](o) // a status of another shape says nothing
	words, trouble, when := decoded.Status.Message, false, ""
	for _, c := range decoded.Status.Conditions {
		bad := (c.Status == "True") == troubleType.MatchString(c.Type)
		if c.Message != "" && (bad && !trouble || bad == trouble && c.LastTransitionTime >= when) {
			words, trouble, when = c.Message, bad, c.LastTransitionTime
		}
	}
	return Clip(words)
}
