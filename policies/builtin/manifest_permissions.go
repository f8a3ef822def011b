package builtin

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// surelyNamespaced are the usual namespaced resources. For others, only a cluster can say.
var surelyNamespaced = []string{
	"configmaps", "secrets", "services", "serviceaccounts", "persistentvolumeclaims", "pods", "limitranges", "resourcequotas",
	"deployments.apps", "statefulsets.apps", "daemonsets.apps", "replicasets.apps", "jobs.batch", "cronjobs.batch",
	"roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io", "ingresses.networking.k8s.io",
	"networkpolicies.networking.k8s.io", "horizontalpodautoscalers.autoscaling", "poddisruptionbudgets.policy",
}

// reads returns what the manifest needs in all namespaces, besides what the steps of its outline show.
func (m *manifest) reads(outline []step.Step) []policies.Read {
	reads := slices.Clone(removalReads)
	remove := func(resources ...string) {
		for _, resource := range resources {
			reads = append(reads, policies.Read{Resource: resource, Delete: true})
		}
	}
	namespaceOf := map[string]string{}
	for _, s := range outline {
		for _, t := range s.Delete {
			resource := step.ParseResource(t.Resource).String()
			for _, ref := range t.Objects {
				if first, seen := namespaceOf[resource]; seen && first != ref.Namespace {
					reads = append(reads, policies.Read{Resource: resource}) // One list finds them all.
				}
				namespaceOf[resource] = ref.Namespace
				if step.ParseResource(crds).String() == resource && m.removal.Instances == uninstall.DeleteInstances {
					remove(ref.Name)
				}
			}
			switch {
			case !slices.Contains(surelyNamespaced, resource):
				remove(resource)
				for _, owned := range append([]string{"namespaces"}, s.Owns...) {
					reads = append(reads, policies.Read{Resource: owned})
				}
			case resource == "services":
				remove(validatingWebhooks, mutatingWebhooks, apiServices) // those that it has registered for itself
			case resource == "statefulsets.apps":
				remove("persistentvolumeclaims")
				reads = append(reads, policies.Read{Resource: "persistentvolumes"})
			}
		}
	}
	return reads
}
