package backup

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// builtInName returns the plural of one of Kubernetes' own resources, and nothing for a custom one.
func builtInName(r *kube.Resource) string {
	if r.IsBuiltIn() {
		return r.Name
	}
	return ""
}

// IsRemade reports whether Kubernetes makes the object again by itself, once the rest is back.
func IsRemade(o *kube.Object) bool {
	var controller string
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		controller = owner.APIVersion + " " + owner.Kind
	}
	switch builtInName(o.Resource) {
	case "pods":
		return slices.Contains([]string{
			"apps/v1 ReplicaSet", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job", "v1 ReplicationController", "v1 Node",
		}, controller)
	case "endpointslices":
		return controller == "v1 Service" || controller == "v1 Endpoints"
	case "endpoints":
		return o.Manager == "kube-controller-manager"
	case "configmaps":
		return o.Name == "kube-root-ca.crt"
	default:
		return o.Resource.Kind == "Event" && (o.Resource.Group == "" || o.Resource.Group == "events.k8s.io")
	}
}

// RevisionOf returns the UID of the workload to whose rollout history the object belongs, if there is one.
func RevisionOf(o *kube.Object) types.UID {
	name, owner := builtInName(o.Resource), metav1.GetControllerOfNoCopy(o)
	if owner == nil || owner.APIVersion != "apps/v1" || name != "replicasets" && name != "controllerrevisions" {
		return ""
	}
	return owner.UID
}

// The stages of a restore. All objects of a stage are created at once.
const (
	stageContainers = iota
	stageIdentities
	stageConfiguration
	stageOthers
	stageRevisions
	stageWorkloads
	stageAdmission
	stages
)

// stageOf orders kinds so that each finds what it needs. Secrets come before custom resources, and those before
// workloads, so that an operator that starts does not make a new password in the place of a saved one. What can refuse
// a request comes last, since its backend takes time to start.
func stageOf(r *kube.Resource) int {
	switch builtInName(r) {
	case "namespaces", "customresourcedefinitions", "storageclasses", "priorityclasses", "runtimeclasses", "ingressclasses", "csidrivers":
		return stageContainers
	case "serviceaccounts", "roles", "clusterroles", "persistentvolumes", "limitranges":
		return stageIdentities
	case "secrets", "configmaps", "rolebindings", "clusterrolebindings", "persistentvolumeclaims", "networkpolicies":
		return stageConfiguration
	case "replicasets", "controllerrevisions": // A workload adopts those that are there, and else starts a new history.
		return stageRevisions
	case "pods", "replicationcontrollers", "deployments", "statefulsets", "daemonsets", "jobs", "cronjobs":
		return stageWorkloads
	case "mutatingwebhookconfigurations", "validatingwebhookconfigurations", "validatingadmissionpolicybindings",
		"mutatingadmissionpolicybindings", "apiservices", "resourcequotas":
		return stageAdmission
	default:
		return stageOthers
	}
}

// operatorFinalizer returns a finalizer by which something other than Kubernetes cleans up after the object.
func operatorFinalizer(o *kube.Object) string {
	for _, finalizer := range o.Finalizers {
		domain, _, _ := strings.Cut("."+finalizer, "/")
		own := o.Resource.IsBuiltIn() && (strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io"))
		if !own && finalizer != metav1.FinalizerOrphanDependents && finalizer != metav1.FinalizerDeleteDependents &&
			finalizer != string(corev1.FinalizerKubernetes) {
			return finalizer
		}
	}
	return ""
}

// losesStorage reports whether a volume's storage is deleted with it, or with its claim.
func losesStorage(volume *corev1.PersistentVolume) bool {
	claim := volume.Spec.ClaimRef
	return volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain && claim != nil && claim.UID != ""
}

func isDefaultAccount(r *kube.Resource, name string) bool {
	return builtInName(r) == "serviceaccounts" && name == "default"
}

// isBlank reports whether a ServiceAccount, which was read whole, is as its controller makes it.
func isBlank(o *kube.Object) bool {
	account, err := kube.Decode[corev1.ServiceAccount](o)
	return err == nil && account.AutomountServiceAccountToken == nil &&
		len(o.Labels)+len(o.Annotations)+len(o.OwnerReferences)+len(account.Secrets)+len(account.ImagePullSecrets) == 0
}
