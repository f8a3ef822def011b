package render

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
)

// maxNames is how many members a suggested command may name.
const maxNames = 10

// onlyBlockedBy reports whether every unfinished member is blocked for one of the causes.
func (v *view) onlyBlockedBy(causes ...result.Cause) bool {
	return !slices.ContainsFunc(v.whole.Clusters, func(c result.Cluster) bool {
		return !c.Outcome.Finished() && (c.Outcome != result.Blocked || c.NeedsUndo() || !slices.Contains(causes, c.Reason))
	})
}

// replanCommand plans the same job again. There is none where the report does not know how the policy or the
// members were given.
func (v *view) replanCommand() []suggestion {
	r := v.whole
	in, selection := r.Inventory, r.Selection
	if r.Policy.Origin != "" || in.From == "" || len(selection.Names)+len(selection.Exclude) > maxNames {
		return nil
	}
	words := []string{v.program(), "plan", shellQuote(r.Policy.Name)}
	option := func(flag, value, standard string) {
		if value != "" && value != standard {
			words = append(words, flag, shellQuote(value))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Policy.Parameters)) {
		option("--set", name+"="+r.Policy.Parameters[name], name+"=")
	}
	option("--kubeconfig", in.Kubeconfig, "")
	option("--context", in.Context, "")
	option("--from", in.From, inventory.DefaultFrom)
	option("--secret-selector", in.SecretSelector, inventory.DefaultSecretSelector)
	option("--secret-key", in.SecretKey, inventory.DefaultSecretKey)
	if in.AllNamespaces {
		words = append(words, "-A")
	} else {
		option("-n", in.Namespace, "")
	}
	option("-l", selection.Selector, "")
	for _, name := range selection.Names {
		option("--cluster", name, "")
	}
	for _, name := range selection.Exclude {
		option("--exclude", name, "")
	}
	if selection.OlderThan != nil {
		option("--older-than", selection.OlderThan.String(), "")
	}
	if shard := selection.Shard; shard != nil {
		option("--shard", fmt.Sprintf("%d/%d", shard.Index, shard.Count), "")
	}
	if selection.All {
		words = append(words, "--all")
	}
	option("--pin", string(r.Pin), string(report.PinObjects))
	return []suggestion{{"Next", join(" ", words...)}}
}
