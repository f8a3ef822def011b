package render

import (
	"encoding/json"
	"io"

	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// Data writes a struct or a list as JSON if that is the format, and else as YAML with the keys in the same order.
func Data[T any](w io.Writer, data T, format Format) error {
	return buffered(w, func(out *printer) error {
		if format != FormatJSON {
			return out.print(yamlOf(data))
		}
		encoded, err := json.MarshalIndent(data, "", "  ")
		out.lines(string(report.Visible(encoded)))
		return err
	})
}
