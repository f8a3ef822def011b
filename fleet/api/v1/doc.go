// Package v1 holds the controller's kinds. A Sweep says what to sweep and when, and a SweepRetry asks for one retry.
// The controller writes SweepReports and OrphanRecords.
//
// +groupName=fleetsweep.io
// +kubebuilder:object:generate=true
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0 object crd paths=. paths=../../../policies/step output:crd:dir=../../../deploy/chart/crds
//go:generate go run ./internal/tighten ../../../deploy/chart/crds/fleetsweep.io_sweeps.yaml

// GroupVersion is the API group and version of these kinds.
var GroupVersion = schema.GroupVersion{Group: "fleetsweep.io", Version: "v1"}

// AddToScheme registers the kinds and their lists.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Sweep{}, &SweepList{}, &SweepRetry{}, &SweepRetryList{},
		&SweepReport{}, &SweepReportList{}, &OrphanRecord{}, &OrphanRecordList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
