package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/fleet/api/store"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// sweepReportFlags say which report of a Sweep to read, and from where.
type sweepReportFlags struct {
	access    accessFlags
	namespace string
	run       int
}

func (f *sweepReportFlags) add(cmd *cobra.Command) {
	addSweepNamespaceFlag(cmd, &f.namespace)
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(pathValue(&f.access.kubeconfig), "kubeconfig", "the hub's kubeconfig, for sweep/NAME (default: as for kubectl, or in-cluster)")
		flags.Var(textValue(&f.access.context), "context", "the hub's context in that kubeconfig")
	})
	completeFlag(cmd, "context", f.access.completeContexts)
	cmd.Flags().Var(countValue(&f.run), "run", "the number of an earlier run of sweep/NAME (default: the latest)")
	groupInventory.add(cmd, "namespace", "kubeconfig", "context")
}

// load returns the report of a Sweep, or nil if the arguments are files.
func (f *sweepReportFlags) load(cmd *cobra.Command, args []string, leftBehind bool) (*report.Report, error) {
	at := slices.IndexFunc(args, func(argument string) bool {
		_, ok := sweepName(argument)
		return ok
	})
	if at < 0 {
		return nil, refuseFlags(cmd, "is for sweep/NAME, not for a file", "run", "namespace", "kubeconfig", "context")
	}
	if len(args) > 1 {
		return nil, fmt.Errorf("%s cannot be merged: save its report with --report first", args[at])
	}
	name, _ := sweepName(args[0])
	c, err := newSweepClient(&f.access, f.namespace, name)
	if err != nil {
		return nil, err
	}
	if !leftBehind || f.run != 0 {
		return readSweepReport(cmd.Context(), c, int64(f.run))
	}
	if err := refuseFlags(cmd, "saves one run's report, and --left-behind lists the orphans of all runs: use one of the two", "report"); err != nil {
		return nil, err
	}
	return readLeftBehind(cmd.Context(), c)
}

func readSweepReport(ctx context.Context, c *sweepClient, run int64) (*report.Report, error) {
	sweep, err := c.sweep(ctx)
	if err != nil {
		return nil, err
	}
	r, err := c.report(ctx, sweep, run)
	if err != nil || run != 0 {
		return r, err
	}
	if current := sweep.Status.CurrentRun; current != nil {
		zerolog.Ctx(ctx).Warn().Msgf("Run %d has not ended, so this is an earlier report", current.Number)
	} else if last := sweep.Status.LastRun; last != nil && last.Error != "" {
		zerolog.Ctx(ctx).Warn().Msgf("Run %d failed, so this is an earlier report: %s", last.Number, last.Error)
	}
	return r, nil
}

// readLeftBehind returns the latest report, with all orphans that have not been dismissed in the place of its own.
func readLeftBehind(ctx context.Context, c *sweepClient) (*report.Report, error) {
	// The controller records a run's orphans before it publishes the report, so they are read in the opposite order.
	latest, missing := readSweepReport(ctx, c, 0)
	if missing != nil && !errors.Is(missing, errNoSweep) && !errors.Is(missing, errNoReport) {
		return nil, missing
	}
	records, err := store.ListOrphanRecords(ctx, c, c.key)
	switch {
	case err != nil:
		return nil, explainAccess(err, "viewer")
	case missing != nil && len(records) == 0:
		return nil, missing
	case missing != nil:
		now := time.Now().UTC()
		latest = &report.Report{
			APIVersion: report.APIVersion, Kind: report.Kind, Mode: report.ModeRun, Runs: []report.Run{{Started: now, Finished: now}},
			Warnings: []string{"only the recorded orphans are listed: " + missing.Error()},
		}
		latest.Policy.Name = records[0].Spec.Policy
	}
	store.ReplaceOrphans(latest, records)
	return latest, nil
}
