package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// RestoreOptions say what a restore may do.
type RestoreOptions struct {
	backup.Options
	// DryRun gives a plan of the restore.
	DryRun bool
}

// restoring is what a sweep needs in order to restore.
type restoring struct {
	backups *Backups
	options RestoreOptions
}

// Restore brings back what the runs of a report deleted or changed. It needs no policy, and never overwrites an object.
func (e *Engine) Restore(ctx context.Context, backups *Backups, options RestoreOptions) (*report.Report, error) {
	source := backups.report
	r := report.Report{
		APIVersion: report.APIVersion, Kind: report.Kind, Mode: report.ModeRun, Restores: backups.path,
		Policy:    policies.Saved{Name: "restore of " + source.Policy.Name},
		Selection: inventory.Selection{All: len(backups.selection.Names) == 0, Names: backups.selection.Names},
	}
	if options.DryRun {
		r.Mode, r.Pin = report.ModePlan, report.PinClusters
	}
	for _, c := range backups.members {
		r.Clusters = append(r.Clusters, result.Cluster{Name: c.Name, ID: c.ID, Labels: c.Labels, Irreversible: c.Irreversible})
	}
	s, err := e.newSweep(ctx, "restore", r)
	if err != nil {
		return nil, err
	}
	if err := checkHub(source, s.report.HubID); err != nil {
		return nil, err
	}
	s.restoring, s.report.LastRun().DryRun = &restoring{backups: backups, options: options}, options.DryRun
	for i := range s.report.Clusters {
		s.queue = append(s.queue, i)
	}
	s.narrowQueue(nil)
	return s.execute(ctx)
}

// restore is a member's turn in a restore.
func (t *turn) restore(ctx context.Context) error {
	contents, err := t.restoring.backups.load(t.record.Name)
	if err != nil {
		return &result.Stop{Outcome: result.Failed, Cause: result.CauseBackup, Message: err.Error()}
	}
	t.record = executor.Restore(ctx, executor.RestoreJob{
		Record: t.record, Contents: contents, Options: t.restoring.options.Options, Connect: t.connectToRestore, Journal: t.journal,
		DryRun: t.restoring.options.DryRun, Wait: t.Options.Wait.Or(executor.DefaultRestoreWait), MaxObjects: t.Options.MaxObjects,
		Idle: t.slot.idle, Changed: func() { t.changed.Store(true) },
	})
	if len(contents) == 0 && !t.restoring.backups.selection.Filter.IsSet() {
		t.record.Notes = append(t.record.Notes, "nothing is restored, because Kubernetes creates such objects again by itself")
	}
	return nil
}

// connectToRestore checks the member's ID, but neither its marks nor the selection: those keep things from being removed.
func (t *turn) connectToRestore(ctx context.Context, side step.Side) (*kube.Cluster, error) {
	if side == step.Hub {
		if t.Inventory.Hub == nil {
			return nil, errors.New("the backup has objects of a hub, and this inventory has none")
		}
		return t.Inventory.Hub, nil
	}
	if t.connection.cluster == nil {
		if err := t.load(ctx); err != nil {
			return nil, err
		}
	}
	cluster, err := t.dial()
	if err == nil {
		_, err = t.identify(ctx)
	}
	return cluster, err
}

// warnings say what the restore could not cover, and how to keep what it has restored. Any other sweep has none.
func (r *restoring) warnings(done *report.Report) []string {
	if r == nil {
		return nil
	}
	warnings := slices.Clone(r.backups.warnings)
	creates := slices.ContainsFunc(done.Clusters, func(c result.Cluster) bool {
		// The objects of a member that has finished may have been packed away.
		return c.Outcome == result.Restored || c.Outcome == result.Planned || c.Has(result.ObjectPlanned, result.ObjectRestored)
	})
	if !creates || !r.options.KeepUntil.IsZero() {
		return warnings
	}
	advice := "label them " + step.KeepKey + "=true"
	if r.options.DryRun {
		advice = "restore with --keep-for 7d"
	}
	return append(warnings, fmt.Sprintf("another run of %s may delete these objects again, since their labels and expiry dates are as before: %s to prevent that",
		r.backups.report.Policy.Name, advice))
}
