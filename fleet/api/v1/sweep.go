package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The kinds.
const (
	Kind             = "Sweep"
	RetryKind        = "SweepRetry"
	ReportKind       = "SweepReport"
	OrphanRecordKind = "OrphanRecord"
)

// Finalizer holds a deleted Sweep until its run has stopped.
const Finalizer = "fleetsweep.io/stop-run"

// The annotations that ask for a run. The first two act once for each new value, such as the time.
const (
	// RunAnnotation starts a run now.
	RunAnnotation = "fleetsweep.io/run"
	// RetryAnnotation retries the unfinished members of the last report.
	RetryAnnotation = "fleetsweep.io/retry"
	// RetryClustersAnnotation names, with commas between them, the members that RetryAnnotation takes up instead.
	// The controller removes it when that retry starts.
	RetryClustersAnnotation = "fleetsweep.io/retry-clusters"
)

// Sweep applies a policy to the members of a fleet, once or on a schedule.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.policy`
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`
// +kubebuilder:printcolumn:name=Schedule,type=string,JSONPath=`.spec.schedule`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Last run",type=date,JSONPath=`.status.lastRun.started`
// +kubebuilder:printcolumn:name=Finished,type=integer,JSONPath=`.status.progress.finished`
// +kubebuilder:printcolumn:name=Unfinished,type=integer,JSONPath=`.status.progress.unfinished`
// +kubebuilder:printcolumn:name=Forced,type=integer,JSONPath=`.status.progress.forced`
// +kubebuilder:printcolumn:name=Remaining,type=integer,JSONPath=`.status.progress.remaining`
// +kubebuilder:printcolumn:name=Orphans,type=integer,JSONPath=`.status.orphans`
// +kubebuilder:printcolumn:name=Suspend,type=boolean,JSONPath=`.spec.suspend`,priority=1
// +kubebuilder:printcolumn:name="Next run",type=string,JSONPath=`.status.nextRun`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Sweep struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec SweepSpec `json:"spec"`
	// +optional
	Status SweepStatus `json:"status,omitzero"`
}

// SweepList is a list of Sweeps.
//
// +kubebuilder:object:root=true
type SweepList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Sweep `json:"items"`
}
