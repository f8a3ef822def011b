package store

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	clusterLabel = "fleetsweep.io/cluster"
	// orphansAnnotation counts a record's objects, so that they can be added up from metadata alone.
	orphansAnnotation = "fleetsweep.io/orphans"

	// recordBytes is the size beyond which a member's orphans are split among several records.
	recordBytes     = 256 << 10
	parallelCreates = 8
)

// RecordOrphans stores what force left behind in a report, and returns a key for each of its orphans. It skips those
// whose keys are known from an earlier call: a retry carries every decision over, and must not bring back a record
// that was dismissed.
func RecordOrphans(ctx context.Context, c client.Writer, sweep client.ObjectKey, r *report.Report, known sets.Set[string]) (keys []string, _ error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCreates)
	for i := range r.Clusters {
		member := &r.Clusters[i]
		forced, lastRun := forcedObjects(member)
		if !hasOrphans(member) {
			continue
		}
		isKnown := func(parts ...string) bool {
			key := hash(append(parts, member.Name, string(member.ID))...)
			keys = append(keys, key)
			return known.Has(key)
		}
		spec := v1.OrphanRecordSpec{
			Sweep: sweep.Name, Policy: r.Policy.Name, Cluster: member.Name, ClusterID: member.ID, ClusterLabels: member.Labels,
			Forced: slices.DeleteFunc(forced, func(o v1.ForcedObject) bool { return isKnown(string(o.UID)) }),
			Leftovers: slices.DeleteFunc(slices.Clone(member.Leftovers), func(l step.Leftover) bool {
				return isKnown(l.Group, l.Kind, l.Namespace, l.Name)
			}),
		}
		if at := slices.IndexFunc(r.Runs, func(run report.Run) bool { return run.ID == lastRun }); at >= 0 {
			spec.Reason = r.Runs[at].Reason
		}
		group.Go(func() error { return createRecords(ctx, c, sweep.Namespace, spec) })
	}
	return keys, group.Wait()
}

// hasOrphans reports whether something of a member was forced, or lives on under an ID that only the report has.
func hasOrphans(member *result.Cluster) bool {
	return slices.ContainsFunc(member.Decisions, func(d result.Decision) bool { return d.Action == result.ActionForced }) ||
		member.Outcome != result.Planned && slices.ContainsFunc(member.Leftovers, func(l step.Leftover) bool { return len(l.IDs) > 0 })
}

// forcedObjects returns each forced object once, however many writes that took, and the last run that forced one.
func forcedObjects(member *result.Cluster) (objects []v1.ForcedObject, lastRun string) {
	index := map[types.UID]int{}
	for _, d := range member.Decisions {
		if d.Action != result.ActionForced {
			continue
		}
		if _, seen := index[d.UID]; !seen {
			index[d.UID] = len(objects)
			objects = append(objects, v1.ForcedObject{
				On: d.On, Group: d.Group, Kind: d.Kind, Namespace: d.Namespace, Name: d.Name, UID: d.UID, LeftBehind: map[string]string{},
			})
		}
		o := &objects[index[d.UID]]
		o.Finalizers = sets.List(sets.New(o.Finalizers...).Insert(d.Finalizers...))
		o.Confirmed, o.Reason, o.Time, lastRun = o.Confirmed || d.Confirmed, d.Reason, metav1.NewTime(d.Time), d.Run
		maps.Copy(o.LeftBehind, d.LeftBehind)
	}
	return objects, lastRun
}

// createRecords names each record by its content, so that it can be called again after a crash.
func createRecords(ctx context.Context, c client.Writer, namespace string, spec v1.OrphanRecordSpec) error {
	count := len(spec.Forced) + len(spec.Leftovers)
	if count == 0 {
		return nil
	}
	content, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if len(content) > recordBytes && count > 1 {
		first, second := spec, spec
		forced, leftovers := len(spec.Forced)/2, (len(spec.Leftovers)+1)/2
		first.Forced, second.Forced = spec.Forced[:forced], spec.Forced[forced:]
		first.Leftovers, second.Leftovers = spec.Leftovers[:leftovers], spec.Leftovers[leftovers:]
		if err := createRecords(ctx, c, namespace, first); err != nil {
			return err
		}
		return createRecords(ctx, c, namespace, second)
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, &v1.OrphanRecord{Spec: spec,
		Namespace: namespace, Name: labelValue(spec.Sweep) + "-" + hash(string(content)),
		Labels:      map[string]string{sweepKey: labelValue(spec.Sweep), clusterLabel: labelValue(spec.Cluster)},
		Annotations: map[string]string{sweepKey: spec.Sweep, orphansAnnotation: strconv.Itoa(count)}}))
}

// SweepOf returns the name of the Sweep that an OrphanRecord belongs to.
func SweepOf(record metav1.Object) string { return record.GetAnnotations()[sweepKey] }

// CountOrphans counts the objects in a Sweep's records. It reads only their metadata.
func CountOrphans(ctx context.Context, c client.Reader, sweep client.ObjectKey) (total int32, _ error) {
	records, err := listMetadata(ctx, c, v1.OrphanRecordKind, sweep)
	for _, record := range records {
		count, _ := strconv.ParseInt(record.Annotations[orphansAnnotation], 10, 32)
		total += max(1, int32(count)) // A record still counts if its annotation was edited.
	}
	return total, err
}
