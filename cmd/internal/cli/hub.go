package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetsweep/fleetsweep/fleet/controller"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies/builtin"
)

func newHubCommand() *cobra.Command {
	var (
		access      accessFlags
		pace        paceFlags
		backups     backupFlags
		leaderElect bool
	)
	hub := controller.Options{Address: "127.0.0.1:8080", LeaseDuration: controller.DefaultLeaseDuration}
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the Sweep objects of one namespace, on their schedules",
		Long: `Run the Sweep objects of one namespace, on their schedules.

This is the controller. It reads the inventory in that namespace, and in those that
--inventory-namespaces lists. It needs the CRDs in deploy/chart/crds; the chart in
deploy/chart installs both in a cluster.

A signal stops the runs gracefully, and the next controller finishes them. The exit code is
then 0. It is 1 if the lease was lost, and 2 for any other error.`,
		Example: `  # Run the Sweeps in the namespace fleet, from outside the cluster
  fleetsweep hub -n fleet --state-dir reports

  # Read the last report of the Sweep "nightly"
  fleetsweep report sweep/nightly -n fleet`,
		Args:              exactArgs(),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, namespace, err := inventory.LoadHub(access.kubeconfig, access.context)
			if err != nil {
				return err
			}
			if hub.StateDir == "" {
				folder, err := stateFolder()
				if err != nil {
					return fmt.Errorf("no folder for the reports (%w): name one with --state-dir", err)
				}
				hub.StateDir = filepath.Join(folder, "fleetsweep", "hub")
			}
			hub.Config, hub.Namespace, hub.Catalog = config, cmp.Or(hub.Namespace, namespace), builtin.Catalog()
			hub.Trust, hub.Connection, hub.NoLeaderElection = access.trust, access.connection, !leaderElect
			hub.BackupRecipients, hub.BackupRetention = backups.options.Keys.Recipients, backups.options.Retention
			hub.Concurrency, hub.MaxOpen = pace.concurrency, pace.maxOpen

			if err = controller.Run(cmd.Context(), hub); errors.Is(err, controller.ErrLeaseLost) {
				return &exitError{code: exitUnfinished, err: err}
			}
			return err
		},
	}
	access.add(cmd)
	pace.add(cmd)
	backups.addArchive(cmd)
	addExcludeFlag(cmd, &hub.Exclude)
	addSettings(cmd, func(flags *pflag.FlagSet) {
		flags.VarP(textValue(&hub.Namespace), "namespace", "n", "the namespace of the Sweeps and their inventory")
		flags.Var(listValue(&hub.InventoryNamespaces, verbatim), "inventory-namespaces", "other namespaces whose inventory a Sweep may ask to read (repeatable)")
		flags.Var(parsedValue(&hub.StateDir, "folder", expandHome), "state-dir", "folder for the Sweeps' reports (default: fleetsweep/hub in the user's state folder)")
		flags.Var(textValue(&hub.Address), "listen", "address of /metrics, /healthz and /readyz")
		flags.BoolVar(&leaderElect, "leader-elect", true, "act only while holding the namespace's lease")
		flags.Var(durationValue(&hub.LeaseDuration), "lease-duration", "how long a standby waits for a controller that has died")
	})
	return cmd
}
