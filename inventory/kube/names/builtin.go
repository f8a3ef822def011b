package names

import (
	"maps"
	"slices"
)

// builtIn holds the stable resources of Kubernetes itself, which need neither a group nor discovery.
var builtIn = []Resource{
	{Version: "v1", Plural: "configmaps", Kind: "ConfigMap", Short: []string{"cm"}},
	{Version: "v1", Plural: "endpoints", Kind: "Endpoints", Short: []string{"ep"}},
	{Version: "v1", Plural: "events", Kind: "Event", Short: []string{"ev"}},
	{Version: "v1", Plural: "limitranges", Kind: "LimitRange", Short: []string{"limits"}},
	{Version: "v1", Plural: "namespaces", Kind: "Namespace", Short: []string{"ns"}},
	{Version: "v1", Plural: "nodes", Kind: "Node", Short: []string{"no"}},
	{Version: "v1", Plural: "persistentvolumeclaims", Kind: "PersistentVolumeClaim", Short: []string{"pvc"}},
	{Version: "v1", Plural: "persistentvolumes", Kind: "PersistentVolume", Short: []string{"pv"}},
	{Version: "v1", Plural: "pods", Kind: "Pod", Short: []string{"po"}},
	{Version: "v1", Plural: "podtemplates", Kind: "PodTemplate"},
	{Version: "v1", Plural: "replicationcontrollers", Kind: "ReplicationController", Short: []string{"rc"}},
	{Version: "v1", Plural: "resourcequotas", Kind: "ResourceQuota", Short: []string{"quota"}},
	{Version: "v1", Plural: "secrets", Kind: "Secret"},
	{Version: "v1", Plural: "serviceaccounts", Kind: "ServiceAccount", Short: []string{"sa"}},
	{Version: "v1", Plural: "services", Kind: "Service", Short: []string{"svc"}},
	{Group: "admissionregistration.k8s.io", Version: "v1", Plural: "mutatingwebhookconfigurations", Kind: "MutatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Plural: "validatingadmissionpolicies", Kind: "ValidatingAdmissionPolicy"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Plural: "validatingadmissionpolicybindings", Kind: "ValidatingAdmissionPolicyBinding"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Plural: "validatingwebhookconfigurations", Kind: "ValidatingWebhookConfiguration"},
	{Group: "apiextensions.k8s.io", Version: "v1", Plural: "customresourcedefinitions", Kind: "CustomResourceDefinition", Short: []string{"crd", "crds"}},
	{Group: "apiregistration.k8s.io", Version: "v1", Plural: "apiservices", Kind: "APIService"},
	{Group: "apps", Version: "v1", Plural: "controllerrevisions", Kind: "ControllerRevision"},
	{Group: "apps", Version: "v1", Plural: "daemonsets", Kind: "DaemonSet", Short: []string{"ds"}},
	{Group: "apps", Version: "v1", Plural: "deployments", Kind: "Deployment", Short: []string{"deploy"}},
	{Group: "apps", Version: "v1", Plural: "replicasets", Kind: "ReplicaSet", Short: []string{"rs"}},
	{Group: "apps", Version: "v1", Plural: "statefulsets", Kind: "StatefulSet", Short: []string{"sts"}},
	{Group: "autoscaling", Version: "v2", Plural: "horizontalpodautoscalers", Kind: "HorizontalPodAutoscaler", Short: []string{"hpa"}},
	{Group: "batch", Version: "v1", Plural: "cronjobs", Kind: "CronJob", Short: []string{"cj"}},
	{Group: "batch", Version: "v1", Plural: "jobs", Kind: "Job"},
	{Group: "certificates.k8s.io", Version: "v1", Plural: "certificatesigningrequests", Kind: "CertificateSigningRequest", Short: []string{"csr"}},
	{Group: "coordination.k8s.io", Version: "v1", Plural: "leases", Kind: "Lease"},
	{Group: "discovery.k8s.io", Version: "v1", Plural: "endpointslices", Kind: "EndpointSlice"},
	{Group: "flowcontrol.apiserver.k8s.io", Version: "v1", Plural: "flowschemas", Kind: "FlowSchema"},
	{Group: "flowcontrol.apiserver.k8s.io", Version: "v1", Plural: "prioritylevelconfigurations", Kind: "PriorityLevelConfiguration"},
	{Group: "networking.k8s.io", Version: "v1", Plural: "ingressclasses", Kind: "IngressClass"},
	{Group: "networking.k8s.io", Version: "v1", Plural: "ingresses", Kind: "Ingress", Short: []string{"ing"}},
	{Group: "networking.k8s.io", Version: "v1", Plural: "networkpolicies", Kind: "NetworkPolicy", Short: []string{"netpol"}},
	{Group: "node.k8s.io", Version: "v1", Plural: "runtimeclasses", Kind: "RuntimeClass"},
	{Group: "policy", Version: "v1", Plural: "poddisruptionbudgets", Kind: "PodDisruptionBudget", Short: []string{"pdb"}},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Plural: "clusterrolebindings", Kind: "ClusterRoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Plural: "clusterroles", Kind: "ClusterRole"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Plural: "rolebindings", Kind: "RoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Plural: "roles", Kind: "Role"},
	{Group: "scheduling.k8s.io", Version: "v1", Plural: "priorityclasses", Kind: "PriorityClass", Short: []string{"pc"}},
	{Group: "storage.k8s.io", Version: "v1", Plural: "csidrivers", Kind: "CSIDriver"},
	{Group: "storage.k8s.io", Version: "v1", Plural: "csinodes", Kind: "CSINode"},
	{Group: "storage.k8s.io", Version: "v1", Plural: "csistoragecapacities", Kind: "CSIStorageCapacity"},
	{Group: "storage.k8s.io", Version: "v1", Plural: "storageclasses", Kind: "StorageClass", Short: []string{"sc"}},
	{Group: "storage.k8s.io", Version: "v1", Plural: "volumeattachments", Kind: "VolumeAttachment"},
}

