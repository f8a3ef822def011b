package fleet

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// slowAnswer is how long a member may take over its first answer before it counts as waiting.
const slowAnswer = time.Second

// connection is how far a member's turn has got with the cluster itself.
type connection struct {
	cluster *kube.Cluster
	// system is the kube-system namespace, or err why it could not be read.
	system *kube.Object
	err    error
	// refusal says that the cluster is not to be touched.
	refusal *result.Stop
	// turn is held once the member is admitted to a run.
	turn *semaphore.Weighted
}

// dial prepares the member's connection, and sends nothing.
func (t *turn) dial() (_ *kube.Cluster, err error) {
	if t.entry.Err != nil {
		return nil, t.entry.Err
	}
	if t.connection.cluster == nil {
		options, name := t.Options.Connection, t.record.Name
		options.Refresh = func(ctx context.Context) (*rest.Config, error) { return t.recheck(ctx, name) }
		t.connection.cluster, err = t.budget.Connect(t.entry.Config, options)
	}
	return t.connection.cluster, err
}

// recheck reads a member's entry again, and returns its credentials if it is still to be swept.
func (s *sweep) recheck(ctx context.Context, name string) (*rest.Config, error) {
	entry, err := s.read(ctx, name)
	if err != nil {
		return nil, err
	}
	if stop := s.passOver(entry.Member); stop != nil && !executor.IsUndoing(ctx) {
		return nil, stop
	}
	return entry.Config, entry.Err
}

func (t *turn) disconnect() {
	if t.connection.cluster != nil {
		t.connection.cluster.Close()
	}
	if t.connection.turn != nil {
		t.connection.turn.Release(1)
	}
}

// readID reads kube-system, unless that is done. A member that is slow to answer gives up its slot meanwhile.
func (t *turn) readID(ctx context.Context) (waited bool, _ error) {
	c := &t.connection
	if c.system != nil || c.err != nil {
		return false, nil
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		c.system, c.err = c.cluster.Reader.Identify(ctx)
	}()
	select {
	case <-answered:
		return false, nil
	case <-time.After(slowAnswer):
		t.progress(result.Progress{Cluster: t.record.Name, State: result.Waiting, WaitingFor: "a first answer"})
		defer t.progress(result.Progress{Cluster: t.record.Name, State: result.Working})
		return true, t.slot.idle(ctx, func() { <-answered })
	}
}

// identify reads the member's ID, and holds it against the one on record.
func (t *turn) identify(ctx context.Context) (waited bool, err error) {
	if waited, err = t.readID(ctx); err != nil {
		return waited, err
	}
	return waited, t.checkID()
}

func (t *turn) checkID() error {
	c := &t.connection
	switch {
	case c.err != nil:
		stop := executor.Explain(c.err)
		if stop.Outcome == result.Failed && stop.Cause != result.CauseInventory {
			return result.Stopf(result.Failed, result.CauseNoClusterID, "its ID, the UID of kube-system, cannot be read: %s", stop.Message)
		}
		return stop
	case t.record.ID != "" && t.record.ID != c.system.UID:
		c.refusal = result.Stopf(result.Blocked, result.CauseWrongCluster,
			"its credentials now lead to the cluster with ID %s, not %s; point them back, or start a new plan or run", c.system.UID, t.record.ID)
		return c.refusal
	default:
		t.record.ID = c.system.UID
		return nil
	}
}

// admit checks that the cluster may be swept, and waits while another member has the same one.
func (t *turn) admit(ctx context.Context) (id types.UID, waited bool, err error) {
	if waited, err = t.identify(ctx); err != nil {
		return t.record.ID, waited, err
	}
	c, id := &t.connection, t.record.ID
	switch {
	case id == t.report.HubID && !t.Options.IncludeHub:
		c.refusal = isHub()
	case step.KeptBy(c.system, nil, now()) != "":
		c.refusal = result.Stopf(result.Skipped, result.CauseProtected, "its kube-system namespace is marked %s; take the mark off to include it", step.KeepKey)
	}
	if c.refusal != nil {
		return id, waited, c.refusal
	}
	if c.turn != nil || t.report.Mode == report.ModePlan {
		return id, waited, nil
	}

	stored, shared := t.turns.LoadOrStore(id, semaphore.NewWeighted(1))
	turn, _ := stored.(*semaphore.Weighted)
	if turn.TryAcquire(1) {
		c.turn = turn
		return id, waited || shared, nil // the other member may have finished after this one's first lists
	}
	t.progress(result.Progress{Cluster: t.record.Name, State: result.Waiting, WaitingFor: "another member with the same ID"})
	err = t.slot.idle(ctx, func() {
		if turn.Acquire(ctx, 1) == nil {
			c.turn = turn
		}
	})
	if err == nil {
		_, err = t.recheck(ctx, t.record.Name)
	}
	if err != nil {
		return id, true, err
	}
	c.system = nil
	_, _, err = t.admit(ctx)
	return id, true, err
}
