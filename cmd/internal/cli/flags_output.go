package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/backup"
)

// outputFlag is the format of stdout.
type outputFlag struct {
	format render.Format
	cmd    *cobra.Command
}

// add offers the formats that are named, or else all.
func (f *outputFlag) add(cmd *cobra.Command, formats ...string) {
	if len(formats) == 0 {
		formats = render.Formats()
	}
	f.format, f.cmd = render.FormatTable, cmd
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.VarP(choiceValue(&f.format, formats...), "output", "o", "format of stdout: "+strings.Join(formats, ", "))
	})
	completeFlag(cmd, "output", oneOf(formats))
}

func (f *outputFlag) options(w io.Writer) render.Options {
	terminal := render.Detect(w)
	key, _ := backup.Keys{}.KeyFile() // a user without a config folder has no default key
	return render.Options{
		Format: f.format, Program: f.cmd.Root().DisplayName(), DefaultBackupKey: key,
		Width: terminal.Width, Height: terminal.Height, Color: terminal.Color,
	}
}
