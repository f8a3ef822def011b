package builtin

import (
	"slices"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	karmadaProtectedKey = "resourcetemplate.karmada.io/deletion-protected"

	karmadaPreserveField = "preserveResourcesOnDeletion"
	karmadaPreserves     = "object.?spec." + karmadaPreserveField + ".orValue(false)"
	// karmadaHasWorkloads holds for a Work that has objects, other than those that carry Karmada's own access.
	karmadaHasWorkloads = `size(object.?spec.workload.manifests.orValue([])) > 0 && ` +
		`!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "Cluster" && o.apiVersion.startsWith("cluster.karmada.io/"))`
	// karmadaTakesWorkloads holds for a Work whose deletion would delete objects on the member.
	karmadaTakesWorkloads = isNotTerminating + " && !" + karmadaPreserves + " && " + karmadaHasWorkloads
	karmadaIsReady        = `object.?status.conditions.orValue([]).exists(c, c.type == "Ready" && c.status == "True")`
	// karmadaIsLost holds for a Cluster whose Works nothing releases until it is deleted, or that has been.
	karmadaIsLost = `has(object.metadata.deletionTimestamp) || ` +
		`object.?status.conditions.orValue([]).exists(c, c.type == "Ready" && c.status != "True")`
	// karmadaIsScheduledHere holds for a binding that the scheduler has yet to take the Cluster out of.
	karmadaIsScheduledHere = "object.?spec.clusters.orValue([]).exists(c, c.name == params.clusterName)"
)

var karmadaBindings = []kube.Resource{
	{Group: karmadaWorks.Group, Version: "v1alpha2", Name: "resourcebindings", Kind: "ResourceBinding"},
	{Group: karmadaWorks.Group, Version: "v1alpha2", Name: "clusterresourcebindings", Kind: "ClusterResourceBinding"},
}

var (
	karmadaIsProtected = step.WhereKept(karmadaKeepMarks())

	karmadaFinalizers = []string{"karmada.io/*"}
	karmadaWebhooks   = []string{"work.karmada.io", "resourcedeletionprotection.karmada.io"}
	karmadaWorkRecord = map[string]string{
		"apiVersion": ".spec.workload.manifests[*].apiVersion",
		"kind":       ".spec.workload.manifests[*].kind",
		"namespace":  ".spec.workload.manifests[*].metadata.namespace",
		"name":       ".spec.workload.manifests[*].metadata.name",
	}
)

func karmadaKeepMarks() []step.KeepMark {
	// Karmada's webhook enforces this mark, but not while it is bypassed.
	return append(step.DefaultKeepMarks(), step.KeepMark{Key: karmadaProtectedKey, Value: "Always"})
}

func (k karmada) cluster() step.Target {
	t := targetOf(karmadaClusters)
	t.Names = []string{k.name}
	return t
}

func (k karmada) works() step.Target { return within(k.executionNamespace(), targetOf(karmadaWorks)) }

func (k karmada) namespace() step.Target { return named("namespaces", "", k.executionNamespace()) }

func (k karmada) forcedWorks() step.Dependent {
	return step.Dependent{Target: k.works(), Finalizers: karmadaFinalizers, Record: karmadaWorkRecord}
}

// hubSteps delete the Cluster. Karmada answers that by deleting its execution namespace, with every Work in it.
func (k karmada) hubSteps(workloads karmadaWorkloads, ready bool) []step.Step {
	const protected = "it would go with the Cluster: take its keep mark off first"
	unprotected := []step.Guard{
		{Exists: where(k.works(), karmadaIsProtected), Advice: protected},
		{Exists: where(k.namespace(), karmadaIsProtected), Advice: protected},
	}
	clusterIsKept := step.Guard{Exists: where(k.cluster(), karmadaIsProtected), Then: step.Skip}
	// Both steps that delete share this.
	common := step.Step{On: step.Hub, Keep: karmadaKeepMarks(), Unless: slices.Concat(unprotected, k.workloadGuards(workloads, ready))}
	if k.workloads == "delete" {
		common.Removes = removalsOf(targetsOf(workloads.deleted), step.Member)
		common.LeavesIfUnreachable = leftoversOf(workloads.deleted, "Karmada deletes it only while the Cluster is ready, and the member could not be read")
	}

	var steps []step.Step
	if k.workloads == "keep" {
		steps = append(steps, step.Step{
			Name: "preserve-works", On: step.Hub, Mark: []step.Target{where(k.works(), karmadaHasWorkloads)}, Enable: []string{karmadaPreserveField},
			Unless: append([]step.Guard{clusterIsKept}, unprotected...), Keep: karmadaKeepMarks(), Force: &step.Force{Webhooks: karmadaWebhooks},
		})
	}
	if k.mayPull || k.workloads == "keep" {
		steps = append(steps, k.removeWorks(common, clusterIsKept))
	}
	return append(steps, k.removeCluster(common))
}

