package controller

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/fleet"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// undoReport is the engine's report of an undo. Nothing needs it afterwards, since an undo can be done twice.
const undoReport = ".undo.json"

// undoEarlier puts back the webhooks that earlier runs left bypassed, and returns the entries that are done with.
// A run sees to those of the report that it continues by itself.
func undoEarlier(ctx context.Context, hub *Options, reports folder, status *v1.SweepStatus) (done []v1.PendingUndo) {
	if status.CurrentRun.Mode != v1.ModeRun {
		return nil
	}
	byReport := map[string][]string{}
	for _, p := range status.PendingUndo {
		if p.Report != status.CurrentRun.Continues {
			byReport[p.Report] = append(byReport[p.Report], p.Cluster)
		}
	}
	for name, clusters := range byReport {
		left, err := undo(ctx, hub, reports, name, clusters)
		if err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Str("report", name).Msg("could not put back the webhooks of an earlier run")
			continue
		}
		for _, cluster := range clusters {
			if !left.Has(cluster) {
				done = append(done, v1.PendingUndo{Cluster: cluster, Report: name})
			}
		}
	}
	return done
}

// undo returns the clusters on which a report's bypass may still be in place, and can still be taken out.
func undo(ctx context.Context, hub *Options, reports folder, name string, clusters []string) (left sets.Set[string], _ error) {
	left = sets.New[string]()
	earlier, err := report.Load(reports.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		zerolog.Ctx(ctx).Warn().Str("report", name).Strs("members", clusters).Msg("the report is gone: take its bypasses out by hand")
		return left, nil
	} else if err != nil {
		return nil, err
	}
	path := reports.path(undoReport)
	engine, err := reopenEngine(hub, earlier, fleet.Options{ReportPath: path})
	if err != nil {
		return nil, err
	}
	defer engine.Inventory.Close()
	listed, err := engine.Inventory.List(ctx)
	if err != nil {
		return nil, err
	}
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(cluster string) bool {
		return !slices.ContainsFunc(listed, func(m inventory.Member) bool { return m.Name == cluster })
	})
	if len(clusters) == 0 {
		return left, nil
	}

	// A retry puts a bypass back even in a member that it passes over, and then does nothing else there.
	earlier.Mode, earlier.Selection.Exclude = report.ModeRun, clusters
	if err := removeReport(path); err != nil {
		return nil, err
	}
	after, err := engine.Retry(ctx, earlier, fleet.RetryOptions{Names: clusters})
	if err != nil {
		return nil, err
	}
	for i := range after.Clusters {
		if member := &after.Clusters[i]; member.NeedsUndo() {
			left.Insert(member.Name)
		}
	}
	return left, removeReport(path)
}

// trackUndo brings the list of bypasses up to date with a run that has ended.
func trackUndo(status *v1.SweepStatus, run *v1.Run, e *ending) {
	status.PendingUndo = slices.DeleteFunc(status.PendingUndo, func(p v1.PendingUndo) bool {
		return slices.Contains(e.undone, p) || e.report != "" && p.Report == run.Continues
	})
	status.PendingUndo = append(status.PendingUndo, e.pendingUndo...)
	clusters := sets.New[string]()
	for _, p := range status.PendingUndo {
		clusters.Insert(p.Cluster)
	}
	status.NeedUndo = int32(clusters.Len()) //nolint:gosec // a status cannot hold that many
}

func describeUndo(status *v1.SweepStatus) string {
	return fmt.Sprintf("Members on which a webhook bypass may still be in place: %d. See status.pendingUndo; each run in run mode tries to put it back", status.NeedUndo)
}
