package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SweepRetry asks the controller to retry, or force, members of a Sweep's last report, once. It waits for a run that
// is under way. Deleting it withdraws it, and stops its run.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Sweep,type=string,JSONPath=`.spec.sweep`
// +kubebuilder:printcolumn:name=Force,type=boolean,JSONPath=`.spec.force`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SweepRetry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a request cannot be changed: create another"
	Spec SweepRetrySpec `json:"spec"`
	// +optional
	Status SweepRetryStatus `json:"status,omitzero"`
}

// SweepRetrySpec says what is asked, and why.
//
// +kubebuilder:validation:XValidation:rule="!has(self.force) || !self.force || has(self.clusters) && has(self.reason)",message="force needs clusters, the members to force, and a reason"
type SweepRetrySpec struct {
	// Sweep is the name of a Sweep in the same namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Sweep string `json:"sweep"`
	// Clusters are the members to take up, finished or not. The default is those that did not finish.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`\S`
	Clusters []string `json:"clusters,omitempty"`
	// Exclude names members to leave out, besides those that the Sweep excludes.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:Pattern=`\S`
	Exclude []string `json:"exclude,omitempty"`
	// Force lets the policy's force rules act once the wait is over. The Sweep's own force does not apply.
	Force bool `json:"force,omitempty"`
	// Wait, such as 0s or 10m, overrides the Sweep's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32
	Wait string `json:"wait,omitempty"`
	// Reason goes into the Sweep's status and the report.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`\S`
	Reason string `json:"reason,omitempty"`
}

// RetryState says how far a SweepRetry has got. It is empty while the request waits.
// +kubebuilder:validation:Enum=Running;Finished;Failed
type RetryState string

// The states of a SweepRetry.
const (
	RetryRunning  RetryState = "Running"
	RetryFinished RetryState = "Finished" // its run has ended with a report, whatever became of the members
	RetryFailed   RetryState = "Failed"   // it was refused, or its run could not be carried out
)

// SweepRetryStatus says what became of the request.
type SweepRetryStatus struct {
	State   RetryState `json:"state,omitempty"`
	Message string     `json:"message,omitempty"`
	// Run is the number of the Sweep's run that carries it out.
	Run int64 `json:"run,omitempty"`
	// Finished is set once the state is Finished or Failed.
	Finished *metav1.Time `json:"finished,omitempty"`
}

// SweepRetryList is a list of SweepRetries.
//
// +kubebuilder:object:root=true
type SweepRetryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SweepRetry `json:"items"`
}
