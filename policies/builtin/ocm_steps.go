package builtin

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	// ocmUnjoiningKey holds the cluster name on an agent namespace. Only the Klusterlet says which namespace that
	// is, and a later run has to find it when the Klusterlet is gone.
	ocmUnjoiningKey = "fleetsweep.io/unjoining"
	ocmIsUnjoining  = `has(object.metadata.annotations) && "` + ocmUnjoiningKey + `" in object.metadata.annotations && ` +
		`object.metadata.annotations["` + ocmUnjoiningKey + `"] == params.clusterName`

	// ocmUses holds where the Klusterlet `other` runs its agents or their add-ons in the namespace `object`.
	ocmUses = `object.metadata.name in (other.?spec.deployOption.mode.orValue("").endsWith("Hosted") ? [other.metadata.name] : ` +
		`["` + ocmAddonNamespace + `", other.?spec.namespace.orValue("") == "" ? "` + ocmAgentNamespace + `" : other.spec.namespace])`
	isNotTerminating = "!has(object.metadata.deletionTimestamp)"
	ocmWorksAdvice   = "delete its ManifestWork on the hub first, or set appliedWorks=leave to leave its workloads running"
)

func (u *ocm) steps() []step.Step {
	var steps []step.Step
	for _, k := range u.klusterlets {
		steps = append(steps, u.removeKlusterlet(k)...)
	}
	anyKlusterlet := every(targetOf(ocmKlusterlets))
	namespaces := step.Step{
		Name:   "agent-namespace",
		Delete: append(anyNamed("namespaces", u.abandoned), step.Target{Resource: "namespaces", Where: ocmIsUnjoining}),
		Unless: []step.Guard{{Exists: anyKlusterlet, Match: ocmUses, Then: step.Skip}},
		Params: map[string]string{"clusterName": u.clusterName},
	}
	for _, k := range u.klusterlets {
		// A Klusterlet that somebody else frees during the wait is never seen to be stuck.
		namespaces.Delete = append(namespaces.Delete, u.namespacesOf(k))
	}
	namespaces.Remains = remaindersOf(u.leftWorks, step.Member, "no agent manages it any more")
	if len(u.abandoned) > 0 && !u.leaveWorks {
		namespaces.Unless = append(namespaces.Unless, step.Guard{Exists: every(targetOf(ocmAppliedWorks)), Advice: ocmWorksAdvice})
	}
	steps = append(steps, namespaces)
	for _, name := range u.abandonedRights {
		steps = append(steps, ocmRemoveRights(name))
	}
	if u.purgeOperator {
		const namespace, name = "open-cluster-management", "klusterlet"
		steps = append(steps, step.Step{
			Name: "operator",
			Delete: []step.Target{
				named("deployments", namespace, name), named("serviceaccounts", namespace, name),
				named("clusterrolebindings", "", name), named("clusterroles", "", name), named(crds, "", ocmKlusterlets.String()),
			},
			Unless: []step.Guard{{Exists: anyKlusterlet, Then: step.Skip}},
			Owns:   uninstall.WorkloadOwns,
		})
	}
	return actingSteps(steps...)
}

