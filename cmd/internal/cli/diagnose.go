package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const defaultStuckFor = 5 * time.Minute

type diagnoseFlags struct {
	readFlags
	output     outputFlag
	stuckFor   time.Duration
	reportPath string
}

func newDiagnoseCommand() *cobra.Command {
	f := &diagnoseFlags{stuckFor: defaultStuckFor}
	cmd := &cobra.Command{
		Use:   "diagnose",
		Short: "Find what is stuck terminating, and what will make deletions hang",
		Long: `Find what is stuck terminating on every member, or on those that the flags select, and what will
make deletions hang: dead webhooks, dead APIServices, dead conversion webhooks, and objects whose
namespace is gone. The findings are grouped by root cause, with a command that would remove each cause.

It needs no policy, and writes to no cluster. The exit code is 1 if it found anything, or if a
member or a kind could not be read.`,
		Example: `  # What is stuck anywhere in the fleet, and why?
  fleetsweep diagnose

  # Why is a namespace still terminating on one cluster of my kubeconfig?
  fleetsweep diagnose --from contexts --cluster staging --stuck-for 30s

  # Every object that has been stuck for a day, with a file for a ticket
  fleetsweep diagnose -l env=dev --stuck-for 1d -o wide --report stuck.json`,
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.diagnose,
	}
	f.add(cmd)
	f.output.add(cmd, "table", "wide", "name", "json", "yaml", "csv", "markdown")
	cmd.Flags().Var(durationValue(&f.stuckFor), "stuck-for", "how long an object has to be terminating to count as stuck")
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(reportPathValue(&f.reportPath), "report", "also write the diagnosis to this file, as JSON; never overwritten")
	})
	completeFlag(cmd, "stuck-for", oneOf([]string{"0s", "5m", "1h", "1d"}))
	return cmd
}

func (f *diagnoseFlags) diagnose(cmd *cobra.Command, _ []string) error {
	if err := f.checkReportPath(); err != nil {
		return err
	}
	inv, members, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer inv.Close()

	options := fleet.DiagnoseOptions{StuckFor: f.stuckFor, Concurrency: f.concurrency, Connection: f.source.connection}
	found, err := fleet.Diagnose(cmd.Context(), inv, members, options)
	if err != nil {
		return err
	}

	diagnosis := render.NewDiagnosis(found, f.stuckFor, cmd.Root().DisplayName(), f.fleetFlags(cmd))
	if f.reportPath != "" {
		err = report.WriteNew(f.reportPath, func(w io.Writer) error { return render.Data(w, diagnosis, render.FormatJSON) })
	}
	out := cmd.OutOrStdout()
	if err = errors.Join(err, diagnosis.Write(out, f.output.options(out))); err != nil || !diagnosis.Healthy() {
		return &exitError{code: exitUnfinished, err: err}
	}
	return nil
}

func (f *diagnoseFlags) checkReportPath() error {
	if f.reportPath == "" {
		return nil
	}
	if _, err := os.Stat(filepath.Dir(f.reportPath)); err != nil {
		return fmt.Errorf("--report needs a folder that exists: %w", err)
	}
	return refuseExistingReport(f.reportPath)
}

// fleetFlags returns the flags on the command line that lead to this fleet. Without them, a suggested command could reach
// members of the same names in another.
func (f *diagnoseFlags) fleetFlags(cmd *cobra.Command) (words []string) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case configFlag, "kubeconfig", "context", "from", "namespace", "secret-selector", "secret-key":
			words = append(words, "--"+flag.Name, flag.Value.String())
		case "all-namespaces", "allow-insecure-tls":
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		case "allow-exec":
			for _, command := range f.source.trust.AllowExec {
				words = append(words, "--"+flag.Name, command)
			}
		}
	})
	return words
}
