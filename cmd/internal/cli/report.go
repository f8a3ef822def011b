package cli

import (
	"slices"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

type reportFlags struct {
	output           outputFlag
	outcomes, failOn []result.Outcome
	clusters         []string
	leftBehind       bool
	objects          bool
	saveAs           string
	sweep            sweepReportFlags
}

func newReportCommand() *cobra.Command {
	f := &reportFlags{}
	cmd := &cobra.Command{
		Use:   "report REPORT.json... | sweep/NAME",
		Short: "Show a report, or merge several",
		Long: `Show a plan or a report, or merge several: the shards of one sweep, or a run and its retries.

For a file, no cluster is contacted. A run that is in progress, or was killed, is read from its journal.

sweep/NAME is the latest report of that Sweep, read from the API server. With --left-behind
and without --run, it lists the orphans of all runs that nobody has dismissed.`,
		Example: `  # Why did some members not finish?
  fleetsweep report run.json --outcome stuck,failed

  # Every object of a plan, for a spreadsheet
  fleetsweep report plan.json --objects -o csv > objects.csv

  # The names of the members that are stuck
  fleetsweep report run.json --outcome stuck -o name

  # What may be left behind outside the clusters, for another team
  fleetsweep report run.json --left-behind -o csv > orphans.csv

  # Merge shards into one report that retry accepts
  fleetsweep report shard-*.json --report merged.json

  # The latest report of the Sweep "nightly", and that of its run 7
  fleetsweep report sweep/nightly -n fleet
  fleetsweep report sweep/nightly -n fleet --run 7`,
		Args: func(cmd *cobra.Command, args []string) error {
			return exactArgs(slices.Repeat([]string{"REPORT.json"}, max(len(args), 1))...)(cmd, args)
		},
		ValidArgsFunction: completeReports,
		RunE:              f.show,
	}
	f.output.add(cmd)
	f.sweep.add(cmd)
	flags := cmd.Flags()
	flags.Var(listValue(&f.outcomes, result.ParseOutcome), "outcome", "show only the members with these outcomes")
	flags.Var(listValue(&f.clusters, verbatim), "cluster", "show only the members with these names (repeatable)")
	flags.BoolVar(&f.leftBehind, "left-behind", false, "list what may be left behind outside the clusters")
	flags.BoolVar(&f.objects, "objects", false, "list every object, instead of the members")
	cmd.MarkFlagsMutuallyExclusive("left-behind", "objects")
	flags.Var(reportPathValue(&f.saveAs), "report", "also save the whole, merged report in this new file")
	flags.Var(listValue(&f.failOn, result.ParseOutcome), "fail-on", "exit 1 if any member has one of these outcomes")
	completeFlag(cmd, "outcome", listOf(wordsOf(result.Outcomes())))
	completeFlag(cmd, "fail-on", listOf(wordsOf(result.Outcomes())))
	completeFlag(cmd, "cluster", completeReportedMembers)
	return cmd
}

// load returns what the arguments name, and those of them that are files.
func (f *reportFlags) load(cmd *cobra.Command, args []string) (_ *report.Packed, paths []string, _ error) {
	if ofSweep, err := f.sweep.load(cmd, args, f.leftBehind); ofSweep != nil || err != nil {
		return report.AsPacked(ofSweep), nil, err
	}
	whole, err := report.LoadPacked(args...)
	return whole, args, err
}

func (f *reportFlags) show(cmd *cobra.Command, args []string) error {
	whole, paths, err := f.load(cmd, args)
	if err != nil {
		return err
	}
	options := f.output.options(cmd.OutOrStdout())
	options.Outcomes, options.Clusters, options.LeftBehind, options.Objects = f.outcomes, f.clusters, f.leftBehind, f.objects
	if len(paths) == 1 {
		options.ReportPath = paths[0]
	}
	if at := slices.IndexFunc(paths, report.InProgress); at >= 0 {
		if f.saveAs != "" {
			// A retry of the copy would work beside the run.
			return inProgressError(paths[at])
		}
		zerolog.Ctx(cmd.Context()).Warn().Str("report", paths[at]).Msg("The run is still in progress")
		options.ReportPath = "" // Every command that would be suggested refuses such a report.
		showAsUnderWay(whole.Outline)
	}
	if f.saveAs != "" {
		if err := whole.Save(f.saveAs); err != nil {
			return err
		}
		options.ReportPath = f.saveAs
	}
	if err := render.WritePacked(cmd.OutOrStdout(), whole, options); err != nil {
		return err
	}
	if slices.ContainsFunc(f.failOn, func(o result.Outcome) bool { return whole.Outline.Summary[o] > 0 }) {
		return &exitError{code: exitUnfinished}
	}
	return nil
}

// showAsUnderWay rewords what a journal says of its open members, which is written for the case of a crash.
func showAsUnderWay(r *report.Report) {
	for i := range r.Clusters {
		c := &r.Clusters[i]
		open := slices.ContainsFunc(r.Runs, func(run report.Run) bool { return run.ID == c.Run && run.Finished.IsZero() })
		if open && c.Outcome == result.Pending && c.Reason == result.CauseInterrupted {
			c.Reason, c.Message = "", "the run has not finished it yet"
		}
	}
}
