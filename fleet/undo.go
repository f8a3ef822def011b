package fleet

import (
	"context"
	"os"
	"slices"

	"github.com/fleetsweep/fleetsweep/executor"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/fleet/report"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Undo puts back the webhooks that a report's runs left bypassed on the named members, and changes nothing else.
// It does so whether or not a member is still selected. It writes no report, and may be repeated.
//
// It returns why it failed for each member on which a bypass may still be in place. That error wraps
// inventory.ErrGone if the member has left the inventory.
func (e *Engine) Undo(ctx context.Context, previous *report.Report, names []string) (failed map[string]error, _ error) {
	undoer := *e
	undoer.Options = Options{ReportPath: os.DevNull, Connection: e.Options.Connection, MemoryLimiter: e.Options.MemoryLimiter}
	s, err := undoer.newSweep(ctx, "undo", *previous)
	if err != nil {
		return nil, err
	}
	bypassed := slices.DeleteFunc(s.report.Clusters, func(c result.Cluster) bool { return !c.NeedsUndo() || !slices.Contains(names, c.Name) })
	errs := make([]error, len(bypassed))
	err = forEach(ctx, len(bypassed), e.Options.Concurrency, func(i int, slot *slot) { errs[i] = s.undoMember(ctx, slot, bypassed[i]) })
	if err != nil {
		return nil, err
	}
	failed = map[string]error{}
	for i, err := range errs {
		if err != nil {
			failed[bypassed[i].Name] = err
		}
	}
	return failed, nil
}

func (s *sweep) undoMember(ctx context.Context, slot *slot, record result.Cluster) (err error) {
	t := &turn{sweep: s, slot: slot, record: record}
	defer t.disconnect()
	if err = t.load(ctx); err != nil {
		return err
	}
	job := executor.Job{Record: record, Hub: s.Inventory.Hub, Journal: noJournal{}}
	if slices.ContainsFunc(record.Decisions, func(d result.Decision) bool { return d.NeedsUndo() && d.On != step.Hub }) {
		if job.Member, err = t.dial(); err != nil {
			return err
		}
		if _, err = t.identify(ctx); err != nil {
			return err
		}
	}
	_, err = executor.Undo(ctx, job)
	return err
}

// noJournal drops events, for work that is safe to repeat.
type noJournal struct{}

func (noJournal) Commit(result.Event) error { return nil }
func (noJournal) Append(result.Event) error { return nil }
