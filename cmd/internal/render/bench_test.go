package render_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// BenchmarkWrite runs at two sizes, to show that time and memory follow the size of the report.
func BenchmarkWrite(b *testing.B) {
	for _, members := range []int{500, 5000} {
		r := largeFleet(report.ModeRun, members, 100)
		run := func(name string, write func(io.Writer, *report.Report, render.Options) error, o render.Options) {
			b.Run(fmt.Sprintf("members=%d/%s", members, name), func(b *testing.B) {
				b.ReportAllocs()
				o.Width, o.ReportPath = 100, "r.json"
				for b.Loop() {
					require.NoError(b, write(io.Discard, r, o))
				}
			})
		}
		run("summary", render.Summary, render.Options{})
		run("left-behind", render.Write, render.Options{Format: render.FormatCSV, LeftBehind: true})
		for _, name := range render.Formats() {
			run(name, render.Write, render.Options{Format: render.Format(name)})
		}
	}
}
