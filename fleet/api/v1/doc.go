// Package v1 holds the Sweep type, with which a hub is told what to sweep, and when.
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

// GroupVersion is the API group and version of a Sweep.
var GroupVersion = schema.GroupVersion{Group: "fleetsweep.io", Version: "v1"}

// AddToScheme registers Sweep and SweepList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Sweep{}, &SweepList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
