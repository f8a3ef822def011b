package render

import (
	"encoding/json"
	"io"

	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// Data writes a struct or a list as JSON if that is the format, and else as YAML with the keys in the same order.
func Data[T any](w io.Writer, data T, format Format) error {
	return buffered(w, func(out *printer) error {
		if format == FormatJSON {
			encoded, err := json.MarshalIndent(data, "", "  ")
			out.lines(string(report.Visible(encoded)))
			return err
		}
		encoded, err := json.Marshal(data)
		if err != nil {
			return err
		}
		// The comma ends a bare null, as in any other place.
		y := yamlWriter{out, string(encoded) + ","}
		y.value("", true)
		return nil
	})
}
