package decide

import (
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Action is one of the types in this file, or an Observation.
type Action interface{ action() }

// Need asks for reads.
type Need struct {
	// Prefetch are the reads that the next decision is likely to need.
	Reads, Prefetch []snapshot.Read
	// Likely are the objects that the steps are likely to write to, if this is the first that is known of them.
	Likely []snapshot.Object
}

// CheckAccess asks whether every step's writes are allowed. It comes once, before the first of them.
type CheckAccess struct{ Needs []AccessNeed }

// AccessNeed is a verb that a step will use on some objects of one resource.
type AccessNeed struct {
	Step    *Step
	Verb    string
	Objects []snapshot.Object
}

// Track records the targets that a step takes up, and what goes with them. It comes before any write to them.
type Track struct {
	Step    *Step
	Targets []snapshot.Object
	// Along has what goes with each target.
	Along map[types.UID][]snapshot.Object
	// Detached has the dependents that stay, and lose an owner.
	Detached []snapshot.Object
	// Event is for the journal.
	Event result.Event

	// dependents are those of Along that have to be seen to go.
	dependents []dependent
	// newRound says that the step takes up objects which have appeared, or come back, since its last write.
	newRound bool
}

// Write is one conditional write.
type Write struct {
	snapshot.Object
	// AnyVersion makes the UID the only condition. It is set for an object that keeps changing in ways that are not judged.
	AnyVersion bool
	// judged sums up what was judged of an object that has had a conflict.
	judged string
}

// Delete deletes objects. A Wait, which State.WaitAfter returns, follows it.
type Delete struct {
	Step   *Step
	Writes []Write
	// Watch has the objects that will take a while to go. Their watch can start with the writes.
	Watch []snapshot.Object
	// KeepSearch says that a later step may use this one's search.
	KeepSearch bool

	// terminatingUntil is when the wait is over for the targets that were terminating already.
	terminatingUntil time.Time
	// memberChecked says that this deletes on the hub, and that the member was last seen done with and nothing kept.
	memberChecked bool
}

// Patch changes the metadata of objects.
type Patch struct {
	Step  *Step
	Edits []Edit
	// Wake says that the edits only make a controller try again. They do not count as a change to the member.
	Wake bool
}

// Edit takes the finalizers of its decision off an object or, if that has none, sets labels, annotations and fields.
// The decision must be on disk first.
type Edit struct {
	Write
	Labels, Annotations map[string]string
	Enable              []string
	Decision            result.Decision
	// Record is the object's record once the edit may have happened, if that changes it.
	Record *result.Object
}

// Bypass adds a condition to a dead webhook that lets this identity through. The decision must be on disk first.
type Bypass struct {
	Step      *Step
	Decision  result.Decision
	Condition admissionv1.MatchCondition
}

// Restore takes out the bypasses on one cluster.
type Restore struct{ Side step.Side }

// Wait waits until every object has gone or has changed as hoped, or until a time. Without objects it is a pause.
type Wait struct {
	Step    *Step
	Objects []snapshot.Object
	Until   time.Time
	// Enough, if set, says whether an object that has changed need no longer be waited for.
	Enough func(*kube.Object) bool
	// Guard is set where the objects hold the step's targets back.
	Guard *step.Guard

	// Vanished are objects that went while they were being read. The wait is then only a reason to read again.
	Vanished []types.UID

	// afterWrite says that the step's quiet period starts when this wait ends.
	afterWrite bool
}

// Finish ends the member. Without a Stop, every step is done.
type Finish struct {
	Stop *result.Stop
	// Objects are those that are left as they are, each with its reason.
	Objects []result.Object
	// Withheld is the force that was not used.
	Withheld []result.Decision
	// Leftovers were read at the end.
	Leftovers []step.Leftover
}

// Result is how one write ended.
type Result struct {
	Write
	Err error
	// At is when the server answered.
	At time.Time
	// Gone says that a delete removed the object at once.
	Gone bool
	// Applied says that an edit has happened, or may have.
	Applied bool
}

func (Need) action()        {}
func (CheckAccess) action() {}
func (Track) action()       {}
func (Delete) action()      {}
func (Patch) action()       {}
func (Bypass) action()      {}
func (Restore) action()     {}
func (Wait) action()        {}
func (Finish) action()      {}
