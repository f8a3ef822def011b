package act

import (
	"sync"

	"github.com/fleetsweep/fleetsweep/executor/result"
)

// Journal stores a member's events.
type Journal interface {
	// Commit returns once the event is durable. No write follows an error.
	Commit(result.Event) error
	// Append stores an event that may be lost in a crash.
	Append(result.Event) error
}

// Recorder adds each event to the journal and to the ledger. It is safe for concurrent use.
type Recorder struct {
	member  string
	journal Journal

	mu     sync.Mutex
	ledger *result.Ledger
	// opened says that the journal has the member's ID and steps.
	opened bool
}

// NewRecorder returns a recorder for the member whose record the ledger has.
func NewRecorder(member string, ledger *result.Ledger, journal Journal) *Recorder {
	return &Recorder{member: member, ledger: ledger, journal: journal}
}

// Commit returns once the journal has the event, with the member's ID and steps before it.
func (r *Recorder) Commit(e result.Event) error {
	e.Cluster = r.member
	err := r.open()
	if err == nil {
		err = r.journal.Commit(e)
	}
	if err != nil {
		return result.Stopf(result.Failed, result.CauseJournal, "the journal cannot be written, so nothing more is done (%v); make room, and retry", err)
	}
	r.apply(e)
	return nil
}

// Append records what has happened. If the journal fails, the next Commit says so.
func (r *Recorder) Append(e result.Event) {
	e.Cluster = r.member
	_ = r.journal.Append(e)
	r.apply(e)
}

// Decision returns the version on record of the same decision.
func (r *Recorder) Decision(d result.Decision) (result.Decision, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ledger.Decision(d)
}

func (r *Recorder) apply(e result.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ledger.Apply(e)
}

func (r *Recorder) open() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened {
		return nil
	}
	start := r.ledger.Cluster()
	start.Outcome, start.Reason, start.Message = result.Pending, result.CauseInterrupted, "the run ended before this member was finished; retry to finish it"
	err := r.journal.Append(result.Event{Cluster: r.member, Replace: &start})
	r.opened = err == nil
	return err
}