// clusterScoped has the plurals of the built-in resources whose objects are in no namespace.
var clusterScoped = []string{
	"apiservices", "certificatesigningrequests", "clusterrolebindings", "clusterroles", "csidrivers", "csinodes",
	"customresourcedefinitions", "flowschemas", "ingressclasses", "mutatingwebhookconfigurations", "namespaces", "nodes",
	"persistentvolumes", "priorityclasses", "prioritylevelconfigurations", "runtimeclasses", "storageclasses",
	"validatingadmissionpolicies", "validatingadmissionpolicybindings", "validatingwebhookconfigurations", "volumeattachments",
}

var builtInByPlural = func() map[string]Resource {
	index := make(map[string]Resource, len(builtIn))
	for _, r := range builtIn {
		index[r.Plural] = r
	}
	return index
}()

// BuiltIn returns the resource of Kubernetes itself that a name means. As in kubectl, it comes before a custom
// resource of the same name.
func BuiltIn(name string) (Resource, bool) {
	if r, ok := builtInByPlural[name]; ok {
		return r, true
	}
	parsed := Parse(name)
	for _, r := range builtIn {
		if parsed.Means(r) {
			return r, true
		}
	}
	return Resource{}, false
}

// IsBuiltIn reports whether Kubernetes itself defines the resource with this group and plural.
func IsBuiltIn(group, plural string) bool {
	r, ok := builtInByPlural[plural]
	return ok && r.Group == group
}

// BuiltInPlurals returns the plurals of Kubernetes' own resources, sorted.
func BuiltInPlurals() []string { return slices.Sorted(maps.Keys(builtInByPlural)) }

// Scope says whether a resource's objects are in namespaces.
type Scope int

// The scopes.
const (
	// UnknownScope is that of a custom resource, which takes a cluster to tell.
	UnknownScope Scope = iota
	Namespaced
	ClusterScoped
)

// ScopeOf returns the scope of the resource that a name means.
func ScopeOf(name string) Scope {
	switch r, ok := BuiltIn(name); {
	case !ok:
		return UnknownScope
	case slices.Contains(clusterScoped, r.Plural):
		return ClusterScoped
	default:
		return Namespaced
	}
}
