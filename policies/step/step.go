// Package step describes teardown as plain data: steps, their targets and their guards. Steps can be
// validated and saved, and hold no code but CEL source, so a run can be finished from its report alone.
package step

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// DefaultWait is how long a step waits for an object to go.
	DefaultWait = 5 * time.Minute
	// DefaultSettle is how long a controller gets to put an object back before it counts as gone.
	DefaultSettle = 250 * time.Millisecond
)

// Side names one of the two clusters that a step can reach.
// +kubebuilder:validation:Enum=member;hub
type Side string

// The sides.
const (
	Member Side = "member"
	Hub    Side = "hub"
)

// Verb is what a step does to its targets.
type Verb string

// The verbs.
const (
	Delete  Verb = "delete"
	Release Verb = "release"
	Mark    Verb = "mark"
	Create  Verb = "create"
)

// Step does one thing to a set of objects. Exactly one of Delete, Release, Mark and Create is set.
// +kubebuilder:object:generate=true
type Step struct {
	// Name identifies the step in reports. It is unique within a policy.
	Name string `json:"name"`
	// On is the cluster to act on. The default is the member.
	On Side `json:"on,omitempty"`

	// Delete removes its targets, and waits until they are gone.
	Delete []Target `json:"delete,omitempty"`
	// Release removes Finalizers from its targets, and deletes nothing.
	Release []Target `json:"release,omitempty"`
	// Mark sets Labels and Annotations on its targets.
	Mark []Target `json:"mark,omitempty"`
	// Create creates objects, one after the other and once. Only a built-in policy can have it.
	Create []Creation `json:"create,omitempty"`

	// Finalizers are the names, or patterns with *, that Release removes. A pattern has the same limits as under Force.
	Finalizers []string `json:"finalizers,omitempty"`
	// Labels are set by Mark.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are set by Mark.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Enable names fields directly under spec, such as suspend, that Mark sets to true.
	Enable []string `json:"enable,omitempty"`

	// Unless lists guards, which are judged live whenever the step has targets.
	Unless []Guard `json:"unless,omitempty"`
	// IfNothingKept leaves the step out when an earlier one kept an object.
	IfNothingKept bool `json:"ifNothingKept,omitempty"`
	// Keep replaces the default keep marks. An empty list leaves only fleetsweep.io/keep.
	// +optional
	Keep []KeepMark `json:"keep,omitzero"`
	// Owns lists the resources that the targets can own. Every kind is still searched for dependents, but
	// only these block the step when they cannot be listed. Without it, every kind does.
	// +optional
	Owns []string `json:"owns,omitzero"`

	// Removes lists what the targets' controller deletes by itself when they go. It is planned, checked against keep
	// marks and pinned like their dependents.
	Removes []Removal `json:"removes,omitempty"`
	// Spares selects objects that must not go along. A target that would take one is kept. A namespace covers its contents.
	Spares []Target `json:"spares,omitempty"`
	// Contents, if set, is all that a target namespace may hold, besides what Kubernetes makes by itself. A namespace
	// with anything else is kept. Only a built-in policy can have it.
	// +optional
	Contents []Target `json:"contents,omitzero"`
	// RetryDenied sends a write that a webhook has denied again whenever the run has removed something else.
	RetryDenied bool `json:"retryDenied,omitempty"`
	// IncludeRecreated counts a target as planned if it has taken the place of a planned object that the run deleted.
	IncludeRecreated bool `json:"includeRecreated,omitempty"`

	// Wait is how long an object may take to go. The default is 5m.
	Wait *Duration `json:"wait,omitempty"`
	// Settle is how long deleted objects must stay away before the last check. The default is 250ms.
	Settle *Duration `json:"settle,omitempty"`
	// Record names the fields, as JSONPath, that identify what a forced object leaves behind.
	Record map[string]string `json:"record,omitempty"`
	// Force says what may be done, under --force, once the wait is over.
	Force *Force `json:"force,omitempty"`
	// Leaves lists what is known to live on once this step has acted, forced or not.
	Leaves []Leftover `json:"leaves,omitempty"`
	// Remains lists what may be left on a cluster. It is read once every step is done.
	Remains []Remainder `json:"remains,omitempty"`
	// Orphans lists the targets that leave something behind even without force.
	Orphans []Orphan `json:"orphans,omitempty"`
	// Hints give the next step for a target that does not go.
	Hints []Hint `json:"hints,omitempty"`
	// LeavesIfUnreachable lets a run do without a member that it cannot reach, and is then listed as unknown. A step on the
	// member is left out, and one on the hub goes on without looking at the member. Every step that needs the member must
	// have it, and the first step must be on the hub.
	LeavesIfUnreachable []Leftover `json:"leavesIfUnreachable,omitempty"`

	// Params is the CEL variable `params`. Values reach expressions as data, never as source.
	Params map[string]string `json:"params,omitempty"`
	// Now is the CEL variable `now`. Resolving a policy sets it.
	Now *metav1.Time `json:"now,omitempty"`
}

// Removal is a set of objects that a controller deletes along with a step's targets.
// +kubebuilder:object:generate=true
type Removal struct {
	// Objects selects them.
	Objects Target `json:"objects"`
	// Match is a CEL condition on `object` (a target) and `other`. Without it, they go with any target.
	Match string `json:"match,omitempty"`
	// On is the cluster that has them. The default is the step's.
	On Side `json:"on,omitempty"`
}

// Leftover is something that a teardown does not remove.
// +kubebuilder:object:generate=true
type Leftover struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Reason says where it lives on, and why.
	Reason string `json:"reason"`

	// UID is set by a run that has read the object.
	UID types.UID `json:"uid,omitempty"`
	// IDs are set by a run, to the fields under the step's Record.
	IDs map[string]string `json:"ids,omitempty"`
	// Unknown is set by a run that could not see whether it lives on.
	Unknown bool `json:"unknown,omitempty"`
}

// BuiltInOnly lists the keys of a step that a policy file or a Sweep cannot have.
var BuiltInOnly = []string{"create", "contents"}

// Side returns the cluster that the step acts on.
func (s *Step) Side() Side {
	if s.On == "" {
		return Member
	}
	return s.On
}

// Action returns the step's verb and its targets.
func (s *Step) Action() (Verb, []Target) {
	switch {
	case len(s.Create) > 0:
		return Create, nil
	case len(s.Release) > 0:
		return Release, s.Release
	case len(s.Mark) > 0:
		return Mark, s.Mark
	default:
		return Delete, s.Delete
	}
}

// Needs reports whether the step acts on the given cluster, or looks at it.
func (s *Step) Needs(side Side) bool {
	return s.Side() == side || s.guardsOn(side) || slices.ContainsFunc(s.Removes, func(r Removal) bool { return r.On == side }) ||
		slices.ContainsFunc(s.Remains, func(r Remainder) bool { return r.On == side })
}

// RunsWithoutMember reports whether the step can be carried out where the member cannot be reached.
func (s *Step) RunsWithoutMember() bool { return s.Side() == Hub && !s.guardsOn(Member) }

func (s *Step) guardsOn(side Side) bool {
	return slices.ContainsFunc(s.Unless, func(g Guard) bool { return g.On == side })
}
