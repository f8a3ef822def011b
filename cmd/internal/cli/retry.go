package cli

import (
	"context"
	"errors"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

func newRetryCommand(logs *logging) *cobra.Command {
	s, access, named := &sweep{logs: logs}, &accessFlags{}, &nameFlags{}
	var (
		dryRun    bool
		namespace string
	)
	cmd := &cobra.Command{
		Use:   "retry REPORT.json | sweep/NAME",
		Short: "Try the members that did not finish again",
		Long: `Try the members of a report again: those that did not finish, or those that you name.

The policy, the inventory and the approved objects come from the report. --force does not:
give it again if you want it. A run that was killed is read from its journal. A retry of a
plan makes a new plan. The new report includes everything that the old one has.

With sweep/NAME, the controller retries the last report of that Sweep, once, with the
Sweep's brakes. You need no credentials for the members. The command waits for the
result. Ctrl-C or --timeout cancels the request. --force needs --cluster and --reason.`,
		Example: `  # Try the unfinished members again
  fleetsweep retry run.json --report retry.json

  # See which finalizers force would remove, and what that leaves behind, then force two members
  fleetsweep retry retry.json --dry-run
  fleetsweep retry retry.json --cluster trial-7,trial-9 --force --wait 0s --yes

  # Have the controller force one member of the Sweep "nightly"
  fleetsweep retry sweep/nightly -n fleet --cluster trial-7 --force --reason INC-42`,
		Args:              exactArgs("REPORT.json"),
		ValidArgsFunction: completeReports,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := named.read(cmd)
			if err != nil {
				return err
			}
			if name, ok := sweepName(args[0]); ok {
				if dryRun {
					return errors.New("--dry-run is not for sweep/NAME: `report sweep/NAME --cluster X` shows what holds a member")
				}
				c, err := newSweepClient(access, namespace, name)
				if err != nil {
					return err
				}
				return s.retrySweep(c, names)
			}
			if err := refuseFlags(cmd, "is for sweep/NAME: a report says where its inventory is", "namespace"); err != nil {
				return err
			}
			previous, err := loadEnded(args[0])
			if err != nil {
				return err
			}
			if err := s.reopen(previous, access); err != nil {
				return err
			}
			defer s.inventory.Close()
			return s.retry(previous, fleet.RetryOptions{Names: names, DryRun: dryRun})
		},
	}
	access.add(cmd)
	s.add(cmd)
	s.addWriteFlags(cmd)
	s.addNarrowingFlags(cmd, named)
	addSweepNamespaceFlag(cmd, &namespace)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "change nothing; show what is left, and what --force would do")
	return cmd
}

func (s *sweep) confirmRetry(previous *report.Report, names []string, noBackup bool) error {
	members := s.countMembers(previous, names, func(o result.Outcome) bool { return len(names) > 0 || !o.Finished() })
	return s.confirm(question{verb: "Retry", shown: previous, named: names, members: members, noBackup: noBackup})
}

func (s *sweep) retry(previous *report.Report, options fleet.RetryOptions) error {
	if previous.Mode == report.ModeRun && !options.DryRun {
		if err := s.checkConsent(); err != nil {
			return err
		}
		if len(options.Names) == 0 && previous.Summary.Unfinished() == 0 {
			zerolog.Ctx(s.cmd.Context()).Info().Msg("Every member has finished already. To retry one anyway, name it with --cluster.")
		} else if err := s.confirmRetry(previous, options.Names, s.lacksBackup(previous)); err != nil {
			return err
		}
	}
	return s.carryOut(func(ctx context.Context, engine *fleet.Engine) (*report.Report, error) {
		return engine.Retry(ctx, previous, options)
	})
}
