package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// load reads the member's labels and credentials afresh.
func (t *turn) load(ctx context.Context) (err error) {
	t.entry, err = t.readFrom(ctx, cmp.Or(t.ahead, t.Inventory.Source), t.record.Name)
	if t.gone = errors.Is(err, inventory.ErrGone); t.gone {
		t.entry.Name, t.entry.Labels, t.entry.Err = t.record.Name, t.record.Labels, err
		return nil
	}
	if err != nil {
		return err
	}
	if !maps.Equal(t.record.Labels, t.entry.Labels) { // a second copy would stay for every member
		t.record.Labels = t.entry.Labels
	}
	if t.entry.Record == nil {
		return nil
	}
	// What was planned or begun on the hub, for a member that was never contacted, is not meant for its namesake.
	bound := t.record.Approval != nil || slices.ContainsFunc(t.record.Steps, func(s step.Step) bool { return s.Side() == step.Hub })
	if uid := t.entry.Record.UID; bound && t.record.ID == "" && t.record.EntryUID != "" && t.record.EntryUID != uid {
		return result.Stopf(result.Blocked, result.CauseWrongCluster, "its entry in the inventory has been made anew, perhaps for another cluster; start a new plan or run")
	}
	t.record.EntryUID = t.entry.Record.UID
	return nil
}

// readAhead returns a faster source for the start of each turn, or nil. It reads every member's credentials, so it is
// only for a run that takes them all up.
func (s *sweep) readAhead(ctx context.Context) inventory.Source {
	var listed int
	for _, i := range s.queue {
		if _, found := s.find(s.report.Clusters[i].Name); found {
			listed++
		}
	}
	if listed < len(s.listed) {
		return nil
	}
	return s.Inventory.ReadAhead(ctx, s.listed)
}

func (s *sweep) read(ctx context.Context, name string) (inventory.Entry, error) {
	return s.readFrom(ctx, s.Inventory.Source, name)
}

func (s *sweep) readFrom(ctx context.Context, source inventory.Source, name string) (entry inventory.Entry, err error) {
	i, listed := s.find(name)
	if err = inventory.ErrGone; listed {
		entry, err = source.Load(ctx, s.listed[i])
	}
	switch {
	case errors.Is(err, inventory.ErrGone):
		return entry, fmt.Errorf("%w: the member is %w; put its entry back, and retry", kube.ErrNoCredentials, inventory.ErrGone)
	case err != nil:
		// The fault is the hub's, and must not read as the member's.
		return entry, result.Stopf(result.Failed, result.CauseInventory, "its entry in the inventory cannot be read: %s", executor.Explain(err).Message)
	default:
		return entry, nil
	}
}

// find returns the index of a member in the inventory as it was listed.
func (s *sweep) find(name string) (_ int, listed bool) {
	return slices.BinarySearchFunc(s.listed, name, func(m inventory.Member, name string) int { return strings.Compare(m.Name, name) })
}

// passOver says why a member is to be skipped, going by its entry in the inventory, or returns nil.
func (s *sweep) passOver(m inventory.Member) *result.Stop {
	if s.restoring != nil {
		return nil // it removes nothing
	}
	if step.KeptBy(&metav1.ObjectMeta{Labels: m.Labels, Annotations: m.Annotations}, nil, s.hubDate(now())) != "" {
		return result.Stopf(result.Skipped, result.CauseProtected, "its entry in the inventory is marked %s; take the mark off to include it", step.KeepKey)
	}
	if m.Hub && !s.Options.IncludeHub {
		return isHub()
	}
	if stop := s.deselected(func(selection inventory.Selection) error { return selection.Fits(m, s.hubDate(s.now)) }); stop != nil {
		return stop
	}
	return s.ineligible(m, s.hubDate(s.now))
}

// deselected stops a member unless it fits both the report's selection and the latest one.
func (s *sweep) deselected(fits func(inventory.Selection) error) *result.Stop {
	if err := fits(s.report.Selection); err != nil {
		return notSelected(err)
	}
	if s.Options.LatestSelection == nil {
		return nil
	}
	latest := s.Options.LatestSelection()
	if err := fits(latest); err != nil {
		return notSelected(err)
	}
	// A misspelt name would expose the member that was meant.
	for _, name := range latest.Exclude {
		if _, listed := s.find(name); !listed && !slices.Contains(s.report.Selection.Exclude, name) {
			return result.Stopf(result.Blocked, result.CauseNotSelected,
				"%.100q has been excluded, but this run knows no member of that name; correct the name, and retry", name)
		}
	}
	return nil
}

// deselectedGone is deselected for a member whose entry is gone.
func (t *turn) deselectedGone() *result.Stop {
	if t.restoring != nil {
		return nil // it removes nothing
	}
	return t.deselected(func(selection inventory.Selection) error { return selection.FitsGone(t.record.Name, t.record.Labels) })
}

func (s *sweep) ineligible(m inventory.Member, now time.Time) *result.Stop {
	if err := s.Policy.Eligible(s.policyMember(m), now); err != nil {
		return result.Stopf(result.Skipped, result.CauseNotEligible, "%v", err)
	}
	return nil
}

// hubDate returns a time by this machine's clock or by the hub's, whichever is earlier, so that a wrong one makes no member due.
func (s *sweep) hubDate(t time.Time) time.Time {
	if hub := s.Inventory.Hub; hub != nil {
		return hub.Reader.Earliest(t)
	}
	return t
}

func notSelected(why error) *result.Stop {
	return result.Stopf(result.Skipped, result.CauseNotSelected, "it no longer fits the selection: %v", why)
}

func isHub() *result.Stop {
	return result.Stopf(result.Skipped, result.CauseHub, "it is the hub itself; pass --include-hub to sweep it too")
}

func (s *sweep) policyMember(m inventory.Member) policies.Member {
	member := policies.Member{Name: m.Name, Labels: m.Labels, Annotations: m.Annotations, Picked: s.report.Selection.Picks()}
	if r := m.Record; r != nil {
		member.Record = &step.Target{
			Resource: r.Resource.String(), Version: r.Resource.Version, Kind: r.Resource.Kind,
			Objects: []step.ObjectRef{{Namespace: r.Namespace, Name: r.Name, UID: r.UID}},
		}
	}
	return member
}
