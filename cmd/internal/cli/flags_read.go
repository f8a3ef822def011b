package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/fleet"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// readFlags choose members for a command that only reads. Without any of them, it reads every member.
type readFlags struct {
	source      inventoryFlags
	members     selectionFlags
	concurrency int
	allowEmpty  bool
}

func (f *readFlags) add(cmd *cobra.Command) {
	f.concurrency = fleet.DefaultConcurrency
	f.source.add(cmd)
	f.members.add(cmd, &f.source)
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.Var(countValue(&f.concurrency), "concurrency", "how many members to contact at once")
		flags.BoolVar(&f.allowEmpty, "allow-empty", false, "exit 0 when no member is selected")
	})
	groupPace.add(cmd, "concurrency")
	groupAutomation.add(cmd, "allow-empty")
}

// open returns the inventory, which the caller closes, and the members that are selected.
func (f *readFlags) open(cmd *cobra.Command) (*inventory.Inventory, []inventory.Member, error) {
	selection, err := f.members.read(cmd)
	if err != nil {
		return nil, nil, err
	}
	selection.All = true // the other flags narrow it
	if err := selection.Validate(); err != nil {
		return nil, nil, err
	}
	inv, err := f.source.open(cmd)
	if err != nil {
		return nil, nil, err
	}
	members, err := f.selectMembers(cmd.Context(), inv, selection)
	if err != nil {
		inv.Close()
		return nil, nil, err
	}
	return inv, members, nil
}

func (f *readFlags) selectMembers(ctx context.Context, inv *inventory.Inventory, selection inventory.Selection) ([]inventory.Member, error) {
	all, err := inv.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", inv.Where(), executor.Explain(err))
	}
	members, err := selection.Select(all, time.Now())
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w (looked at the %s)", err, inv.Where())
	case len(members) > 0 || f.allowEmpty:
		return members, nil
	case len(all) == 0 && inv.Settings.Namespace != "":
		return nil, fmt.Errorf("there are no %s: try another -n, or -A; or, for the clusters of your kubeconfig, --from contexts", inv.Where())
	case len(all) == 0:
		return nil, fmt.Errorf("there are no %s: check --from", inv.Where())
	default:
		return nil, fmt.Errorf("none of the %d %s is selected: run clusters without the flags that choose members, to see their labels and ages", len(all), inv.Where())
	}
}
