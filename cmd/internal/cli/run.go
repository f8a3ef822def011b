package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

func newRunCommand(logs *logging) *cobra.Command {
	s, scope, pin := &sweep{logs: logs}, &scopeFlags{}, report.PinObjects
	cmd := &cobra.Command{
		Use:        "run POLICY",
		SuggestFor: builtin.Catalog().Names(),
		Short:      "Run a policy: show its plan, ask, and remove the objects",
		Long: `Make a plan, show it, ask for confirmation, and remove what the plan lists. With --yes there
is no plan, and everything that the policy finds is removed.

` + scopeHelp,
		Example: `  # Uninstall a Helm release from every dev member, with the CRDs of its chart
  fleetsweep run helm-uninstall -l env=dev --set release=web --set namespace=shop --set include=crds

  # Remove what a retired product left behind, and force what is still stuck after a minute
  fleetsweep run vendor-cleanup --all --set domain=acme.io --force --wait 1m

  # Clean one member
  fleetsweep run btp-cleanup --cluster trial-7

  # Unattended, with brakes
  fleetsweep run btp-cleanup --all --older-than 14d --yes --max-clusters 500 --waves 1,10%,100% --max-failures 5

  # Delete, then remove BTP's finalizer without waiting for the operator
  fleetsweep run btp-cleanup --clusters-from expired.txt --yes --force --wait 0s`,
		Args:              exactArgs("POLICY"),
		ValidArgsFunction: completePolicies,
		RunE: func(_ *cobra.Command, args []string) error {
			selection, err := s.open(args[0], scope)
			if err != nil {
				return err
			}
			defer s.inventory.Close()
			return s.run(selection, pin)
		},
	}
	scope.add(cmd)
	s.add(cmd)
	s.addWriteFlags(cmd)
	addPinFlag(cmd, &pin)
	return cmd
}

// run removes what the policy finds: with --yes at once, and else once its plan has been confirmed.
func (s *sweep) run(selection inventory.Selection, pin report.Pin) error {
	if err := s.checkConsent(); err != nil {
		return err
	}
	if !s.yes {
		return s.planAnd(planJob(selection, pin), func(plan *report.Report) error { return s.apply(plan) })
	}
	return s.carryOut(func(ctx context.Context, engine *fleet.Engine) (*report.Report, error) {
		return engine.Run(ctx, selection)
	})
}

// planAside makes a plan, and keeps it in the state folder, since --report is for what comes of it.
func (s *sweep) planAside(planning job) (_ *report.Report, path string, err error) {
	options := s.options
	if options.ReportPath, err = newReportPath("plan"); err != nil {
		return nil, "", err
	}
	plan, err := s.execute(options, planning)
	return plan, options.ReportPath, err
}

// planAnd makes a plan, and hands it to apply if there is anything to do.
func (s *sweep) planAnd(planning job, apply func(*report.Report) error) error {
	plan, path, err := s.planAside(planning)
	if err != nil {
		return err
	}
	if plan.Summary[result.Planned] == 0 || plan.LastRun().Stopped != "" || s.findMistake(report.AsPacked(plan)) != nil {
		// There is nothing to ask, so the plan is the result.
		if s.options.ReportPath != "" {
			path = s.options.ReportPath
			err = plan.Save(path)
		}
		return s.finish(plan, path, err)
	}
	if err = apply(plan); errors.Is(err, errDeclined) {
		return fmt.Errorf("%w; the plan is in %s", err, path)
	}
	return err
}
