package backup

import (
	"encoding/json"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

// bindingAnnotations are set on volumes and claims while they are bound, and keep a new claim from binding.
var bindingAnnotations = []string{
	"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "volume.kubernetes.io/selected-node",
	"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner",
}

func isAddedByDelete(finalizer string) bool {
	return finalizer == metav1.FinalizerDeleteDependents || finalizer == "customresourcecleanup.apiextensions.k8s.io"
}

// clean drops the fields that Kubernetes assigns. It edits generic JSON, so that fields which are newer than this
// program stay. A custom resource keeps its status: the server ignores that, unless it is an ordinary field.
func (t *Task) clean(o *unstructured.Unstructured, saved *kube.Object) error {
	drop := func(path ...string) { unstructured.RemoveNestedField(o.Object, path...) }
	if t.Resource.IsBuiltIn() {
		drop("status")
	}
	switch builtInName(t.Resource) {
	case "services":
		return inspect(saved, func(service *corev1.Service) { cleanService(o, service) })
	case "pods":
		for _, field := range []string{"priority", "preemptionPolicy", "overhead", "ephemeralContainers"} {
			drop("spec", field)
		}
		return inspect(saved, func(pod *metav1.PartialObjectMetadata) {
			if !isChosen(&pod.ObjectMeta, "f:spec", "f:nodeName") {
				drop("spec", "nodeName")
			}
		})
	case "replicasets":
		// Its Deployment exists, and may have moved on to another version. It scales up the one that it wants.
		if RevisionOf(saved) != "" && metav1.GetControllerOfNoCopy(o) != nil {
			return unstructured.SetNestedField(o.Object, int64(0), "spec", "replicas")
		}
	case "jobs":
		if manual, _, _ := unstructured.NestedBool(o.Object, "spec", "manualSelector"); !manual {
			drop("spec", "selector")
			for _, label := range []string{batchv1.ControllerUidLabel, "controller-uid"} {
				drop("metadata", "labels", label)
				drop("spec", "template", "metadata", "labels", label)
			}
		}
	case "secrets":
		if o.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			drop("metadata", "annotations", corev1.ServiceAccountUIDKey)
			drop("data", corev1.ServiceAccountTokenKey)
		}
	case "persistentvolumes", "persistentvolumeclaims":
		drop("spec", "claimRef", "uid")
		drop("spec", "claimRef", "resourceVersion")
		for _, annotation := range bindingAnnotations {
			drop("metadata", "annotations", annotation)
		}
		if t.newVolume {
			drop("spec", "volumeName")
		}
	}
	return nil
}

func cleanService(o *unstructured.Unstructured, service *corev1.Service) {
	dropAssigned(service)
	spec, _ := o.Object["spec"].(map[string]any)
	if service.Spec.ClusterIP == "" {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	if service.Spec.HealthCheckNodePort == 0 {
		delete(spec, "healthCheckNodePort")
	}
	ports, _ := spec["ports"].([]any)
	for i, port := range ports {
		if port, ok := port.(map[string]any); ok && !hasNodePort(service.Spec.Ports[i]) {
			delete(port, "nodePort")
		}
	}
}

// dropAssigned clears the address and the ports that the server gave a Service. Without managed fields nothing says
// who chose a node port, so it stays.
func dropAssigned(service *corev1.Service) {
	spec, meta := &service.Spec, &service.ObjectMeta
	if spec.ClusterIP != corev1.ClusterIPNone && !isChosen(meta, "f:spec", "f:clusterIP") && !isChosen(meta, "f:spec", "f:clusterIPs") {
		spec.ClusterIP = ""
	}
	if len(meta.ManagedFields) == 0 {
		return
	}
	if !isChosen(meta, "f:spec", "f:healthCheckNodePort") {
		spec.HealthCheckNodePort = 0
	}
	for i, port := range spec.Ports {
		if !isChosen(meta, "f:spec", "f:ports", fmt.Sprintf(`k:{"port":%d,"protocol":%q}`, port.Port, port.Protocol), "f:nodePort") {
			spec.Ports[i].NodePort = 0
		}
	}
}

// isChosen reports whether a client has set a field. What the server or the scheduler assigns has no field manager.
func isChosen(meta *metav1.ObjectMeta, path ...string) bool {
	return slices.ContainsFunc(meta.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			return false
		}
		_, found, _ := unstructured.NestedFieldNoCopy(fields, path...)
		return found
	})
}
