package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/cmd/internal/render"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
)

// sweep is what plan, run, apply and retry share: they give one engine different inputs.
type sweep struct {
	cmd  *cobra.Command
	logs *logging

	options fleet.Options
	pace    paceFlags
	output  outputFlag
	backup  backupFlags
	failOn  []result.Outcome
	yes     bool

	// These are set by open or reopen.
	inventory *inventory.Inventory
	policy    policies.Policy

	// review, if set, may find a mistake of the user's in a report. That fails the command, and a plan is not applied.
	review func(*report.Packed) error
}

func (s *sweep) findMistake(r *report.Packed) error {
	if s.review == nil {
		return nil
	}
	return s.review(r)
}

// job is one of the engine's methods, with its input.
type job func(context.Context, *fleet.Engine) (*report.Report, error)

// checkReportPath refuses a path that is taken, before the user is asked to confirm.
func (s *sweep) checkReportPath() error { return refuseExistingReport(s.options.ReportPath) }

func refuseExistingReport(path string) error {
	if path != "" {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists, and a report is never overwritten: give --report another name", path)
		}
	}
	return nil
}

// carryOut runs the job, prints its report, and returns the command's error.
func (s *sweep) carryOut(work job) error {
	s.options.Details = &report.Details{}
	options := s.options
	if options.ReportPath == "" {
		var err error
		if options.ReportPath, err = newReportPath(s.cmd.Name()); err != nil {
			return err
		}
	}
	done, err := s.execute(options, work)
	if done == nil {
		return err
	}
	return s.finish(done, options.ReportPath, err)
}

// execute runs the job with progress on stderr. As with the engine, a report with an error ran but was not stored.
func (s *sweep) execute(options fleet.Options, work job) (*report.Report, error) {
	ctx := s.cmd.Context()
	update, stop := s.showProgress(options.ReportPath)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		zerolog.Ctx(ctx).Warn().Msg("Stopping, and writing the report. A second signal exits at once.")
	})()
	options.Concurrency, options.MaxOpen, options.Progress = s.pace.concurrency, s.pace.maxOpen, update
	return work(ctx, &fleet.Engine{Inventory: s.inventory, Policy: s.policy, Options: options})
}

// finish says where a report is stored, and shows it.
func (s *sweep) finish(done *report.Report, path string, storing error) error {
	if storing != nil {
		return s.show(done, "", storing)
	}
	s.announce(done, path)
	return s.show(done, path, nil)
}

// show prints a report, and turns it into the exit code. The path is empty if no file has the report.
func (s *sweep) show(done *report.Report, path string, storing error) error {
	out, write := s.cmd.OutOrStdout(), render.WritePacked
	options := s.output.options(out)
	options.ReportPath = path
	if options.Format == render.FormatTable {
		write = render.SummaryPacked
	}
	whole := s.options.Details.Of(done)
	err := errors.Join(storing, write(out, whole, options), s.findMistake(whole))

	run := done.LastRun()
	failed := slices.ContainsFunc(done.Clusters, func(c result.Cluster) bool {
		return c.Run == run.ID && (!c.Outcome.Finished() || slices.Contains(s.failOn, c.Outcome))
	})
	switch {
	case run.Stopped == result.CauseInterrupted:
		return &exitError{code: ExitInterrupted, err: err}
	case failed || err != nil:
		return &exitError{code: exitUnfinished, err: err}
	}
	return nil
}

// announce says on stderr where the report is, and gives a plan's digest.
func (s *sweep) announce(done *report.Report, path string) {
	s.announceBackup(done)
	var digest string
	if done.Mode == report.ModePlan && !done.IsRestore() {
		digest = s.options.Details.Of(done).Digest()
	}
	if s.logs.isJSON() {
		event := zerolog.Ctx(s.cmd.Context()).Log().Str("report", path)
		if digest != "" {
			event.Str("digest", digest)
		}
		event.Msg("report written")
		return
	}
	s.cmd.PrintErrln("Report:", render.Text(path))
	if digest != "" {
		s.cmd.PrintErrln("Digest:", digest)
	}
}
