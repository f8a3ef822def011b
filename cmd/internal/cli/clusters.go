package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

type clustersFlags struct {
	source            inventoryFlags
	members           selectionFlags
	output            outputFlag
	concurrency       int
	check, allowEmpty bool
}

func newClustersCommand() *cobra.Command {
	f := &clustersFlags{concurrency: fleet.DefaultConcurrency}
	cmd := &cobra.Command{
		Use:   "clusters",
		Short: "List the members of the fleet, or probe them",
		Long: `List the members of the fleet, or those that the flags select. Only the hub is contacted.

With --check, each member is probed too: whether it answers, its version, its ID, which other
members are the same cluster, when its credentials expire, and whether its clock differs from
this one. Nothing is written, and the exit code is 1 if any member cannot be used.`,
		Example: `  # Who is in the fleet?
  fleetsweep clusters

  # Which members would a sweep take, and can they be reached?
  fleetsweep clusters --from kyma -n kcp-system --older-than 14d --check

  # Every Cluster API cluster, with its ID, for a spreadsheet
  fleetsweep clusters --from capi -A --check -o csv > fleet.csv`,
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              f.list,
	}
	f.source.add(cmd)
	f.members.add(cmd, &f.source)
	f.output.add(cmd, "table", "wide", "json", "yaml", "csv", "markdown")
	cmd.Flags().BoolVar(&f.check, "check", false, "probe each member")
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(countValue(&f.concurrency, 1), "concurrency", "members that are probed at once")
		flags.BoolVar(&f.allowEmpty, "allow-empty", false, "exit 0 when no member is selected")
	})
	groupPace.add(cmd, "concurrency")
	groupAutomation.add(cmd, "allow-empty")
	return cmd
}

func (f *clustersFlags) list(cmd *cobra.Command, _ []string) error {
	selection, err := f.members.read(cmd)
	if err != nil {
		return err
	}
	selection.All = true // the other flags narrow it
	if err := selection.Validate(); err != nil {
		return err
	}
	inv, err := f.source.open(cmd)
	if err != nil {
		return err
	}
	defer inv.Close()
	list, err := f.gather(cmd.Context(), inv, selection)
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

// selectMembers lists the members of a selection, for a command that only reads.
func selectMembers(ctx context.Context, inv *inventory.Inventory, selection inventory.Selection, allowEmpty bool) ([]inventory.Member, error) {
	all, err := inv.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", inv.Where(), executor.Explain(err))
	}
	members, err := selection.Select(all, time.Now())
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w (looked at the %s)", err, inv.Where())
	case len(members) > 0 || allowEmpty:
		return members, nil
	case len(all) == 0 && inv.Settings.Namespace != "":
		return nil, fmt.Errorf("there are no %s: check --from, and try another -n, or -A", inv.Where())
	case len(all) == 0:
		return nil, fmt.Errorf("there are no %s: check --from", inv.Where())
	default:
		return nil, fmt.Errorf("none of the %d %s is selected: leave the flags that narrow them out to see their labels and ages", len(all), inv.Where())
	}
}

func (f *clustersFlags) gather(ctx context.Context, inv *inventory.Inventory, selection inventory.Selection) (*memberList, error) {
	members, err := selectMembers(ctx, inv, selection, f.allowEmpty)
	if err != nil {
		return nil, err
	}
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
