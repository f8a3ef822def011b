package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

func newPlanCommand(logs *logging) *cobra.Command {
	s, scope, pin := &sweep{logs: logs}, &scopeFlags{}, report.PinObjects
	cmd := &cobra.Command{
		Use:   "plan POLICY",
		Short: "Show what a policy would remove, and save that as a plan",
		Long: `Show what a policy would remove, and save that as a plan. Nothing is written to any cluster.

` + scopeHelp,
		Example: `  # What would uninstalling every release of a chart remove?
  fleetsweep plan helm-uninstall --all --set chart=ingress-nginx --set 'namespace=*'

  # What has a retired product left behind?
  fleetsweep plan vendor-cleanup --all --set domain=acme.io

  # What would be removed from the trials that are older than two weeks?
  fleetsweep plan btp-cleanup --from kyma -n kcp-system --all --older-than 14d --report plan.json

  # Approve only the members, and not the list of their objects
  fleetsweep plan old-previews.yaml -l env=dev --pin clusters

  # A policy that another program writes
  envsubst < policy.tmpl | fleetsweep plan - -l env=dev

  # Exit 1 if there is anything to remove
  fleetsweep plan ttl-objects --all --fail-on planned`,
		Args:              exactArgs("POLICY"),
		ValidArgsFunction: completePolicies,
		RunE: func(_ *cobra.Command, args []string) error {
			selection, err := s.open(args[0], scope)
			if err != nil {
				return err
			}
			defer s.inventory.Close()
			return s.carryOut(planJob(selection, pin))
		},
	}
	scope.add(cmd)
	s.add(cmd)
	addPinFlag(cmd, &pin)
	cmd.Flags().BoolVar(&s.options.Force, "force", false, "also show what --force would do; apply still needs its own --force")
	return cmd
}

func planJob(selection inventory.Selection, pin report.Pin) job {
	return func(ctx context.Context, engine *fleet.Engine) (*report.Report, error) {
		return engine.Plan(ctx, selection, pin)
	}
}

func addPinFlag(cmd *cobra.Command, pin *report.Pin) {
	pins := []string{string(report.PinObjects), string(report.PinClusters)}
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(choiceValue(pin, pins...), "pin",
			"what the plan fixes: objects (apply removes only those listed) or clusters (only members, policy and parameters)")
	})
	completeFlag(cmd, "pin", oneOf(pins))
}
