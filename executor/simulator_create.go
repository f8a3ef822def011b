package executor

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/decide"
	"github.com/fleetsweep/fleetsweep/executor/result"
)

// Create takes the object to succeed. It has no UID yet, so the plan knows it by its place in the step.
func (s *simulator) Create(_ context.Context, action decide.Create) error {
	s.planned, action.Runs = true, false
	decisions := action.Confirmed(types.UID(action.Step.Name))
	s.ledger.Apply(result.Event{Reached: action.Step.Index, Decisions: decisions})
	s.plan.Apply(result.Event{Objects: []result.Object{{Ref: decisions[0].Ref, Step: action.Of.Name, Outcome: result.ObjectPlanned}}})
	return nil
}

func (s *simulator) Record(_ context.Context, action decide.Record) error {
	s.ledger.Apply(action.Event)
	return nil
}
