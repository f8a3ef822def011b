package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

func newApplyCommand(logs *logging) *cobra.Command {
	s, access, named := &sweep{logs: logs}, &accessFlags{}, &nameFlags{}
	var digest string
	cmd := &cobra.Command{
		Use:   "apply PLAN.json",
		Short: "Remove what a saved plan lists, and nothing else",
		Long: `Remove what a saved plan lists, and nothing else.

The policy, the members and the inventory come from the plan. --cluster and --exclude
can leave out members of the plan, but never add one. If you now reach the hub in another
way, pass --kubeconfig or --context. It must still be the same cluster.`,
		Example: `  # Show the plan, ask, and apply it
  fleetsweep apply plan.json

  # Unattended: only the plan that was approved, and one member first
  fleetsweep apply plan.json --yes --digest "$APPROVED" --reason CHG-1234 --waves 1,10%,100% --max-failures 5

  # All of the plan but one member
  fleetsweep apply plan.json --exclude trial-7`,
		Args:              exactArgs("PLAN.json"),
		ValidArgsFunction: completeReports,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, err := named.read(cmd)
			if err != nil {
				return err
			}
			plan, err := loadPlan(args[0], digest)
			if err != nil {
				return err
			}
			if err := s.checkConsent(); err != nil {
				return err
			}
			if err := s.reopen(plan, access); err != nil {
				return err
			}
			defer s.inventory.Close()
			return s.apply(plan, names...)
		},
	}
	access.add(cmd)
	s.add(cmd)
	s.addWriteFlags(cmd)
	s.addNarrowingFlags(cmd, named)
	cmd.Flags().Var(textValue(&digest), "digest", "refuse a plan that does not have this digest, which plan printed")
	return cmd
}

func loadPlan(path, digest string) (*report.Report, error) {
	plan, err := loadEnded(path)
	if err != nil {
		return nil, err
	}
	if plan.Mode != report.ModePlan {
		return nil, fmt.Errorf("%s is the report of a run, not a plan: use retry to finish it", path)
	}
	// The message does not show the actual digest, so that nobody pastes it in without a new approval.
	if digest != "" && plan.Digest() != "sha256:"+strings.TrimPrefix(strings.ToLower(digest), "sha256:") {
		return nil, fmt.Errorf("%s does not have the digest %s: it is another plan, or was changed since", path, digest)
	}
	return plan, nil
}

// apply carries out a plan, or only its part for the members that are named.
func (s *sweep) apply(plan *report.Report, names ...string) error {
	mayChange := func(o result.Outcome) bool {
		return o == result.Planned || plan.Pin == report.PinClusters && (o == result.Clean || o == result.Kept)
	}
	q := question{verb: "Apply", shown: plan, named: names, members: s.countMembers(plan, names, mayChange), noBackup: s.lacksBackup(plan)}
	if err := s.confirm(q); err != nil {
		return err
	}
	return s.carryOut(func(ctx context.Context, engine *fleet.Engine) (*report.Report, error) {
		return engine.Apply(ctx, plan, names...)
	})
}
