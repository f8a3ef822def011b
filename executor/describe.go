package executor

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

const (
	maxNamed = 5
	maxQuote = 400
)

// troubleType matches the conditions for which True is bad news.
var troubleType = regexp.MustCompile(`Fail|Error|Stalled|Degraded|Remaining`)

func describe(o *kube.Object) string {
	return result.Ref{Kind: o.Resource.Kind, Namespace: o.Namespace, Name: o.Name}.String()
}

// enumerate names the first few objects.
func enumerate(items []*item) string {
	var names []string
	for _, it := range items[:min(len(items), maxNamed)] {
		names = append(names, describe(it.Object))
	}
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(items)-maxNamed)
	}
	return strings.Join(names, ", ")
}

// clip bounds text that comes from a cluster.
func clip(text string) string {
	if text = strings.TrimSpace(text); len(text) <= maxQuote {
		return text
	}
	return strings.ToValidUTF8(text[:maxQuote], "") + "…"
}

// lastWords returns what an object's controller last said about it: bad news before good, new before old.
func lastWords(o *kube.Object) string {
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
	return clip(words)
}
