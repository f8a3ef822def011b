package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// performer carries actions out: act.Actor on the clusters, and simulator on a copy in memory.
type performer interface {
	Now() time.Time
	// Denied is given the writes that the server will refuse, and returns those that stop the member.
	Denied(refused []decide.AccessNeed) []decide.AccessNeed
	// Expect is told what the steps have to delete or change at the first look. Only the first call that names any counts.
	Expect(context.Context, []snapshot.Object)
	Track(context.Context, decide.Track) error
	Delete(context.Context, decide.Delete) ([]decide.Result, error)
	Patch(context.Context, decide.Patch) ([]decide.Result, error)
	Create(context.Context, decide.Create) error
	Record(context.Context, decide.Record) error
	Bypass(context.Context, decide.Bypass) error
	Restore(context.Context, step.Side) error
	Wait(context.Context, decide.Wait) (gone []types.UID, err error)
}

// loop is one member's way from the first read to the last.
type loop struct {
	reader    *reader
	teardown  *decide.Teardown
	state     *decide.State
	performer performer
	notes     []string
}

// ending is how a loop ended: with a last decision, or with an error.
type ending struct {
	decide.Finish
	err error
	// planned says that a plan has found something to do.
	planned bool
	notes   []string
	// teardown and survey are nil if the loop did not get as far as a look at every step.
	teardown *decide.Teardown
	survey   *decide.Survey
}

func newLoop(r *reader, options Options, ledger *result.Ledger, p performer) (*loop, error) {
	teardown, err := decide.Compile(&r.job.Record, options)
	if err = cmp.Or(r.job.check(), err); err != nil {
		return nil, err
	}
	return &loop{reader: r, teardown: teardown, state: decide.NewState(teardown, ledger), performer: p}, nil
}

// run decides and acts until a decision says to finish.
func (l *loop) run(ctx context.Context) (end ending) {
	defer l.describe(ctx, &end)
	defer kube.Recover(ctx, &end.err)
	for {
		decision := decide.Next(ctx, l.reader.loader.Snapshot(), l.teardown, l.state, l.performer.Now())
		l.notes = appendNew(l.notes, decision.Notes...)
		for i, action := range decision.Actions {
			decision.Actions[i] = nil // it may hold whole lists, and the next action may take long
			if finish, ok := action.(decide.Finish); ok {
				return ending{Finish: finish}
			}
			if goOn, err := l.perform(ctx, action); err != nil || ctx.Err() != nil {
				return ending{err: cmp.Or(err, ctx.Err())}
			} else if !goOn {
				break
			}
		}
	}
}

// perform carries one action out, and tells the state. goOn says whether the rest of the decision still holds.
func (l *loop) perform(ctx context.Context, action decide.Action) (goOn bool, err error) {
	switch a := action.(type) {
	case decide.Need:
		if waited, err := l.reader.reserve(ctx, a, l.state.Survey != nil); waited || err != nil {
			return false, err
		}
		l.performer.Expect(ctx, a.Likely)
		err = l.reader.read(ctx, a)
	case decide.Observation:
		surveyed := l.state.Survey != nil
		if a.Apply(l.state, l.performer.Now()); !surveyed && l.state.Survey != nil {
			l.performer.Expect(ctx, l.state.Survey.Targets())
		}
	case decide.CheckAccess:
		return l.checkAccess(ctx, a)
	case decide.Track:
		if err = l.performer.Track(ctx, a); err == nil {
			l.state.Tracked(a, l.performer.Now())
		}
	case decide.Delete:
		results, err := l.performer.Delete(ctx, a)
		if l.state.Deleted(a, results, l.performer.Now()); err != nil {
			return false, err
		}
		return l.perform(ctx, l.state.WaitAfter(a, l.performer.Now()))
	case decide.Patch:
		results, err := l.performer.Patch(ctx, a)
		if l.state.Patched(a, results, l.performer.Now()); err != nil {
			return false, err
		}
		return l.perform(ctx, l.state.PauseAfter(a, l.performer.Now()))
	case decide.Create:
		err = l.performer.Create(ctx, a)
	case decide.Record:
		err = l.performer.Record(ctx, a)
	case decide.Bypass:
		err = l.performer.Bypass(ctx, a)
		l.state.Bypassed(a)
	case decide.Restore:
		err = l.performer.Restore(ctx, a.Side)
		l.state.Restored(a.Side)
	case decide.Wait:
		began := l.performer.Now()
		gone, err := l.performer.Wait(ctx, a)
		l.state.Waited(a, gone, began, l.performer.Now())
		return true, err
	default:
		err = fmt.Errorf("internal error: nothing performs a %T", action)
	}
	return true, err
}

func (l *loop) checkAccess(ctx context.Context, check decide.CheckAccess) (allowed bool, _ error) {
	if err := l.reader.check(ctx, check.Needs); err != nil {
		return false, err
	}
	refused, err := l.reader.refused(ctx, check.Needs)
	if kube.IsConnectionFailure(err) {
		return false, err
	} else if err != nil {
		l.notes = appendNew(l.notes, "permissions could not be checked: "+Explain(err).Message)
	}
	denied := l.performer.Denied(refused)
	l.state.AccessChecked(denied)
	return len(denied) == 0, nil
}

// describe completes an ending. Whatever goes wrong after ctx has ended is put down to that.
func (l *loop) describe(ctx context.Context, end *ending) {
	end.notes, end.teardown, end.survey = l.notes, l.teardown, l.state.Survey
	if end.Stop != nil {
		end.err = end.Stop
	}
	if end.err != nil && ctx.Err() != nil {
		end.err = Interrupted(ctx)
	}
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
