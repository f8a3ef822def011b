package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/fleetsweep/fleetsweep/fleet"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// undoEarlier puts back the webhooks that earlier runs left bypassed, and returns the entries that are still pending.
// It leaves out the report that the current run continues, because a retry undoes those itself.
func undoEarlier(ctx context.Context, opts *Options, reports folder, status *v1.SweepStatus) []v1.PendingUndo {
	pending := earlierUndo(reports, status)
	if status.CurrentRun.Mode != v1.ModeRun {
		return pending
	}
	byReport := map[string][]string{}
	for _, p := range pending {
		if p.Report != status.CurrentRun.Continues {
			byReport[p.Report] = append(byReport[p.Report], p.Cluster)
		}
	}
	for name, clusters := range byReport {
		log := zerolog.Ctx(ctx).With().Str("report", name).Logger()
		failed, err := undo(ctx, opts, reports.path(name), clusters)
		if !reports.has(name) {
			log.Warn().Strs("members", clusters).Msg("the report is gone: take its bypasses out by hand")
		} else if err != nil {
			log.Warn().Err(err).Msg("could not put back the webhooks of an earlier run")
			continue
		}
		for cluster, err := range failed {
			log.Warn().Str("member", cluster).Err(err).Msg("could not put back the webhooks of an earlier run")
		}
		pending = slices.DeleteFunc(pending, func(p v1.PendingUndo) bool {
			return p.Report == name && (failed[p.Cluster] == nil || errors.Is(failed[p.Cluster], inventory.ErrGone))
		})
	}
	return pending
}

func undo(ctx context.Context, opts *Options, path string, clusters []string) (failed map[string]error, _ error) {
	earlier, err := report.Load(path)
	if err != nil {
		return nil, err
	}
	engine, err := reopenEngine(opts, earlier, fleet.Options{})
	if err != nil {
		return nil, err
	}
	defer engine.Inventory.Close()
	return engine.Undo(ctx, earlier, clusters)
}

// earlierUndo returns the bypasses that the runs before the current one may have left. A Sweep's first run looks for
// them in the folder, where an earlier Sweep of the same name may have left reports.
func earlierUndo(reports folder, status *v1.SweepStatus) (pending []v1.PendingUndo) {
	if status.LastRun != nil {
		return slices.Clone(status.PendingUndo)
	}
	names, _ := reports.list() // What cannot be read is not pruned either.
	for _, name := range names {
		if earlier, err := report.Load(reports.path(name)); err == nil && name != status.CurrentRun.Report {
			pending = append(pending, pendingUndoOf(name, earlier)...)
		}
	}
	return pending
}

func pendingUndoOf(name string, r *report.Report) (pending []v1.PendingUndo) {
	for i := range r.Clusters {
		if member := &r.Clusters[i]; member.NeedsUndo() {
			pending = append(pending, v1.PendingUndo{Cluster: member.Name, Report: name})
		}
	}
	return pending
}

// trackUndo brings the list of bypasses up to date with a run that has ended.
func trackUndo(status *v1.SweepStatus, run *v1.Run, res *runResult) {
	carriedOver := func(p v1.PendingUndo) bool { return res.report != "" && p.Report == run.Continues }
	status.PendingUndo = append(slices.DeleteFunc(slices.Clone(res.earlierUndo), carriedOver), res.pendingUndo...)
	clusters := sets.New[string]()
	for _, p := range status.PendingUndo {
		clusters.Insert(p.Cluster)
	}
	status.NeedUndo = int32(clusters.Len()) //nolint:gosec // a status cannot hold that many
}

func describeUndo(status *v1.SweepStatus) string {
	return fmt.Sprintf("Members on which a webhook bypass may still be in place: %d. See status.pendingUndo; each run in run mode tries to put it back", status.NeedUndo)
}
