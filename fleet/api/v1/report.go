package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SweepReport holds one part of a run's report, so that `fleetsweep report sweep/NAME` can read it from the API server.
// Most reports have one part. The controller writes and removes them, and the Sweep owns them.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Sweep,type=string,JSONPath=`.metadata.ownerReferences[0].name`
// +kubebuilder:printcolumn:name=Run,type=string,JSONPath=`.metadata.labels.fleetsweep\.io/run-number`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type SweepReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Part counts from 0.
	Part int32 `json:"part"`
	// Data, joined with that of the other parts, is the report's JSON compressed with gzip.
	Data []byte `json:"data"`
}

// SweepReportList is a list of SweepReports.
//
// +kubebuilder:object:root=true
type SweepReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SweepReport `json:"items"`
}
