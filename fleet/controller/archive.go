package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetsweep/fleetsweep/fleet/api/store"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const (
	archiveTimeout = 10 * time.Minute
	// archiveRetryInterval is the pause after the API server has refused a report or a record.
	archiveRetryInterval = 10 * time.Second
)

// archive records the orphans of the Sweep's reports, publishes its last report, and then prunes the history. It may
// be repeated. It reports whether nothing is left that another attempt could mend.
func (r *reconciler) archive(ctx context.Context, sweep *v1.Sweep) bool {
	latest, reports := sweep.Status.LastRun.Report, r.folderOf(sweep)
	if !reports.has(latest) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, archiveTimeout)
	defer cancel()
	recordErr := r.recordOrphans(ctx, sweep)
	if recordErr != nil {
		r.warn(sweep, reasonNotStored, "The orphans could not be recorded, so their reports are kept: "+recordErr.Error())
	}
	publishErr := store.PublishReport(ctx, r.client, sweep, latest, runNumber(latest), func(w io.Writer) error { return reports.copyTo(w, latest) })
	if publishErr != nil {
		r.warn(sweep, reasonNotStored, fmt.Sprintf("The report %s is only on the controller's volume: %s", latest, publishErr))
	}

	needed := sets.New(latest)
	for _, p := range sweep.Status.PendingUndo {
		needed.Insert(p.Report)
	}
	if err := errors.Join(reports.link(latest), reports.prune(latest, int(sweep.Spec.History), needed), reports.pruneBackups()); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not prune the reports")
	}
	return recordErr == nil && (publishErr == nil || errors.Is(publishErr, store.ErrTooLarge))
}

// recordOrphans makes OrphanRecords from each report that has not been through it yet.
func (r *reconciler) recordOrphans(ctx context.Context, sweep *v1.Sweep) error {
	reports := r.folderOf(sweep)
	names, err := reports.list()
	if err != nil {
		return err
	}
	known := sets.New[string]()
	names = slices.DeleteFunc(names, func(name string) bool {
		keys, recorded := reports.recordedOrphans(name)
		known.Insert(keys...)
		return recorded || report.InProgress(reports.path(name))
	})
	// Newest first, because a retry knows more about an object than the run that it continues.
	for _, name := range slices.Backward(names) {
		loaded, err := report.Load(reports.path(name))
		if err != nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("keeping a report that cannot be read")
			continue
		}
		keys, err := store.RecordOrphans(ctx, r.client, client.ObjectKeyFromObject(sweep), loaded, known)
		if err != nil {
			return err
		}
		if err := reports.setRecordedOrphans(name, keys); err != nil {
			return err
		}
		known.Insert(keys...)
	}
	return nil
}
