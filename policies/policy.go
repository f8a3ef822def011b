// Package policies turns a policy and its parameters into the steps for one member. A policy only reads.
package policies

import (
	"context"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// Policy decides what is to be removed from a member. It is safe for concurrent use.
type Policy interface {
	// Saved returns what it takes to open the same policy again from a report.
	Saved() Saved
	// Eligible returns nil if the policy applies to the member, or else why it does not. It reads nothing.
	Eligible(m Member, now time.Time) error
	// Resolve returns the member's steps, which have passed step.Validate. An error that is not a
	// *Refusal fails the member.
	Resolve(ctx context.Context, env Env) (Resolution, error)
}

// Checker is a Policy that looks at a member's targets as a whole. Unlike Resolve, this costs a clean member nothing, and
// also happens in an apply and a retry.
type Checker interface {
	// Check is given all that the steps are to delete, before the first write. A *Refusal blocks the member.
	Check(ctx context.Context, env Env, targets []*kube.Object) error
}

// Saved is a policy as a report holds it. It depends on no file, and holds no manifest body.
type Saved struct {
	Name string `json:"name"`
	// Origin is empty for a built-in policy.
	Origin Origin `json:"origin,omitempty"`
	// Parameters has the value of every parameter, defaults included.
	Parameters map[string]string `json:"parameters,omitempty"`
	// NoBackup says that a run saves nothing, unless it is told to.
	NoBackup bool `json:"noBackup,omitempty"`
	// Source is whatever else the policy was read from, such as the text of a policy file.
	Source string `json:"source,omitempty"`
}

// Origin says where a policy that is not built in came from.
type Origin string

// The origins.
const (
	OriginFile  Origin = "file"
	OriginSteps Origin = "steps"
)

// Member is what a policy knows about a member before any cluster is read.
type Member struct {
	Name                string
	Labels, Annotations map[string]string
	// Picked says that the user named the member, or chose it by its age.
	Picked bool
	// Record selects the member's inventory object on the hub. It is nil where there is no hub.
	Record *step.Target
}

// Env is a policy's view of one member.
type Env struct {
	Member Member
	// Now is the start of the run.
	Now time.Time
	// Connect returns a reader for the member or the hub, once the cluster's identity has been checked.
	// A member is contacted only if this is called for it, or a step needs it.
	Connect func(ctx context.Context, side step.Side) (*kube.Reader, error)
}

// Resolution is a policy's answer for one member.
type Resolution struct {
	// Steps may be shared between members: nothing changes them.
	Steps []step.Step
	// Reason and Message explain the outcome if the steps find nothing to do.
	Reason, Message string
	// Notes go into the member's report.
	Notes []string
}

// Refusal is an error with which a policy blocks a member, before anything is written.
type Refusal struct { //nolint:errname // a policy's verdict, not a fault
	// Reason is machine-readable, such as "paused-by-user".
	Reason string
	// Message is one sentence, with the next step.
	Message string
}

func (r *Refusal) Error() string { return r.Message }
