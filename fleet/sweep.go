package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/backup"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/inventory"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// sweep is one invocation of the engine.
type sweep struct {
	*Engine
	id     string
	now    time.Time
	report *report.Report
	// listed is the inventory as it was at the start, sorted by name.
	listed []inventory.Member
	// ahead, if set, loads a member at the start of its turn.
	ahead inventory.Source
	// queue has the indexes, in the report, of the members that this invocation works on.
	queue []int
	// pinned says that an approved plan bounds what may be touched.
	pinned  bool
	journal *report.Journal
	memory  *kube.MemoryLimiter
	// archive is set in a run that saves, and restoring in a restore.
	archive   *backup.Writer
	restoring *restoring
	// turns has a semaphore for each cluster ID, since members that share one take turns.
	turns sync.Map
}

// newSweep reads the hub, and starts a report from an earlier or an empty one.
func (e *Engine) newSweep(ctx context.Context, command string, from report.Report) (*sweep, error) {
	if err := e.Options.validate(); err != nil {
		return nil, err
	}
	s := &sweep{Engine: e, now: now(), report: &from, memory: cmp.Or(e.Options.MemoryLimiter, DefaultMemoryLimiter(e.Options.Concurrency))}
	s.id = s.now.Format("20060102-150405-") + strings.ToLower(rand.Text()[:6])
	run := report.Run{
		ID: s.id, Command: command, Reason: e.Options.Reason, Started: s.now,
		Force: e.Options.Force, Wait: e.Options.Wait, Brakes: e.Options.brakes(),
	}

	var (
		hubID types.UID
		group errgroup.Group
	)
	group.Go(func() (err error) {
		hubID, err = e.hubID(ctx)
		return err
	})
	group.Go(func() error {
		run.Caller = e.caller(ctx)
		return nil
	})
	listed, err := e.Inventory.List(ctx)
	if idErr := group.Wait(); err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", e.Inventory.Where(), executor.Explain(err))
	} else if idErr != nil {
		return nil, fmt.Errorf("cannot read the hub's ID, the UID of its kube-system namespace: %w", executor.Explain(idErr))
	}
	if len(from.Runs) > 0 {
		if err := cmp.Or(from.RefuseRestore(), checkHub(&from, hubID)); err != nil {
			return nil, err
		}
	}
	s.listed = listed
	from.HubID, from.Inventory = hubID, e.Inventory.Settings
	from.Runs, from.Clusters = append(slices.Clone(from.Runs), run), slices.Clone(from.Clusters)
	return s, s.addExclusions()
}

func checkHub(r *report.Report, hubID types.UID) error {
	if r.HubID != hubID {
		return fmt.Errorf("the report is of the hub with ID %q, but this one has %q: choose the right one with --kubeconfig or --context", r.HubID, hubID)
	}
	return nil
}

func (e *Engine) hubID(ctx context.Context) (types.UID, error) {
	if e.Inventory.Hub == nil {
		return "", nil
	}
	system, err := e.Inventory.Hub.Reader.Identify(ctx)
	if err != nil {
		return "", err
	}
	return system.UID, nil
}

// caller names whoever runs this: as the hub knows them or, failing that, as this machine does.
func (e *Engine) caller(ctx context.Context) string {
	if hub := e.Inventory.Hub; hub != nil {
		if known, err := hub.Reader.User(ctx); err == nil {
			return known.Username
		}
	}
	if local, err := user.Current(); err == nil {
		return local.Username
	}
	return ""
}

// execute works through the queue, and stores the report.
func (s *sweep) execute(ctx context.Context) (_ *report.Report, err error) {
	if limit := s.Options.MaxClusters; limit > 0 && len(s.queue) > limit {
		return nil, fmt.Errorf("%d members would be taken up, and --max-clusters is %d: narrow the selection, or raise the limit", len(s.queue), limit)
	}
	for _, i := range s.queue {
		c := &s.report.Clusters[i]
		c.Run, c.Outcome, c.Reason, c.Message = s.id, result.Pending, result.CauseInterrupted, "the run did not reach it; retry to take it up"
	}
	s.report.Summarize()
	if err := s.openBackup(); err != nil {
		return nil, err
	}
	if s.journal, err = report.Begin(s.Options.ReportPath, s.report); err != nil {
		return nil, err
	}
	zerolog.Ctx(ctx).Debug().Str("run", s.id).Int("members", len(s.queue)).Str("report", s.Options.ReportPath).Msg("starting")

	if timeout := s.Options.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout,
			result.Stopf(result.Pending, result.CauseTimeout, "the run's timeout of %s passed; retry to finish it", timeout))
		defer cancel()
	}
	stopped := s.runQueue(ctx)
	s.closeBackup(ctx)

	run := s.report.LastRun()
	run.Finished, run.Stopped = now(), stopped
	s.report.Summarize()
	s.report.Warnings = append(s.report.Unserved(), s.restoring.warnings(s.report)...)
	return s.report, s.journal.Finish(s.Options.Details.Of(s.report))
}

// runQueue gives each queued member its turn. It returns what ended the run early, if anything did.
func (s *sweep) runQueue(ctx context.Context) result.Cause {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	for _, i := range s.queue {
		s.progress(result.Progress{Cluster: s.report.Clusters[i].Name, State: result.Queued})
	}

	s.ahead = s.readAhead(ctx)
	brakes := newBrakes(s.Options, len(s.queue), s.report.Mode == report.ModeRun)
	started := fanOut(ctx, len(s.queue), s.Options.Concurrency, brakes, func(i int, slot *slot) ending {
		c := &s.report.Clusters[s.queue[i]]
		record, changed := s.takeTurn(ctx, slot, *c)
		*c = record
		if err := s.journal.Append(result.Event{Cluster: c.Name, Replace: c}); err != nil {
			halt(result.Stopf(result.Pending, result.CauseJournal, "the run stopped, since its journal cannot be written (%v); make room, and retry", err))
		}
		s.announce(ctx, c)
		s.pack(c)
		return ending{member: c, changed: changed}
	})

	stop := brakes.stop
	if ctx.Err() != nil {
		stop = executor.Interrupted(ctx)
	} else if started == len(s.queue) {
		return ""
	}
	for _, i := range s.queue[started:] {
		c := &s.report.Clusters[i]
		c.Reason, c.Message = stop.Cause, stop.Message
		s.announce(ctx, c)
	}
	return stop.Cause
}

// pack leaves whole the members that the report's warnings are made from.
func (s *sweep) pack(c *result.Cluster) {
	const worthPacking = 20
	if s.Options.Details != nil && s.restoring == nil && c.Outcome.Finished() && c.Outcome != result.Skipped && len(c.Objects) >= worthPacking {
		_ = s.Options.Details.Pack(c) // it then stays in memory
	}
}

func (s *sweep) announce(ctx context.Context, c *result.Cluster) {
	zerolog.Ctx(ctx).Debug().Str("member", c.Name).Str("outcome", string(c.Outcome)).Str("reason", string(c.Reason)).Msg("member ended")
	s.progress(result.Progress{Cluster: c.Name, State: result.Settled, Result: c})
}

func (s *sweep) progress(p result.Progress) {
	if s.Options.Progress != nil {
		s.Options.Progress(p)
	}
}
