package step

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// HintCause is a cause in a report for which a step can give its own advice.
// +kubebuilder:validation:Enum=finalizer;webhook-dead;recreated;crd-has-instances;backend-in-use;not-created;job-failed;job-running
type HintCause string

// The causes. The last three are those of a step that creates objects.
const (
	ForFinalizer    HintCause = "finalizer"
	ForDeadWebhook  HintCause = "webhook-dead"
	ForRecreated    HintCause = "recreated"
	ForCRDInstances HintCause = "crd-has-instances"
	ForBackend      HintCause = "backend-in-use"
	ForNotCreated   HintCause = "not-created"
	ForJobFailed    HintCause = "job-failed"
	ForJobRunning   HintCause = "job-running"
)

// Hint replaces the general advice for a cause. The first hint whose conditions hold is used. Only a hint for a
// finalizer can have conditions.
// +kubebuilder:object:generate=true
type Hint struct {
	// Cause is finalizer by default. A hint for webhook-dead is used only where --force would not help.
	Cause HintCause `json:"cause,omitempty"`
	// Where is a CEL condition on `object`, the target.
	Where string `json:"where,omitempty"`
	// WaitsFor selects objects that the controller waits for. The hint holds only while there are some, and names them.
	WaitsFor *Target `json:"waitsFor,omitempty"`
	// UnlessForceable makes the hint hold only where --force would not help.
	UnlessForceable bool `json:"unlessForceable,omitempty"`
	// Advice is the next step to give the user.
	Advice string `json:"advice"`
	// Wake says that the controller is backing off, and tries again when the target changes. A retry then annotates
	// the target, and waits afresh.
	Wake bool `json:"wake,omitempty"`
}

// IsFor reports whether the hint is for a cause.
func (h *Hint) IsFor(cause HintCause) bool { return cmp.Or(h.Cause, ForFinalizer) == cause }

// AdviceFor returns the advice of the step's first hint for a cause whose hints have no conditions, or else general.
func (s *Step) AdviceFor(cause HintCause, general string) string {
	for i := range s.Hints {
		if s.Hints[i].IsFor(cause) {
			return s.Hints[i].Advice
		}
	}
	return general
}

func (v *validator) hint(h *Hint, verb Verb, path *field.Path) {
	oneOf(v, cmp.Or(h.Cause, ForFinalizer), path.Child("cause"),
		ForFinalizer, ForDeadWebhook, ForRecreated, ForCRDInstances, ForBackend, ForNotCreated, ForJobFailed, ForJobRunning)
	v.require(h.Advice != "", path.Child("advice"), "give the next step")
	v.forbid(h.IsFor(ForFinalizer) && verb != Delete, path, "a hint for a finalizer goes with delete")
	v.forbid(!h.IsFor(ForFinalizer) && (h.Where != "" || h.WaitsFor != nil || h.UnlessForceable || h.Wake), path,
		"where, waitsFor, unlessForceable and wake go with the cause finalizer")
	if v.condition(h.Where, path.Child("where")); h.WaitsFor != nil {
		v.target(h.WaitsFor, path.Child("waitsFor"))
	}
}
