package fleet

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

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
		options := t.Options.Connection
		options.Refresh = t.refresh
		t.connection.cluster, err = t.memory.Connect(t.entry.Config, options)
	}
	return t.connection.cluster, err
}

// refresh reads the member's credentials again. If it is no longer to be swept, that stops its turn, and the credentials
// serve only to put a bypassed webhook back.
func (t *turn) refresh(ctx context.Context) (*rest.Config, error) {
	entry, err := t.read(ctx, t.entry.Name)
	if err != nil {
		return nil, err
	}
	if stop := t.passOver(entry.Member); stop != nil {
		t.stop(stop)
	}
	return entry.Config, entry.Err
}

// recheck judges the member again before a write: by its entry in the inventory and, if member is set, by its own mark.
// What was begun is finished without an entry, since a step may have deleted that.
func (t *turn) recheck(ctx context.Context, member bool) error {
	var mark errgroup.Group
	if c := &t.connection; member && c.turn != nil {
		mark.Go(func() error {
			system, err := c.cluster.Reader.Identify(ctx)
			if err != nil {
				return err
			}
			if stop := protectedMember(c.cluster.Reader, system); stop != nil {
				return stop
			}
			return nil
		})
	}
	entry, err := t.read(ctx, t.entry.Name)
	if errors.Is(err, inventory.ErrGone) {
		err = nil
		if stop := t.deselectedGone(); stop != nil {
			err = stop
		}
	} else if stop := t.passOver(entry.Member); err == nil && stop != nil {
		err = stop
	}
	return cmp.Or(err, mark.Wait())
}

func protectedMember(member *kube.Reader, system *kube.Object) *result.Stop {
	if step.KeptBy(system, nil, member.Earliest(now())) == "" {
		return nil
	}
	return result.Stopf(result.Skipped, result.CauseProtected, "its kube-system namespace is marked %s; take the mark off to include it", step.KeepKey)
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
func (t *turn) readID(ctx context.Context) (waited bool, err error) {
	c := &t.connection
	if c.system != nil || c.err != nil {
		return false, nil
	}
	waited, err = t.slot.awaitAnswer(ctx, func() { c.system, c.err = c.cluster.Reader.Identify(ctx) }, func() {
		t.progress(result.Progress{Cluster: t.record.Name, State: result.Waiting, WaitingFor: "a first answer"})
	})
	if waited {
		t.progress(result.Progress{Cluster: t.record.Name, State: result.Working})
	}
	return waited, err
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

// admitAlone admits the only member of a run. Its time is all round trips, so it prepares for work that it may not have.
// In a fleet, those requests would be a cost for every clean member.
func (t *turn) admitAlone(ctx context.Context) (id types.UID, waited bool, err error) {
	early, cancel := context.WithTimeout(ctx, slowAnswer)
	defer cancel()
	var prepared sync.WaitGroup
	defer prepared.Wait()
	prepared.Go(func() { t.connection.cluster.Reader.PrepareScan(early) })
	return t.admit(ctx)
}

// admit checks that the cluster may be swept, and waits while another member has the same one.
func (t *turn) admit(ctx context.Context) (id types.UID, waited bool, err error) {
	if waited, err = t.identify(ctx); err != nil {
		return t.record.ID, waited, err
	}
	c, id := &t.connection, t.record.ID
	if c.refusal = protectedMember(c.cluster.Reader, c.system); id == t.report.HubID && !t.Options.IncludeHub {
		c.refusal = isHub()
	} else if c.refusal == nil && !t.gone {
		// The member's own clock may be the earliest.
		c.refusal = t.ineligible(t.entry.Member, c.cluster.Reader.Earliest(t.now))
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
		err = t.recheck(ctx, false)
	}
	if err != nil {
		return id, true, err
	}
	c.system = nil
	_, _, err = t.admit(ctx)
	return id, true, err
}
