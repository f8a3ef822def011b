package kube

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// remade are the resources whose objects Kubernetes' own controllers make and replace, and that hold no data.
var remade = []string{"pods", "replicasets", "jobs", "controllerrevisions", "endpointslices"}

// IsIncidental reports whether the object comes and goes by itself, so that no plan could list it.
func (o *Object) IsIncidental() bool {
	ownedByPods := len(o.OwnerReferences) > 0 && !slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.APIVersion != "v1" || owner.Kind != "Pod"
	})
	switch name := o.Resource.Name; {
	case o.Resource.IsBuiltIn() && (name == "persistentvolumeclaims" || name == "persistentvolumes"):
		return false
	case ownedByPods || !o.Resource.IsBuiltIn():
		return ownedByPods
	default:
		return slices.Contains(remade, name) && metav1.GetControllerOfNoCopy(o) != nil || name == "endpoints" || name == "leases" || o.IsFixture()
	}
}

// IsFixture reports whether Kubernetes puts such an object into every namespace.
func (o *Object) IsFixture() bool {
	name := o.Resource.String()
	return name == "configmaps" && o.Name == "kube-root-ca.crt" || name == "serviceaccounts" && o.Name == "default"
}
