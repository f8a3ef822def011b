package kube

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// likelyKinds are Kubernetes' own namespaced kinds, which hold most of a cluster's objects. A first census starts on
// them while it waits for discovery. Only discovery says what counts, so a mistake here costs time and nothing else.
var likelyKinds = map[schema.GroupVersion][]string{
	{Version: "v1"}: {
		"ConfigMap", "Endpoints", "LimitRange", "PersistentVolumeClaim", "Pod", "PodTemplate", "ReplicationController",
		"ResourceQuota", "Secret", "Service", "ServiceAccount",
	},
	{Group: "apps", Version: "v1"}:                      {"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
	{Group: "autoscaling", Version: "v2"}:               {"HorizontalPodAutoscaler"},
	{Group: "batch", Version: "v1"}:                     {"CronJob", "Job"},
	{Group: "certificates.k8s.io", Version: "v1"}:       {"PodCertificateRequest"},
	{Group: "coordination.k8s.io", Version: "v1"}:       {"Lease"},
	{Group: "discovery.k8s.io", Version: "v1"}:          {"EndpointSlice"},
	{Group: "networking.k8s.io", Version: "v1"}:         {"Ingress", "NetworkPolicy"},
	{Group: "policy", Version: "v1"}:                    {"PodDisruptionBudget"},
	{Group: "rbac.authorization.k8s.io", Version: "v1"}: {"Role", "RoleBinding"},
	{Group: "resource.k8s.io", Version: "v1"}:           {"ResourceClaim", "ResourceClaimTemplate"},
	{Group: "storage.k8s.io", Version: "v1"}:            {"CSIStorageCapacity"},
}

func likelyResources() []Resource {
	var resources []Resource
	for version, kinds := range likelyKinds {
		for _, kind := range kinds {
			plural, _ := meta.UnsafeGuessKindToResource(version.WithKind(kind))
			resources = append(resources, Resource{Group: version.Group, Version: version.Version, Name: plural.Resource, Kind: kind})
		}
	}
	return resources
}
