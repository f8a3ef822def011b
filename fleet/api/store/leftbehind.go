package store

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetsweep/fleetsweep/executor/result"
	v1 "github.com/fleetsweep/fleetsweep/fleet/api/v1"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

const recordsPerPage = 200

// ListOrphanRecords returns the records of a Sweep, which need not exist any more.
func ListOrphanRecords(ctx context.Context, c client.Reader, sweep client.ObjectKey) (records []v1.OrphanRecord, _ error) {
	for next := ""; ; {
		var page v1.OrphanRecordList
		if err := c.List(ctx, &page, append(ofSweep(sweep), client.Limit(recordsPerPage), client.Continue(next))...); err != nil {
			return nil, err
		}
		if records, next = append(records, page.Items...), page.Continue; next == "" {
			return records, nil
		}
	}
}

// ReplaceOrphans makes a report list the orphans of the records instead of its own, some of which may have been
// dismissed. The result is for display only.
func ReplaceOrphans(r *report.Report, records []v1.OrphanRecord) {
	// A name may have stood for several clusters over time.
	type identity struct {
		name string
		id   types.UID
	}
	isForced := func(d result.Decision) bool { return d.Action == result.ActionForced }
	index := map[identity]int{}
	for i := range r.Clusters {
		member := &r.Clusters[i]
		index[identity{member.Name, member.ID}] = i
		if hasOrphans(member) {
			member.Decisions, member.Leftovers = slices.DeleteFunc(member.Decisions, isForced), nil
		}
	}
	for i := range records {
		spec := &records[i].Spec
		key := identity{spec.Cluster, spec.ClusterID}
		if _, found := index[key]; !found {
			index[key] = len(r.Clusters)
			r.Clusters = append(r.Clusters, result.Cluster{Name: spec.Cluster, ID: spec.ClusterID, Labels: spec.ClusterLabels, Outcome: result.Forced})
		}
		member := &r.Clusters[index[key]]
		*member = result.NewLedger(withOrphans(*member, spec)).Cluster() // The ledger drops duplicates.
	}
	slices.SortStableFunc(r.Clusters, func(a, b result.Cluster) int { return strings.Compare(a.Name, b.Name) })
	r.Summarize()
}

func withOrphans(member result.Cluster, spec *v1.OrphanRecordSpec) result.Cluster {
	member.Leftovers = append(member.Leftovers, spec.Leftovers...)
	for _, o := range spec.Forced {
		member.Decisions = append(member.Decisions, result.Decision{
			On: o.On, Group: o.Group, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID,
			Action: result.ActionForced, Confirmed: o.Confirmed, Reason: o.Reason, Finalizers: o.Finalizers, LeftBehind: o.LeftBehind, Time: o.Time.UTC(),
		})
	}
	return member
}
