package fleet

import (
	"cmp"
	"context"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
)

// fanOut gives each queued member its turn, within the bounds and brakes. It returns what ended it early.
func (s *sweep) fanOut(ctx context.Context) result.Cause {
	ctx, halt := context.WithCancelCause(ctx)
	defer halt(nil)
	for _, i := range s.queue {
		s.progress(result.Progress{Cluster: s.report.Clusters[i].Name, State: result.Queued})
	}

	var (
		// No member returns an error: its failure is a result, and must not stop the others.
		group  errgroup.Group
		slots  = semaphore.NewWeighted(int64(cmp.Or(s.Options.Concurrency, DefaultConcurrency)))
		ended  = make(chan ending, len(s.queue))
		brakes = newBrakes(s.Options, len(s.queue), s.report.Mode == report.ModeRun)
		queue  = s.queue
	)
	for len(queue) > 0 && ctx.Err() == nil && brakes.stop == nil {
		if !brakes.admit() {
			e := <-ended
			brakes.finish(e.member, e.changed)
			continue
		}
		if slots.Acquire(ctx, 1) != nil {
			break
		}
		i, slot := queue[0], &slot{slots: slots, held: true}
		queue = queue[1:]
		group.Go(func() error {
			defer slot.release()
			c := &s.report.Clusters[i]
			record, changed := s.takeTurn(ctx, slot, *c)
			*c = record
			if err := s.journal.Append(result.Event{Cluster: c.Name, Replace: c}); err != nil {
				halt(result.Stopf(result.Pending, result.CauseJournal, "the run stopped, since its journal cannot be written (%v); make room, and retry", err))
			}
			s.announce(ctx, c)
			ended <- ending{member: c, changed: changed}
			return nil
		})
	}
	_ = group.Wait()

	stop := brakes.stop
	if ctx.Err() != nil {
		stop = executor.Interrupted(ctx)
	} else if len(queue) == 0 {
		return ""
	}
	for _, i := range queue {
		c := &s.report.Clusters[i]
		c.Reason, c.Message = stop.Cause, stop.Message
		s.announce(ctx, c)
	}
	return stop.Cause
}

// ending is how a member ended, and whether this run changed it.
type ending struct {
	member  *result.Cluster
	changed bool
}

func (s *sweep) announce(ctx context.Context, c *result.Cluster) {
	zerolog.Ctx(ctx).Debug().Str("member", c.Name).Str("outcome", string(c.Outcome)).Str("reason", string(c.Reason)).Msg("member settled")
	s.progress(result.Progress{Cluster: c.Name, State: result.Settled, Result: c})
}

// slot is one member's share of the concurrency.
type slot struct {
	slots *semaphore.Weighted
	held  bool
}

// idle gives the slot to another member for as long as wait runs.
func (s *slot) idle(ctx context.Context, wait func()) error {
	s.release()
	wait()
	err := s.slots.Acquire(ctx, 1)
	s.held = err == nil
	return err
}

func (s *slot) release() {
	if s.held {
		s.held = false
		s.slots.Release(1)
	}
}
