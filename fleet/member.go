package fleet

import (
	"context"
	"errors"
	"fmt"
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
	t.entry, err = t.read(ctx, t.record.Name)
	if t.gone = errors.Is(err, inventory.ErrGone); t.gone {
		t.entry.Name, t.entry.Labels, t.entry.Err = t.record.Name, t.record.Labels, err
		return nil
	}
	if err != nil {
		return err
	}
	t.record.Labels = t.entry.Labels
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

func (s *sweep) read(ctx context.Context, name string) (entry inventory.Entry, err error) {
	i, listed := slices.BinarySearchFunc(s.listed, name, func(m inventory.Member, name string) int { return strings.Compare(m.Name, name) })
	if err = inventory.ErrGone; listed {
		entry, err = s.Inventory.Load(ctx, s.listed[i])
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
	if err := s.report.Selection.Fits(m, s.hubDate(s.now)); err != nil {
		return notSelected(err)
	}
	return s.ineligible(m, s.hubDate(s.now))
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
