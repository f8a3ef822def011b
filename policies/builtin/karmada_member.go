package builtin

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetsweep/fleetsweep/policies/internal/uninstall"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	karmadaAgent        = "karmada-agent"
	karmadaAgentAccount = "karmada-agent-sa"
	karmadaImpersonator = "karmada-impersonator"

	karmadaIsOthersAgent = `object.spec.template.spec.containers.exists(c, (c.?command.orValue([]) + c.?args.orValue([])).exists(a, ` +
		`a.startsWith("--cluster-name=") && a != "--cluster-name=" + params.clusterName))`
	karmadaMountsSecret = `object.kind == "Secret" && ` +
		`other.spec.template.spec.?volumes.orValue([]).exists(v, v.?secret.secretName.orValue("") == object.metadata.name)`
)

// memberSteps remove what karmadactl and the agent put on the member. It may also belong to another control
// plane, or host one.
func (k karmada) memberSteps() []step.Step {
	stillJoined := step.Guard{Exists: k.cluster(), On: step.Hub, Then: step.Skip}
	othersAgent := step.Guard{Exists: where(named("deployments", k.agentNamespace, karmadaAgent), karmadaIsOthersAgent), Then: step.Skip}
	params := map[string]string{"clusterName": k.name, "id": string(k.id)}
	// A member that could not be reached at first has not been compared with the Cluster.
	anotherCluster := step.Guard{
		Exists: where(named("namespaces", "", metav1.NamespaceSystem), `params.id != "" && object.metadata.uid != params.id`),
		Advice: "its UID is not the ID of Karmada's Cluster: correct the member's credentials",
	}
	account := "karmada-" + k.name
	role := "karmada-controller-manager:" + account

	var steps []step.Step
	if k.mayPull {
		neighbours := within(k.agentNamespace, step.Target{Resource: "deployments", ExceptNames: []string{karmadaAgent}})
		steps = append(steps, step.Step{
			Name: "agent",
			Delete: []step.Target{
				named("deployments", k.agentNamespace, karmadaAgent), named("serviceaccounts", k.agentNamespace, karmadaAgentAccount),
				named("secrets", k.agentNamespace, "karmada-kubeconfig"),
				named("clusterrolebindings", "", karmadaAgent), named("clusterroles", "", karmadaAgent),
			},
			Unless: []step.Guard{stillJoined, anotherCluster, othersAgent, {Exists: neighbours, Match: karmadaMountsSecret, Then: step.Skip}},
			Owns:   uninstall.WorkloadOwns, Params: params,
		})
	}
	othersAccounts := named("serviceaccounts", k.clusterNamespace, "karmada-*")
	othersAccounts.ExceptNames = []string{account, karmadaImpersonator}
	return append(steps, step.Step{
		Name: "access",
		Delete: []step.Target{
			named("clusterrolebindings", "", role), named("clusterroles", "", role),
			named("serviceaccounts", k.clusterNamespace, account), named("secrets", k.clusterNamespace, account),
		},
		Unless: []step.Guard{stillJoined, anotherCluster}, Owns: []string{"secrets"}, Params: params,
	}, step.Step{
		Name: "cluster-namespace",
		Delete: []step.Target{
			named("clusterrolebindings", "", karmadaImpersonator), named("clusterroles", "", karmadaImpersonator),
			named("namespaces", "", k.clusterNamespace),
		},
		Unless: []step.Guard{stillJoined, anotherCluster, othersAgent, {Exists: othersAccounts, Then: step.Skip}}, Params: params,
	})
}

// karmadaLeftOnMember lists the targets of a step that cannot be taken.
func karmadaLeftOnMember(s step.Step) (leaves []step.Leftover) {
	for _, t := range s.Delete {
		resource := resourceOf(t)
		id := identity{Group: resource.Group, Kind: resource.Kind, Name: t.Names[0]}
		if len(t.Namespaces) > 0 {
			id.Namespace = t.Namespaces[0]
		}
		leaves = append(leaves, id.leftover("Karmada puts it on a member, and this one could not be read"))
	}
	return leaves
}
