package step

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
)

// ParseResource returns the group and plural of a built-in resource, however it is spelt. Any other name is only
// split, since it takes a cluster to say what it means.
func ParseResource(name string) schema.GroupResource {
	if r, ok := names.BuiltIn(name); ok {
		return schema.GroupResource{Group: r.Group, Resource: r.Plural}
	}
	parsed := names.Parse(name)
	return schema.GroupResource{Group: parsed.Group, Resource: parsed.Word}
}

// CheckResource returns an error if no cluster could have a resource of this name.
func CheckResource(name string) error { return names.Check(name) }

// IsBuiltIn reports whether Kubernetes itself defines the resource.
func IsBuiltIn(resource schema.GroupResource) bool {
	return names.IsBuiltIn(resource.Group, resource.Resource)
}

// IsPlainData reports whether a resource only holds settings. No controller of Kubernetes gives such objects dependents.
func IsPlainData(resource schema.GroupResource) bool {
	return resource.Group == rbacv1.GroupName || resource.Group == "" && (resource.Resource == "configmaps" || resource.Resource == "secrets")
}

// Workloads are the built-in resources whose objects are Pods, or make them.
var Workloads = []string{"pods", "deployments", "statefulsets", "daemonsets", "replicasets", "replicationcontrollers", "jobs", "cronjobs"}

// IsUsedByPods reports whether a workload can need objects of the resource.
func IsUsedByPods(resource schema.GroupResource) bool {
	return resource.Group == "" && slices.Contains([]string{"configmaps", "secrets", "serviceaccounts", "persistentvolumeclaims"}, resource.Resource)
}

// Type returns the target's resource, with its version and kind where they are known without a cluster.
func (t *Target) Type() (resource schema.GroupResource, version, kind string) {
	if r, ok := names.BuiltIn(t.Resource); ok && t.Version == "" {
		return ParseResource(t.Resource), r.Version, r.Kind
	}
	return ParseResource(t.Resource), t.Version, t.Kind
}

// is reports whether the target selects the built-in resource with this plural.
func (t *Target) is(plural string) bool {
	r, _ := names.BuiltIn(t.Resource)
	return r.Plural == plural
}
