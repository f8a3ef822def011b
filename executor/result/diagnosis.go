package result

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// CauseNamespaceGone is the cause of objects that are still stored although their namespace is not.
const CauseNamespaceGone Cause = "namespace-gone"

// Health sums up a member's diagnosis.
type Health string

// The healths of a member.
const (
	Healthy   Health = "healthy"   // everything was read, and nothing was found
	Unhealthy Health = "unhealthy" // something was found
	Unknown   Health = "unknown"   // nothing was found, but not everything could be read
)

// Diagnosis is what is stuck on one member, and what would make deletions hang there.
type Diagnosis struct {
	Name     string    `json:"name"`
	ID       types.UID `json:"id,omitempty"`
	Health   Health    `json:"health"`
	Findings []Finding `json:"findings,omitempty"`
	Unread   []Unread  `json:"unread,omitempty"`
}

// Unread says that a member, or a part of it, could not be read.
type Unread struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
}

// Finding is one root cause on one member.
type Finding struct {
	Cause Cause `json:"cause"`
	// Name is that of the finalizer, the webhook, the APIService or the CRD. For another cause it is a kind, or empty.
	Name string `json:"name,omitempty"`
	// Message says what is wrong with a webhook or an APIService.
	Message string `json:"message,omitempty"`
	Advice  string `json:"advice"`
	// Objects are held by this cause itself, and Waiting are the terminating objects that wait for those.
	Objects []HeldObject `json:"objects,omitempty"`
	Waiting []Ref        `json:"waiting,omitempty"`
	Fixes   []Fix        `json:"fixes,omitempty"`
}

// HeldObject is an object that cannot go.
type HeldObject struct {
	Ref
	// Since is its deletionTimestamp, if it has one.
	Since   time.Time `json:"since,omitzero"`
	Message string    `json:"message,omitempty"`
}

// Fix is a change that would remove a cause: to delete the object with Name, or to force Finalizer off the terminating
// objects of the resource.
type Fix struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Finalizer string `json:"finalizer,omitempty"`
}

// NewDiagnosis returns a diagnosis with the health that its findings and failed reads give.
func NewDiagnosis(findings []Finding, unread []Unread) Diagnosis {
	d := Diagnosis{Health: Healthy, Findings: findings, Unread: unread}
	if len(findings) > 0 {
		d.Health = Unhealthy
	} else if len(unread) > 0 {
		d.Health = Unknown
	}
	return d
}

// NotDiagnosed returns the diagnosis of a member that could not be read at all.
func NotDiagnosed(why *Stop) Diagnosis {
	return NewDiagnosis(nil, []Unread{{Cause: why.Cause, Message: why.Message}})
}
