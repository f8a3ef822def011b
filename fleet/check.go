package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// StatusOK is the status of a member that answers, and whose ID can be read.
const StatusOK = "ok"

// maxDuplicates keeps a fleet whose entries all lead to one cluster from costing its size squared.
const maxDuplicates = 10

// minClockSkew is well above the error of the measurement: a Date header has whole seconds, and takes time to arrive.
const minClockSkew = 10 * time.Second

// Health is what a probe finds out about a member.
type Health struct {
	// Status is StatusOK, or the outcome that a sweep would end with: unreachable or failed.
	Status  string       `json:"status"`
	Reason  result.Cause `json:"reason,omitempty"`
	Message string       `json:"message,omitempty"`

	Server  string    `json:"server,omitempty"`
	Version string    `json:"version,omitempty"`
	ID      types.UID `json:"id,omitempty"`
	// Expires is zero where the credentials do not say.
	Expires time.Time `json:"expires,omitzero"`
	// ClockSkewSeconds is how far the server's clock is ahead of this machine's, or behind if it is negative.
	// It is zero where they differ by less than ten seconds.
	ClockSkewSeconds int64 `json:"clockSkewSeconds,omitempty"`

	// Hub says that the member has the hub's ID, and Protected that its kube-system is marked to keep.
	Hub       bool `json:"hub,omitempty"`
	Protected bool `json:"protected,omitempty"`
	// SameAs names up to ten other members that have this ID.
	SameAs []string `json:"sameAs,omitempty"`
}

// CheckOptions set the pace of Check. The zero value has the defaults.
type CheckOptions struct {
	Concurrency int
	Connection  kube.Options
}

// Check probes members, and returns their health in the same order. It writes to no cluster.
func Check(ctx context.Context, inv *inventory.Inventory, members []inventory.Member, options CheckOptions) ([]Health, error) {
	var hubID types.UID
	if inv.Hub != nil {
		system, err := inv.Hub.Reader.Identify(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot read the hub's ID: %w", err)
		}
		hubID = system.UID
	}

	health := make([]Health, len(members))
	err := forEach(ctx, len(members), options.Concurrency, func(i int, _ *slot) {
		h := &health[i]
		h.Status = StatusOK
		if stop := h.probe(ctx, inv, members[i], options.Connection); stop != nil {
			h.Status, h.Reason, h.Message = string(stop.Outcome), stop.Cause, stop.Message
		}
	})
	if err != nil {
		return nil, err
	}
	compareIDs(health, members, hubID)
	return health, nil
}

// loadConfig reads a member's credentials, for a command that only reads.
func loadConfig(ctx context.Context, source inventory.Source, m inventory.Member) (*rest.Config, *result.Stop) {
	entry, err := source.Load(ctx, m)
	if err != nil {
		return nil, result.Stopf(result.Failed, result.CauseInventory, "its entry in the inventory cannot be read: %v", executor.Explain(err))
	}
	if entry.Err != nil {
		return nil, executor.Explain(entry.Err)
	}
	return entry.Config, nil
}

func (h *Health) probe(ctx context.Context, source inventory.Source, m inventory.Member, options kube.Options) *result.Stop {
	config, stop := loadConfig(ctx, source, m)
	if stop != nil {
		return stop
	}
	h.Server, h.Expires = inventory.Address(config), kube.Expiry(config)
	cluster, err := kube.Connect(config, options)
	if err != nil {
		return executor.Explain(err)
	}
	defer cluster.Close()

	var version errgroup.Group
	version.Go(func() (err error) {
		h.Version, err = cluster.Reader.ServerVersion(ctx)
		return err
	})
	system, err := cluster.Reader.Identify(ctx)
	_ = version.Wait() // a sweep does not need the version, so a member that hides it is still fine
	if skew := cluster.ClockOffset(); skew.Abs() >= minClockSkew {
		h.ClockSkewSeconds = int64(skew / time.Second)
	}
	if err != nil {
		stop := executor.Explain(err)
		if stop.Outcome == result.Failed {
			stop.Cause = result.CauseNoClusterID
		}
		return stop
	}
	h.ID, h.Protected = system.UID, step.KeptBy(system, nil, time.Now()) != ""
	return nil
}

func compareIDs(health []Health, members []inventory.Member, hubID types.UID) {
	names := map[types.UID][]string{}
	for i, h := range health {
		if h.ID != "" && len(names[h.ID]) <= maxDuplicates {
			names[h.ID] = append(names[h.ID], members[i].Name)
		}
	}
	for i := range health {
		h := &health[i]
		others := slices.DeleteFunc(slices.Clone(names[h.ID]), func(name string) bool { return name == members[i].Name })
		h.Hub, h.SameAs = h.ID != "" && h.ID == hubID, others[:min(len(others), maxDuplicates)]
	}
}