func (u *ocm) removeKlusterlet(k klusterlet) []step.Step {
	target := where(targetOf(ocmKlusterlets), "object.spec.?clusterName.orValue('') == params.clusterName")
	target.Names = []string{k.name}
	remove := step.Step{
		Name: "klusterlet/" + k.name, Delete: []step.Target{target},
		Unless: u.guards(k), Owns: []string{},
		Removes: removalsOf(append(ocmRights(k.name), u.namespacesOf(k)), step.Member),
		Params:  map[string]string{"clusterName": u.clusterName},
		Force:   &step.Force{Finalizers: []string{ocmOperatorGroup + "/klusterlet-cleanup", ocmOperatorGroup + "/klusterlet-hosted-cleanup"}},
		Record:  map[string]string{"clusterName": ".spec.clusterName", "mode": ".spec.deployOption.mode", "namespace": ".spec.namespace"},
		Leaves: []step.Leftover{{
			Group: "cluster.open-cluster-management.io", Kind: "ManagedCluster", Name: u.clusterName,
			Reason: "it stays on the Open Cluster Management hub, with its namespace",
		}},
	}
	if k.hosted && u.leaveWorks {
		remove.Leaves = append(remove.Leaves, step.Leftover{
			Group: ocmAppliedWorks.Group, Kind: ocmAppliedWorks.Kind, Name: "*", Reason: "any that the managed cluster has stay there, with their objects",
		})
	}
	if k.kept {
		return []step.Step{remove}
	}
	// Earlier steps are checked again after a wait, so this one acts only where the Klusterlet is stuck.
	remember := step.Step{
		Name: "remember-namespace/" + k.name, Mark: []step.Target{where(u.namespacesOf(k), isNotTerminating)},
		Annotations: map[string]string{ocmUnjoiningKey: u.clusterName},
		Unless:      []step.Guard{{Exists: where(target, isNotTerminating), Then: step.Skip}},
	}
	return []step.Step{remember, remove, ocmRemoveRights(k.name)}
}

// namespacesOf selects the namespaces that the operator deletes with a Klusterlet.
func (u *ocm) namespacesOf(k klusterlet) step.Target {
	if u.takesAddons && !k.hosted {
		return named("namespaces", "", k.namespace, ocmAddonNamespace)
	}
	return named("namespaces", "", k.namespace)
}

// ocmRights selects the roles and bindings that the operator makes for a Klusterlet outside the agent's namespace.
func ocmRights(klusterlet string) []step.Target {
	managed, management := "open-cluster-management:"+klusterlet, "open-cluster-management:management:"+klusterlet
	both := []string{
		managed + "-registration:agent", managed + "-registration:addon-management", management + "-registration:addon-management",
		managed + "-work:agent", managed + "-work:aggregate",
	}
	return []step.Target{
		named("clusterrolebindings", "", slices.Concat(both, []string{managed + "-work:execution-admin"})...),
		named("clusterroles", "", slices.Concat(both, []string{managed + "-work:execution"})...),
		named("rolebindings", metav1.NamespaceSystem, management+"-registration:agent", management+"-work:agent"),
		named("roles", metav1.NamespaceSystem, management+":extension-apiserver"),
	}
}

// ocmRemoveRights does what the operator has not, as after force.
func ocmRemoveRights(klusterlet string) step.Step {
	owner := targetOf(ocmKlusterlets)
	owner.Names = []string{klusterlet}
	return step.Step{
		Name: "agent-rights/" + klusterlet, Delete: ocmRights(klusterlet),
		Unless: []step.Guard{{Exists: owner, Then: step.Skip}}, Owns: []string{},
	}
}

// guards hold a step for the Klusterlet's own works, and for those that do not say whose they are. For a hosted one,
// they also hold it for the kept objects that its operator would delete on the managed cluster.
func (u *ocm) guards(k klusterlet) []step.Guard {
	if u.leaveWorks {
		return nil
	}
	guards := []step.Guard{{
		Exists: every(targetOf(ocmAppliedWorks)), Match: `other.?spec.agentID.orValue("") in ["", object.metadata.uid]`,
		Advice: ocmWorksAdvice,
	}}
	if !k.hosted {
		return guards
	}
	const advice = "the operator would delete that on the managed cluster: move it, or take its keep mark off"
	guards = append(guards, step.Guard{Exists: named("namespaces", "", k.managedNamespace, ocmAddonNamespace), Kept: true, Advice: advice})
	for _, rights := range ocmRights(k.name) {
		if rights.Namespaces == nil { // the others are on the hosting cluster
			guards = append(guards, step.Guard{Exists: where(rights, step.WhereKept(step.DefaultKeepMarks())), Advice: advice})
		}
	}
	for i := range guards {
		// The operator's clean-up takes this Secret away, and a managed cluster that is dead is why it would hang.
		guards[i].ExceptTerminating = true
		guards[i].Via = &step.SecretKey{Namespace: k.namespace, Name: "external-managed-kubeconfig"}
	}
	return guards
}
