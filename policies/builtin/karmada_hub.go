package builtin

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	karmadaProtectedKey = "resourcetemplate.karmada.io/deletion-protected"

	// karmadaTakesWorkloads holds for a Work whose deletion deletes objects on the member. Those that the Cluster
	// owns carry Karmada's own access.
	karmadaTakesWorkloads = `!has(object.metadata.deletionTimestamp) && !object.?spec.preserveResourcesOnDeletion.orValue(false) && ` +
		`size(object.?spec.workload.manifests.orValue([])) > 0 && ` +
		`!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "Cluster" && o.apiVersion.startsWith("cluster.karmada.io/"))`
	// karmadaHasNoAgent holds for a Cluster whose Works no agent will release. Karmada does, once it is deleted.
	karmadaHasNoAgent = `object.?spec.syncMode.orValue("") != "Pull" || has(object.metadata.deletionTimestamp) || ` +
		`object.?status.conditions.orValue([]).exists(c, c.type == "Ready" && c.status != "True")`
)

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

func (k karmada) hubSteps(leaves []step.Leftover) []step.Step {
	// Karmada answers the Cluster's deletion by deleting its execution namespace, with every Work in it.
	const protected = "it would go with the Cluster: take its keep mark off first"
	guards := []step.Guard{
		{Exists: where(k.works(), karmadaIsProtected), Advice: protected},
		{Exists: where(k.namespace(), karmadaIsProtected), Advice: protected},
	}
	if !k.deleteWorkloads {
		guards = append(guards, step.Guard{
			Exists: where(k.works(), karmadaTakesWorkloads),
			Advice: "Karmada would delete its objects on the member: move them, set preserveResourcesOnDeletion, or set workloads=delete",
		})
	}
	var steps []step.Step
	if k.mayPull {
		// The agent's rights go with the execution namespace, so it has to finish first.
		steps = append(steps, step.Step{
			Name: "works", On: step.Hub, Delete: []step.Target{k.works()},
			Unless: slices.Concat([]step.Guard{
				{Exists: where(k.cluster(), karmadaHasNoAgent), Then: step.Skip},
				{Exists: where(k.cluster(), karmadaIsProtected), Then: step.Skip},
			}, guards),
			Keep: karmadaKeepMarks(), Owns: []string{}, Record: karmadaWorkRecord,
			Force: &step.Force{Finalizers: karmadaFinalizers, Webhooks: karmadaWebhooks},
		})
	}
	steps = append(steps, step.Step{
		Name: "cluster", On: step.Hub, Delete: []step.Target{k.cluster()},
		Unless: guards, Keep: karmadaKeepMarks(), Owns: []string{"secrets", karmadaWorks.String()}, Leaves: leaves,
		Record: map[string]string{"syncMode": ".spec.syncMode", "id": ".spec.id"},
		Force: &step.Force{
			Finalizers: []string{"karmada.io/cluster-controller"}, Webhooks: karmadaWebhooks,
			First: []step.Dependent{k.forcedWorks(), {Target: k.namespace(), Finalizers: append([]string{step.NamespaceFinalizer}, karmadaFinalizers...)}},
		},
	})
	return append(steps, k.orphanSteps(nil)...)
}

// orphanSteps remove what the hub still has once the Cluster is gone. Karmada releases no Work after that.
func (k karmada) orphanSteps(leaves []step.Leftover) []step.Step {
	stillJoined := []step.Guard{{Exists: k.cluster(), Then: step.Skip}}
	steps := []step.Step{{
		Name: "execution-namespace", On: step.Hub, Delete: []step.Target{k.namespace()},
		Unless: stillJoined, Keep: karmadaKeepMarks(), Leaves: leaves,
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
			},
			Unless: stillJoined, Keep: karmadaKeepMarks(), Owns: []string{},
		})
	}
	return steps
}

type karmadaWork struct {
	Spec struct {
		Preserve bool `json:"preserveResourcesOnDeletion"`
		Workload struct {
			Manifests []metav1.PartialObjectMetadata `json:"manifests"`
		} `json:"workload"`
	} `json:"spec"`
}

// karmadaWorkloadsLeft lists what the Works leave on the member without any force: Karmada deletes nothing on a
// member that is not ready. ifDead has the rest, for a member that does not answer.
func karmadaWorkloadsLeft(works []*kube.Object, ready bool) (leaves, ifDead []step.Leftover, _ error) {
	for _, o := range works {
		work, err := kube.Decode[karmadaWork](o)
		if err != nil {
			return nil, nil, err
		}
		var reason string
		to := &leaves
		switch {
		case slices.ContainsFunc(o.OwnerReferences, isKarmadaCluster):
			continue // the steps on the member take these
		case work.Spec.Preserve:
			reason = "it stays on the member, as its Work asks"
		case !ready:
			reason = "it stays on the member, which Karmada cannot reach"
		default:
			to, reason = &ifDead, "it stays on the member, unless Karmada can still reach that"
		}
		for _, m := range work.Spec.Workload.Manifests {
			id := identity{Group: m.GroupVersionKind().Group, Kind: m.Kind, Namespace: m.Namespace, Name: m.Name}
			*to = append(*to, id.leftover(reason))
		}
	}
	return leaves, ifDead, nil
}

func isKarmadaCluster(owner metav1.OwnerReference) bool {
	return owner.Kind == karmadaClusters.Kind && strings.HasPrefix(owner.APIVersion, karmadaClusters.Group+"/")
}
