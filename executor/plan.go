package executor

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Plan returns the record of what Run would do, and writes nothing. It needs only read access.
//
// It makes the run's own decisions against a copy in memory. Without force, it assumes that every operator does its job.
// With force, it assumes that none of those does whose finalizers may be forced. A plan without force shows both: the
// first as its actions, and what the second adds as force that is withheld.
func Plan(ctx context.Context, job Job) result.Cluster {
	ledger := result.NewLedger(job.Record)
	job.Recheck = nil
	r := newReader(ctx, &job, ledger)
	defer r.close()

	sim, end := simulate(ctx, r, job.Force)
	if end.survey == nil {
		return conclude(&job, ledger, end)
	}
	sim.keepObserved(ledger)
	if !job.Force && end.planned && slices.ContainsFunc(job.Record.Steps, canForce) {
		forced, forcedEnd := simulate(ctx, r, true)
		if ctx.Err() != nil {
			end.err = forcedEnd.err
		}
		sim.addWithheld(forced)
	}

	// An object that one step would change and another keeps is, above all, part of the plan.
	left := slices.DeleteFunc(end.Objects, func(o result.Object) bool {
		planned, _ := sim.plan.Object(o.UID)
		return planned.Outcome == result.ObjectPlanned && (o.Outcome == result.ObjectKept || o.Outcome == result.ObjectPending)
	})
	plan := sim.plan.Cluster()
	end.Objects, end.Withheld = slices.Concat(plan.Objects, left), slices.Concat(plan.Decisions, end.Withheld)
	end.planned = end.planned || job.Record.NeedsUndo()
	ledger.Apply(result.Event{Leftovers: plan.Leftovers, Irreversible: plan.Irreversible})
	return conclude(&job, ledger, end)
}

func canForce(s step.Step) bool { return s.Force != nil || len(s.Release) > 0 }

// simulate runs the loop in memory. Where it ends on objects that are stuck, their operators are taken to finish after all.
func simulate(ctx context.Context, r *reader, force bool) (*simulator, ending) {
	options := r.job.Options
	options.Force, options.Wait = force, step.NewDuration(0)
	sim := newSimulator(r, force)
	l, err := newLoop(r, options, sim.ledger, sim)
	if err != nil {
		return sim, ending{err: err}
	}
	sim.state = l.state
	for {
		end := l.run(ctx)
		if end.Stop == nil || end.Stop.Outcome != result.Stuck || ctx.Err() != nil || !sim.finishStuck(end.Objects) {
			end.planned, end.notes = sim.planned, append(end.notes, sim.notes...)
			return sim, end
		}
	}
}

// keepObserved copies to the member's record what became of an earlier run's objects in fact, and not in thought.
func (s *simulator) keepObserved(ledger *result.Ledger) {
	imagined := func(uids ...types.UID) bool { return slices.ContainsFunc(uids, s.snapshot().Changed) }
	for _, earlier := range s.reader.job.Record.Objects {
		if now, known := s.ledger.Object(earlier.UID); imagined(earlier.UID, earlier.With) {
			continue
		} else if known {
			ledger.Apply(result.Event{Objects: []result.Object{now}})
		} else {
			ledger.Forget(earlier.UID)
		}
	}
	for _, d := range s.ledger.Decisions() {
		if d.Action == result.ActionUnseen && !imagined(d.UID) {
			ledger.Apply(result.Event{Decisions: []result.Decision{d}})
		}
	}
}

// addWithheld adds what a plan with force has beyond this one. The objects that only force takes are listed as going along,
// or pinning would rule them out.
func (s *simulator) addWithheld(forced *simulator) {
	mine, theirs := s.plan.Cluster(), forced.plan.Cluster()
	first := slices.IndexFunc(mine.Objects, func(o result.Object) bool { return o.Outcome == result.ObjectPlanned })
	var event result.Event
	for _, o := range theirs.Objects {
		if _, known := s.plan.Object(o.UID); known || first < 0 {
			continue
		}
		with := cmp.Or(forced.forcedFor[cmp.Or(o.With, o.UID)], o.With)
		if _, known := s.plan.Object(with); !known {
			with = mine.Objects[first].UID
		}
		o.Outcome, o.With, o.Cause, o.Message = result.ObjectCascade, with, "", ""
		event.Objects = append(event.Objects, o)
	}
	for _, d := range theirs.Decisions {
		if d.Action == result.ActionForced || d.Action == result.ActionBypassed {
			d.Action, d.Forceable, d.Reason = result.ActionWithheld, true, "with --force, "+d.Reason
			event.Decisions = append(event.Decisions, d)
		}
	}
	s.plan.Apply(event)
}
