package builtin

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/inventory/kube/names"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// manifestReads are what removing any manifest reads besides its objects.
var manifestReads = []policies.Read{
	{Resource: crds}, {Resource: "validatingwebhookconfigurations"}, {Resource: "mutatingwebhookconfigurations"}, {Resource: "apiservices"},
	{Resource: fluxKustomizations}, {Resource: fluxHelmReleases}, {Resource: argoApplications},
}

// reads returns what the manifest needs in all namespaces, besides what the steps of its outline show.
func (m *manifest) reads(outline []step.Step) []policies.Read {
	reads := slices.Clone(manifestReads)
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
			case names.ScopeOf(resource) != names.Namespaced:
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
