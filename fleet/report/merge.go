package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// Merge joins the reports of one job: its shards, or a run and its retries. A member that several of them
// have gets its newest record, with the decisions of all.
func Merge(reports ...*Report) (*Report, error) {
	if len(reports) == 0 {
		return nil, errors.New("there are no reports to merge")
	}
	if len(reports) == 1 {
		return reports[0], nil
	}
	reports = slices.SortedStableFunc(slices.Values(reports), func(a, b *Report) int {
		return a.LastRun().Started.Compare(b.LastRun().Started)
	})
	merged := *reports[len(reports)-1]
	merged.Runs, merged.Clusters, merged.Warnings = nil, nil, nil

	runs, members := map[string]Run{}, map[string]result.Cluster{}
	for _, r := range reports {
		if difference := merged.differsFrom(r); difference != "" {
			return nil, fmt.Errorf("the reports are of different jobs, and cannot be merged: they differ in %s", difference)
		}
		if !reflect.DeepEqual(merged.Selection.Shard, r.Selection.Shard) {
			merged.Selection.Shard = nil
		}
		merged.Selection.Exclude = slices.Compact(slices.Sorted(slices.Values(slices.Concat(merged.Selection.Exclude, r.Selection.Exclude))))
		for _, run := range r.Runs {
			runs[run.ID] = run
		}
		for _, c := range r.Clusters {
			if other, ok := members[c.Name]; ok {
				c = mergeMember(other, c)
			}
			members[c.Name] = c
		}
	}
	merged.Runs = slices.SortedFunc(maps.Values(runs), func(a, b Run) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) })
	merged.Clusters = slices.Collect(maps.Values(members))
	merged.Warnings = append(missingShards(reports), merged.Unserved()...)
	return &merged, merged.check()
}

func (r *Report) differsFrom(other *Report) string {
	inventory, selection := other.Inventory, other.Selection
	// The same hub may be reached through another file, and its ID is compared.
	inventory.Kubeconfig, inventory.Context, selection.Shard = r.Inventory.Kubeconfig, r.Inventory.Context, r.Selection.Shard
	selection.Exclude = r.Selection.Exclude // Exclusions add up.
	switch {
	case r.Mode != other.Mode || r.Pin != other.Pin:
		return "mode or pinning"
	case !reflect.DeepEqual(r.Policy, other.Policy):
		return "their policy or its parameters"
	case r.HubID != other.HubID || r.Inventory != inventory:
		return "their hub or inventory"
	case !reflect.DeepEqual(r.Selection, selection):
		return "their selection of members"
	default:
		return ""
	}
}

func mergeMember(older, newer result.Cluster) result.Cluster {
	if older.Started.After(newer.Started) {
		older, newer = newer, older
	}
	newer.Decisions = slices.Concat(older.Decisions, newer.Decisions)
	newer.Leftovers = slices.Concat(older.Leftovers, newer.Leftovers)
	newer.Irreversible = slices.Concat(older.Irreversible, newer.Irreversible)
	newer.AddBackups(older.Backups)
	merged := result.NewLedger(newer).Cluster()
	if slices.Contains([]result.Outcome{result.Clean, result.Deleted, result.Changed, result.Kept}, merged.Outcome) {
		merged.ConcludeForced()
	}
	return merged
}

func missingShards(reports []*Report) []string {
	var count int
	present := map[int]bool{}
	for _, r := range reports {
		shard := r.Selection.Shard
		if shard == nil {
			return nil
		}
		count, present[shard.Index] = max(count, shard.Count), true
	}
	if len(present) >= count {
		return nil
	}
	return []string{fmt.Sprintf("only shards %v of %d were merged: the members of the others are missing", slices.Sorted(maps.Keys(present)), count)}
}

// Unserved returns a warning for each of UnservedResources.
func (r *Report) Unserved() (warnings []string) {
	for _, resource := range r.UnservedResources() {
		warnings = append(warnings, fmt.Sprintf("no member serves %s: if one should, check the spelling", resource))
	}
	return warnings
}

// UnservedResources returns the targeted resources that no member serves, which is often a typing error.
func (r *Report) UnservedResources() []string {
	var looked int
	absent := map[string]int{}
	for i := range r.Clusters {
		c := &r.Clusters[i]
		if len(c.Absent) > 0 || c.Outcome.Finished() && c.Outcome != result.Skipped || len(c.Objects) > 0 {
			looked++
		}
		for _, resource := range c.Absent {
			absent[resource]++
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(absent)), func(resource string) bool { return absent[resource] < looked })
}
