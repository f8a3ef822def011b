package render

import (
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/policies"
)

const digestLabel = "Digest"

// request returns what was asked for, and by whom. It is what a person reads first, before approving a plan.
func (v *view) request() section {
	r, run := v.whole, v.whole.LastRun()
	var s section
	s.addFact("Policy", r.Policy.Name+describeOrigin(r.Policy.Origin))
	s.addFact("Parameters", pairs(r.Policy.Parameters))
	s.addFact("Selection", join(", from ", selectionFlags(r.Selection), describeInventory(r.Inventory)))
	s.addFact("Asked by", join(", ", run.Caller, commandOf(run)+" at "+timestamp(run.Started), between("reason: ", run.Reason, "")))
	if r.Pin == report.PinClusters && !r.IsRestore() {
		s.addFact("Pinned", "only the members: apply looks for the objects again, and may find others")
	}
	if v.isPlan() && !run.Finished.IsZero() && !r.IsRestore() {
		s.addFact(digestLabel, v.digest())
	}
	if applied := lastApply(r); applied != nil {
		s.addFact("Applied plan", applied.Digest+between(", narrowed with ", namesFlag("--cluster", applied.Clusters), ""))
	}
	return s
}

func describeOrigin(origin policies.Origin) string {
	if origin == policies.OriginFile {
		return " (from a file)"
	}
	return ""
}

// selectionFlags spells a selection as the flags that make it.
func selectionFlags(s inventory.Selection) string {
	var all, olderThan, shard string
	if s.All {
		all = "--all"
	}
	if s.OlderThan != nil {
		olderThan = "--older-than " + s.OlderThan.String()
	}
	if s.Shard != nil {
		shard = "--shard " + s.Shard.String()
	}
	return join(" ", all, between("-l ", s.Selector, ""), olderThan, shard, namesFlag("--cluster", s.Names), namesFlag("--exclude", s.Exclude))
}

// namesFlag shortens a long list, which the table of members has in full.
func namesFlag(flag string, names []string) string {
	const most = 10
	if len(names) > most {
		return flag + " " + strings.Join(names[:most], ",") + " and " + number(len(names)-most) + " more"
	}
	return between(flag+" ", strings.Join(names, ","), "")
}

func describeInventory(s inventory.Settings) string {
	where := between(" in ", s.Namespace, "")
	if s.AllNamespaces {
		where = " in all namespaces"
	}
	return s.From + where + between(" of context ", s.Context, "")
}

// commandOf reads like "retry --dry-run --force".
func commandOf(run *report.Run) string {
	command := run.Command
	if run.DryRun {
		command += " --dry-run"
	}
	if run.Force {
		command += " --force"
	}
	if run.Wait != nil {
		command += " --wait " + run.Wait.String()
	}
	return join(" ", command, strings.Join(brakeFlags(run.Brakes), " "))
}

// lastApply returns the last run that applied a plan, or nil if the report is not the result of one.
func lastApply(r *report.Report) *report.Run {
	for i := range slices.Backward(r.Runs) {
		if r.Mode == report.ModeRun && r.Runs[i].Digest != "" {
			return &r.Runs[i]
		}
	}
	return nil
}

// fieldName turns a label such as "Asked by" into "askedBy".
func fieldName(label string) string {
	first, second, _ := strings.Cut(strings.ToLower(label), " ")
	if second == "" {
		return first
	}
	return first + strings.ToUpper(second[:1]) + second[1:]
}
