package step

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

// publicInSecret leaves out annotations, where kubectl keeps a copy of the data.
var publicInSecret = regexp.MustCompile(`^\.(type$|metadata\.labels\b)`)

// Record reads the named JSONPath fields of an object. It takes only scalars, so that no path can copy a
// body into a report; several values are joined by commas, and missing ones are left out.
func Record(fields map[string]string, object Content) map[string]string {
	recorded := map[string]string{}
	for name, path := range fields {
		parsed, err := parsePath(path)
		if err != nil {
			continue // Validate refuses it
		}
		found, _ := parsed.FindResults(object) // an index out of range is a missing value
		var values []string
		for _, results := range found {
			for _, result := range results {
				switch value := result.Interface().(type) {
				case string, bool, int64, float64:
					values = append(values, fmt.Sprint(value))
				}
			}
		}
		if len(values) > 0 {
			recorded[name] = strings.Join(values, ",")
		}
	}
	return recorded
}

func parsePath(path string) (*jsonpath.JSONPath, error) {
	if !strings.HasPrefix(path, ".") || strings.ContainsAny(path, "{}") {
		return nil, fmt.Errorf("write a path like .status.id")
	}
	parsed := jsonpath.New("record").AllowMissingKeys(true)
	return parsed, parsed.Parse("{" + path + "}")
}
