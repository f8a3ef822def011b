package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

type clustersFlags struct {
	readFlags
	output outputFlag
	check  bool
}

func newClustersCommand() *cobra.Command {
	f := &clustersFlags{}
	cmd := &cobra.Command{
		Use:   "clusters",
		Short: "List the members of the fleet, or probe them",
		Long: `List the members of the fleet, or those that the flags select. Only the hub is contacted.

With --check, each member is probed too: whether it answers, its version, its ID, which other
members are the same cluster, when its credentials expire, and whether its clock differs from
this one. Nothing is written, and the exit code is 1 if any member cannot be used.`,
		Example: `  # Who is in the fleet?
  fleetsweep clusters

  # Which members would a run select, and can they be reached?
  fleetsweep clusters --from kyma -n kcp-system --older-than 14d --check

  # Every Cluster API cluster, with its ID, for a spreadsheet
  fleetsweep clusters --from capi -A --check -o csv > fleet.csv`,
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.list,
	}
	f.add(cmd)
	f.output.add(cmd, "table", "wide", "json", "yaml", "csv", "markdown")
	cmd.Flags().BoolVar(&f.check, "check", false, "probe each member")
	return cmd
}

func (f *clustersFlags) list(cmd *cobra.Command, _ []string) error {
	inv, members, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer inv.Close()
	list, err := f.gather(cmd.Context(), inv, members)
	if err != nil {
		return err
	}
	if err := list.write(cmd.OutOrStdout(), f.output.options(cmd.OutOrStdout())); err != nil {
		return err
	}
	if f.check && slices.ContainsFunc(list.Items, func(m listedMember) bool { return m.Check.Status != fleet.StatusOK }) {
		return &exitError{code: exitUnfinished}
	}
	return nil
}

func (f *clustersFlags) gather(ctx context.Context, inv *inventory.Inventory, members []inventory.Member) (_ *memberList, err error) {
	list := newMemberList(f.check)

	var health []fleet.Health
	if f.check {
		if health, err = fleet.Check(ctx, inv, members, fleet.CheckOptions{Concurrency: f.concurrency, Connection: f.source.connection}); err != nil {
			return nil, err
		}
	}
	for i, m := range members {
		item := listedMember{
			Name: m.Name, Labels: m.Labels, Created: m.Created.UTC(), Hub: m.Hub,
			Protected: step.KeptBy(&metav1.ObjectMeta{Labels: m.Labels, Annotations: m.Annotations}, nil, list.now) != "",
		}
		if f.check {
			item.Check = &health[i]
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}
