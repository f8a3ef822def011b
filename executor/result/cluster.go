package result

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Cluster is all that is known about one member's teardown. Its text comes from clusters and users:
// escape it wherever it is shown.
type Cluster struct {
	Name string `json:"name"`
	// ID is the UID of the member's kube-system namespace. It is empty if the member was never contacted.
	ID types.UID `json:"id,omitempty"`
	// EntryUID is the UID of its inventory object, which tells one member from the next where there is no ID.
	EntryUID types.UID `json:"entryUID,omitempty"`
	Outcome  Outcome   `json:"outcome"`
	Reason   Cause     `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	// Notes are remarks that do not change the outcome, such as a guard that a plan defers.
	Notes  []string          `json:"notes,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Created and Expires are what the inventory said when the member was selected, where it knew them.
	Created time.Time `json:"created,omitzero"`
	Expires time.Time `json:"expires,omitzero"`
	// NoticeUntil is set for a member that this run and its retries only plan. A new run after that time may act on it.
	NoticeUntil time.Time `json:"noticeUntil,omitzero"`

	// Run is the ID of the last run that took this member up.
	Run      string    `json:"run,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`

	Steps []step.Step `json:"steps,omitempty"`
	// Remarks are the notes that the policy made with the steps. They are among the Notes of every run.
	Remarks []string `json:"remarks,omitempty"`
	// Reached is the index of the furthest step that began to write. Those before it were seen to be done.
	Reached int `json:"reached,omitempty"`
	// Approval is what a plan allows on this member. It is nil where nothing is pinned, or the member
	// was not approved.
	Approval *Approval `json:"approval,omitempty"`

	Objects   []Object   `json:"objects,omitempty"`
	Decisions []Decision `json:"decisions,omitempty"`
	// Leftovers are known to live on, apart from what the decisions leave behind.
	Leftovers []step.Leftover `json:"leftovers,omitempty"`
	// Irreversible says what no restore brings back, in sentences.
	Irreversible []string `json:"irreversible,omitempty"`
	// Backups counts the member's parts in the archive of each run, by the run's ID.
	Backups map[string]int `json:"backups,omitempty"`
	// Absent lists the targeted resources that the member does not serve.
	Absent []string `json:"absent,omitempty"`
}

// Approval is one member's part of an approved plan.
type Approval struct {
	// UIDs are the objects that may go, where the plan pins objects.
	UIDs []types.UID `json:"uids,omitempty"`
	// Edits are those that may only be released or marked.
	Edits []types.UID `json:"edits,omitempty"`
}

// Ref identifies an object.
type Ref struct {
	// On is set for objects on the hub.
	On        step.Side `json:"on,omitempty"`
	Group     string    `json:"group"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// ObjectOutcome is what became of one object.
type ObjectOutcome string

// The outcomes of an object.
const (
	ObjectPlanned   ObjectOutcome = "planned"   // a plan would delete, release or mark it
	ObjectCascade   ObjectOutcome = "cascade"   // it goes with another object
	ObjectDeleted   ObjectOutcome = "deleted"   // seen to be gone
	ObjectForced    ObjectOutcome = "forced"    // finalizers were forced
	ObjectReleased  ObjectOutcome = "released"  // finalizers were released
	ObjectMarked    ObjectOutcome = "marked"    // labels or annotations were set
	ObjectKept      ObjectOutcome = "kept"      // left on purpose
	ObjectBlocked   ObjectOutcome = "blocked"   // a guard, a cascade or a refusal stopped it
	ObjectUnplanned ObjectOutcome = "unplanned" // it matches, but the plan does not have it
	ObjectStuck     ObjectOutcome = "stuck"     // it outlived the wait
	ObjectPending   ObjectOutcome = "pending"   // not reached, or not seen through
)

// Object is one target of a step, or something that goes with one.
type Object struct {
	Ref
	Step    string        `json:"step,omitempty"`
	Outcome ObjectOutcome `json:"outcome"`
	Cause   Cause         `json:"cause,omitempty"`
	// Message is one sentence, with the next step.
	Message string `json:"message,omitempty"`
	// With is the UID of the target that takes this object along.
	With types.UID `json:"with,omitempty"`
	// Resource is the group-qualified plural, for an object that a retry must look for although no
	// step selects it.
	Resource string `json:"resource,omitempty"`
	// ByController says that the target's controller deletes it, and not Kubernetes.
	ByController bool `json:"byController,omitempty"`
	// Terminating says that a blocked target is being deleted already, so that a retry follows it by its UID.
	Terminating bool `json:"terminating,omitempty"`
}

// Has reports whether any object has one of the outcomes.
func (c *Cluster) Has(outcomes ...ObjectOutcome) bool {
	return slices.ContainsFunc(c.Objects, func(o Object) bool { return slices.Contains(outcomes, o.Outcome) })
}

// ConcludeForced makes the outcome forced if any object was, in this run or an earlier one.
func (c *Cluster) ConcludeForced() {
	forced := map[types.UID]bool{}
	for _, d := range c.Decisions {
		if d.Action == ActionForced {
			forced[d.UID] = true
		}
	}
	if len(forced) > 0 {
		c.Outcome, c.Reason = Forced, CauseFinalizer
		c.Message = fmt.Sprintf("finalizers were forced off %d of its objects; report --left-behind lists what may live on", len(forced))
	}
}

// UnderNotice reports whether the member is only planned, although the report is that of a run.
func (c *Cluster) UnderNotice() bool { return !c.NoticeUntil.IsZero() }

// NeedsUndo reports whether a webhook bypass may still be in place.
func (c *Cluster) NeedsUndo() bool { return slices.ContainsFunc(c.Decisions, Decision.NeedsUndo) }
