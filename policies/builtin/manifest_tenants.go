package builtin

import (
	"slices"
	"strings"

	"github.com/fleetsweep/fleetsweep/policies/step"
)

// manifestIsTenant holds for an object that does not go with what the manifest has deleted. One that a workload owns
// is judged by that workload. params.owners has KIND/NAME, or KIND/*, between commas.
const manifestIsTenant = `!has(object.metadata.deletionTimestamp) && !object.metadata.?ownerReferences.orValue([]).exists(o, ` +
	`o.apiVersion in ["apps/v1", "batch/v1"] || o.kind == "ReplicationController" || ` +
	`params.owners.contains("," + o.kind + "/" + o.name + ",") || params.owners.contains("," + o.kind + "/*,"))`

// manifestIsSetsClaim holds for TEMPLATE-SET-ORDINAL beside a StatefulSet of params.sets. Such a claim has no owner.
const manifestIsSetsClaim = `params.sets.split(",").exists(s, s.startsWith(object.metadata.namespace + "/") && ` +
	`object.metadata.name.matches("-" + s.split("/")[1].replace(".", "[.]") + "-[0-9]+$"))`

// spareTenants keeps a namespace that others use too. By this step, the manifest's own workloads are gone.
func (on *manifestOnMember) spareTenants(s *step.Step) {
	namespaces := on.targets.names("namespaces")
	if len(namespaces) == 0 {
		return
	}
	tenants := []step.Target{where(step.Target{Resource: "persistentvolumeclaims"}, manifestIsTenant+" && !"+manifestIsSetsClaim)}
	for _, resource := range manifestWorkloadResources {
		tenants = append(tenants, where(step.Target{Resource: resource}, manifestIsTenant))
	}
	for _, t := range tenants {
		t.Namespaces = namespaces
		s.Unless = append(s.Unless, step.Guard{
			Exists: t, Match: "object.metadata.name == other.metadata.namespace", Then: step.Keep,
			Advice: "that is not the manifest's, and would go with the namespace: delete or move it first",
		})
	}
	s.Params = map[string]string{"owners": "," + strings.Join(on.deletedOwners(), ",") + ",", "sets": strings.Join(on.statefulSets(), ",")}
}

// statefulSets lists the manifest's as NAMESPACE/NAME.
func (on *manifestOnMember) statefulSets() (sets []string) {
	for _, t := range on.targets {
		if step.ParseResource(t.Resource) == step.ParseResource("statefulsets") {
			for _, ref := range t.Objects {
				sets = append(sets, ref.Namespace+"/"+ref.Name)
			}
		}
	}
	return sets
}

// deletedOwners lists the custom resources that earlier steps delete, and whose dependents may still be on their way out.
func (on *manifestOnMember) deletedOwners() (owners []string) {
	for _, resource := range on.defined {
		owners = append(owners, resource.Kind+"/*")
	}
	for _, t := range slices.Concat(on.owner, on.targets) {
		if manifestStepOf(t) == manifestCustomResources {
			for _, ref := range t.Objects {
				owners = append(owners, t.Kind+"/"+ref.Name)
			}
		}
	}
	return owners
}
