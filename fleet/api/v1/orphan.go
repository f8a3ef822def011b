package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// OrphanRecord lists what force left behind on one member. It outlives the reports and the Sweep, and the controller
// never removes it. Delete it to dismiss it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Sweep,type=string,JSONPath=`.spec.sweep`
// +kubebuilder:printcolumn:name=Cluster,type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name=Orphans,type=string,JSONPath=`.metadata.annotations.fleetsweep\.io/orphans`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.spec.reason`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type OrphanRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec OrphanRecordSpec `json:"spec"`
}

// OrphanRecordSpec has what it takes to find the orphans after the member and its report are gone.
type OrphanRecordSpec struct {
	Sweep  string `json:"sweep"`
	Policy string `json:"policy"`
	// Reason is that of the run that forced the member.
	Reason string `json:"reason,omitempty"`

	Cluster string `json:"cluster"`
	// ClusterID is the UID of the member's kube-system namespace.
	ClusterID     types.UID         `json:"clusterID,omitempty"`
	ClusterLabels map[string]string `json:"clusterLabels,omitempty"`

	Forced []ForcedObject `json:"forced,omitempty"`
	// Leftovers are other things that the report says remain of the forced member.
	Leftovers []step.Leftover `json:"leftovers,omitempty"`
}

// ForcedObject is an object whose finalizers were taken off.
type ForcedObject struct {
	On        step.Side `json:"on,omitempty"`
	Group     string    `json:"group,omitempty"`
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`

	Finalizers []string `json:"finalizers,omitempty"`
	// LeftBehind identifies what lives on outside the cluster.
	LeftBehind map[string]string `json:"leftBehind,omitempty"`
	// Confirmed says that the server acknowledged the write. Otherwise it may or may not have happened.
	Confirmed bool   `json:"confirmed"`
	Reason    string `json:"reason,omitempty"`
	// +optional
	Time metav1.Time `json:"time,omitzero"`
}

// OrphanRecordList is a list of OrphanRecords.
//
// +kubebuilder:object:root=true
type OrphanRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []OrphanRecord `json:"items"`
}
