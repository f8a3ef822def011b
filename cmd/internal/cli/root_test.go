package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	walk(NewCommand(), func(cmd *cobra.Command) {
		assert.Contains(t, cmd.Example, cmd.CommandPath())
		for line := range strings.Lines(strings.ReplaceAll(cmd.Example, "\\\n", "")) {
			example, isCommand := strings.CutPrefix(strings.TrimSpace(line), "fleetsweep ")
			if !isCommand {
				continue
			}
			for _, shell := range []string{" > ", " | ", " #"} {
				example, _, _ = strings.Cut(example, shell)
			}
			found, args, err := NewCommand().Find(strings.Fields(example))
			require.NoError(t, err, line)
			require.NoError(t, found.ParseFlags(args), line)
			assert.NoError(t, found.ValidateArgs(found.Flags().Args()), line)
		}
	})
}

func TestHelpShowsEveryFlagOnceAndTheCommonOnesFirst(t *testing.T) {
	walk(NewCommand(), func(cmd *cobra.Command) {
		help := cmd.UsageString()
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			assert.Len(t, regexp.MustCompile(`(?m)^  (-., |    )--`+flag.Name+`[ \[]`).FindAllString(help, -1), 1, "%s --%s", cmd.Name(), flag.Name)
		})
		if cmd.CommandPath() == "fleetsweep run" {
			assert.Regexp(t, `(?s)\nFlags:\n.* --yes.*\nChoosing members:\n.* --all.*\nBrakes:\n.* --waves .*\nSpeed and load:\n.* --qps `, help)
		}
	})
}

func TestErrorsStayText(t *testing.T) {
	var out strings.Builder
	printError(&out, "bad \x1b[2Jname\nError: forged\r\n")
	assert.NotContains(t, out.String(), "\x1b")
	assert.Regexp(t, `^Error: bad .*name\n  Error: forged\n$`, out.String())
}
