package backup

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// IrreversibleNeedsBody reports whether Irreversible has to see more than the metadata of a resource's objects.
func IrreversibleNeedsBody(r *kube.Resource) bool {
	name := builtInName(r)
	return name == "persistentvolumes" || name == "services"
}

// Irreversible says, in one sentence, what no restore brings back once the object is deleted. It is empty for most.
func Irreversible(o *kube.Object) string {
	switch builtInName(o.Resource) {
	case "persistentvolumes":
		if volume, err := kube.Decode[corev1.PersistentVolume](o); err == nil && losesStorage(&volume) {
			return fmt.Sprintf("The data in the volume of claim %s/%s cannot be restored.", volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name)
		}
	case "services":
		if service, err := kube.Decode[corev1.Service](o); err == nil && service.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return fmt.Sprintf("The address of load balancer %s/%s cannot be restored.", o.Namespace, o.Name)
		}
	case "secrets":
		if o.Annotations[corev1.ServiceAccountUIDKey] != "" {
			return fmt.Sprintf("The token in Secret %s/%s cannot be restored: a new one would be issued.", o.Namespace, o.Name)
		}
	}
	if finalizer := operatorFinalizer(o); finalizer != "" {
		return fmt.Sprintf("What the operator of %s removes outside the cluster cannot be restored (finalizer %s).", o.Resource.Kind, finalizer)
	}
	return ""
}
