package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// errReadAgain ends a pass whose reads are no longer good enough to judge by.
var errReadAgain = errors.New("read again")

// pass is one look at the member, and at most one round of writes.
type pass struct {
	*run
	*view
	// findings describe the objects that are left as they are. Only those of the last pass are reported.
	findings []result.Object
	withheld []result.Decision
	keptAny  bool
	// sawDependentGo says that a dependent was gone when it was looked for, perhaps after other reads had it.
	sawDependentGo bool
	// spared has the targets that are kept or that a guard holds, which no cascade may take either.
	spared map[types.UID]finding
	// obstacles has what each target's cascade check found in the way of deleting or freeing it.
	obstacles  map[types.UID]finding
	claimUsers map[*kube.List]map[string][]*item
	// doomed has what a plan has removed so far, in thought.
	doomed        map[types.UID]bool
	planned       bool
	leftovers     []step.Leftover
	knownWebhooks map[*kube.Cluster][]*webhook
}

func (r *run) newPass(ctx context.Context) *pass {
	return &pass{
		run: r, view: newView(ctx, &r.background),
		spared: map[types.UID]finding{}, obstacles: map[types.UID]finding{}, claimUsers: map[*kube.List]map[string][]*item{},
		doomed: map[types.UID]bool{}, knownWebhooks: map[*kube.Cluster][]*webhook{},
	}
}

// walk goes through the tasks in order. It returns nil if none has anything left to do.
func (p *pass) walk(ctx context.Context) error {
	if p.surveyed {
		if _, err := p.reserve(ctx); err != nil {
			return err
		}
	}
	p.prefetch(p.tasks[:p.readAhead])
	if p.surveyed {
		p.prefetchCensus()
	} else if err := p.survey(ctx); err != nil {
		return p.listRest(ctx, p.tasks, err)
	}
	for i, t := range p.tasks {
		if i == p.readAhead {
			p.prefetch(p.tasks[i:])
		}
		err := p.advance(ctx, t)
		if err == nil {
			err = p.finishFirst(ctx, t)
		}
		if err != nil {
			p.readAhead = min(i+2, len(p.tasks))
			return p.listRest(ctx, p.tasks[i+1:], err)
		}
	}
	if err := p.awaitDependents(ctx); err != nil {
		return err
	}
	if p.quietUntil.After(p.started) {
		p.readAhead = len(p.tasks)
		return p.pause(ctx, p.quietUntil)
	}
	return nil
}

// advance does the next thing that a task needs. It returns nil if the task is done, errReadAgain after a
// write or a wait, and otherwise what stops the member.
func (p *pass) advance(ctx context.Context, t *task) error {
	t.scan = scope{}
	targets, err := p.selectTargets(t)
	if err != nil || len(targets) == 0 {
		return err
	}
	if t.IfNothingKept && p.keptAny {
		p.note("step " + t.Name + " was left out, because something is kept")
		return nil
	}
	earlier := len(p.findings)
	open, judge, err := p.judge(ctx, t, targets)
	if len(open) > 0 && needsMember(t) {
		p.farewell = nil
	}
	if err == nil && len(open) > 0 && t.Side() == step.Hub {
		err = p.finishWithMember(ctx, t)
	}
	if err == nil && len(open) > 0 {
		switch {
		case p.DryRun:
			err = p.plan(ctx, t, open)
		case t.verb == step.Delete:
			err = p.delete(ctx, t, judge, open)
		default:
			err = p.edit(ctx, t, judge, open)
		}
	}
	if err != nil {
		return err
	}
	stop := stopFor(p.findings[earlier:])
	if stop == nil {
		return nil
	}
	// What blocks a step may be on its way out, as the dependent of an earlier one.
	if stop.Outcome == result.Blocked {
		if err := p.awaitDependents(ctx); errors.Is(err, errReadAgain) || p.sawDependentGo {
			return errReadAgain
		}
	}
	return stop
}

// finishWithMember comes before a write to the hub, which may take the member's credentials away.
func (p *pass) finishWithMember(ctx context.Context, t *task) error {
	if len(t.attempts) == 0 {
		if err := p.awaitDependents(ctx); err != nil {
			return err
		}
	}
	err := p.undo(ctx, step.Member)
	if err == nil && t.verb == step.Delete && !p.keptAny && !p.quietUntil.After(p.started) &&
		!slices.ContainsFunc(p.tasks, func(later *task) bool { return later.index >= t.index && needsMember(later) }) {
		p.farewell = t
	}
	return err
}

func needsMember(t *task) bool { return t.Needs(step.Member) }

// letMemberGo reports whether an error is only that of a member which has gone with its record, and if so
// stops looking at it. Its steps were last checked just before that record was deleted.
func (r *run) letMemberGo(err error) bool {
	if err == nil || r.farewell == nil || r.farewell.lastWrite.IsZero() || !slices.ContainsFunc(r.tasks, needsMember) ||
		Explain(err).Outcome != result.Unreachable {
		return false
	}
	r.tasks = slices.DeleteFunc(r.tasks, needsMember)
	r.readAhead = len(r.tasks)
	return true
}

// find notes an object that is left as it is.
func (p *pass) find(t *task, it *item, f finding) {
	t.delayed[it.UID] = true
	if f.outcome == skipped {
		return
	}
	if f.outcome == result.ObjectKept {
		p.keptAny = true
	}
	if f.outcome == result.ObjectKept || f.cause == result.CauseGuard || f.cause == result.CauseGuardError {
		p.spared[it.UID] = f
	}
	record := it.record(t, f.outcome)
	record.Cause, record.Message = f.cause, f.message
	p.findings = append(p.findings, record)
}

// listRest adds the targets of the steps that a stop keeps from their turn, so that the report shows all
// that is left. It returns the stop.
func (p *pass) listRest(ctx context.Context, rest []*task, stop error) error {
	known, ok := errors.AsType[*result.Stop](stop)
	if !ok || !p.surveyed || known.Outcome != result.Blocked && known.Outcome != result.Stuck {
		return stop
	}
	listed := map[types.UID]bool{}
	for _, o := range p.findings {
		listed[o.UID] = true
	}
	p.prefetch(rest)
	for _, t := range rest {
		targets, _ := p.selectTargets(t) // the stop is the news, not an error here
		for _, it := range targets {
			if listed[it.UID] {
				continue
			}
			f, held, _ := p.protection(ctx, t, it)
			if !held {
				f = finding{outcome: result.ObjectPending}
			}
			p.find(t, it, f)
		}
	}
	return stop
}

// pause waits until the given time.
func (p *pass) pause(ctx context.Context, until time.Time) error {
	return p.idle(ctx, func() {
		select {
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
		}
	})
}

// idle runs a wait, after which everything must be read again.
func (p *pass) idle(ctx context.Context, wait func()) error {
	p.drop()
	if p.Idle == nil {
		wait()
	} else if err := p.Idle(ctx, wait); err != nil {
		return err
	}
	return errReadAgain
}