// workloadGuards hold both the Works and the Cluster while Karmada would delete more than was asked for or planned.
func (k karmada) workloadGuards(workloads karmadaWorkloads, ready bool) (guards []step.Guard) {
	if k.workloads != "delete" {
		return []step.Guard{{
			Exists: where(k.works(), karmadaTakesWorkloads),
			Advice: "Karmada would delete its objects on the member: move them, or set workloads=keep or workloads=delete",
		}}
	}
	if !ready && len(workloads.deleted) > 0 {
		guards = append(guards, step.Guard{
			Exists: where(k.cluster(), isNotTerminating+" && "+karmadaIsReady),
			Advice: "it has become ready since the plan, so Karmada would now delete its workloads: make a new plan",
		})
	}
	if len(workloads.deletedNamespaces()) > 0 {
		preserving := where(k.works(), karmadaPreserves)
		preserving.ExceptNames = workloads.preservingWorks
		guards = append(guards, step.Guard{
			Exists: preserving, Advice: "it preserves its objects since the plan, but they may go with their namespace: make a new plan",
		})
	}
	return guards
}

// removeWorks comes before the Cluster for two reasons. A Pull agent's rights go with the execution namespace, so it has
// to finish first. And Karmada may take back the change to a Work at any time, until that Work is deleted.
func (k karmada) removeWorks(s step.Step, clusterIsKept step.Guard) step.Step {
	target, skipped := k.works(), karmadaIsLost
	if k.workloads == "keep" {
		target = where(target, "!("+karmadaTakesWorkloads+")")
	} else {
		skipped += ` || object.?spec.syncMode.orValue("") != "Pull"`
	}
	s.Name, s.Delete, s.Owns, s.Record = "works", []step.Target{target}, []string{}, karmadaWorkRecord
	s.Unless = append([]step.Guard{{Exists: where(k.cluster(), skipped), Then: step.Skip}, clusterIsKept}, s.Unless...)
	s.Force = &step.Force{Finalizers: karmadaFinalizers, Webhooks: karmadaWebhooks}
	s.Hints = []step.Hint{{Where: karmadaPreserves, Advice: karmadaPreservingAdvice}, {Advice: karmadaWorkAdvice}}
	return s
}

const (
	karmadaPreservingAdvice = "Karmada releases a preserving Work only once it has updated the object on the member: bring the member or that object back"
	karmadaWorkAdvice       = "Karmada releases a Work once its objects have gone from the member: check the member, and Karmada's agent or controller manager"
)

func (k karmada) removeCluster(s step.Step) step.Step {
	s.Name, s.Delete, s.Owns = "cluster", []step.Target{k.cluster()}, []string{"secrets", karmadaWorks.String()}
	s.Params = map[string]string{"clusterName": k.name}
	s.Record = map[string]string{"syncMode": ".spec.syncMode", "id": ".spec.id"}
	s.Force = &step.Force{
		Finalizers: []string{"karmada.io/cluster-controller"}, Webhooks: karmadaWebhooks,
		First: []step.Dependent{k.forcedWorks(), {Target: k.namespace(), Finalizers: append([]string{step.NamespaceFinalizer}, karmadaFinalizers...)}},
	}
	const deleted = "has(object.metadata.deletionTimestamp)"
	s.Hints = []step.Hint{
		{WaitsFor: new(where(k.works(), deleted+" && "+karmadaPreserves)), Advice: karmadaPreservingAdvice},
		{WaitsFor: new(where(k.works(), deleted)), Advice: karmadaWorkAdvice},
		{WaitsFor: new(k.namespace()), Advice: "check that karmada-controller-manager, Karmada's kube-controller-manager and karmada-webhook run"},
	}
	for _, resource := range karmadaBindings {
		bindings := where(targetOf(resource), karmadaIsScheduledHere)
		s.Hints = append(s.Hints, step.Hint{WaitsFor: &bindings, Advice: "the scheduler has not taken the Cluster out of those: check that karmada-scheduler runs"})
		s.Remains = append(s.Remains, step.Remainder{Objects: bindings, IfForced: true, Reason: "it still names the Cluster, until Karmada schedules it again"})
	}
	return s
}

// orphanSteps remove what the hub still has once the Cluster is gone. Karmada releases no Work after that.
func (k karmada) orphanSteps() []step.Step {
	stillJoined := []step.Guard{{Exists: k.cluster(), Then: step.Skip}}
	steps := []step.Step{{
		Name: "execution-namespace", On: step.Hub, Delete: []step.Target{k.namespace()},
		Unless: stillJoined, Keep: karmadaKeepMarks(),
		Hints: []step.Hint{{Advice: "Karmada releases nothing for a Cluster that is gone: take the finalizer off"}},
		Force: &step.Force{
			Finalizers: append([]string{step.NamespaceFinalizer}, karmadaFinalizers...), Webhooks: karmadaWebhooks,
			First: []step.Dependent{k.forcedWorks()},
		},
	}}
	if k.mayPull {
		agent := "system:karmada:" + k.name + ":agent"
		steps = append(steps, step.Step{
			Name: "agent-rights", On: step.Hub,
			Delete: []step.Target{
				named("clusterrolebindings", "", agent), named("clusterroles", "", agent),
				named("rolebindings", k.clusterNamespace, agent+"-secret"), named("roles", k.clusterNamespace, agent+"-secret"),
				named("leases", k.agentNamespace, karmadaAgent+"-"+k.name),
			},
			Unless: stillJoined, Keep: karmadaKeepMarks(), Owns: []string{},
		})
	}
	return steps
}
