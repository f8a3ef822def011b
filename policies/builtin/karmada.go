package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var (
	karmadaClusters = kube.Resource{Group: "cluster.karmada.io", Version: "v1alpha1", Name: "clusters", Kind: "Cluster"}
	karmadaWorks    = kube.Resource{Group: "work.karmada.io", Version: "v1alpha1", Name: "works", Kind: "Work"}
)

func karmadaUnjoin() policies.Definition {
	return policies.Definition{
		Name:     "karmada-unjoin",
		NoBackup: true,
		Summary:  "Remove a cluster from the Karmada control plane, and Karmada from the cluster",
		Parameters: []policies.Parameter{
			clusterNameParameter("the name of the Cluster on the hub"),
			{
				Name: "workloads", Description: "whether Works that would take workloads along block, or are deleted",
				OneOf: []string{"block", "delete"}, Default: "block",
			},
			{Name: "clusterNamespace", Description: "where Karmada keeps its credentials", Type: policies.Name, Default: "karmada-cluster"},
			{Name: "agentNamespace", Description: "where a Pull member's agent runs", Type: policies.Name, Default: "karmada-system"},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			k := karmada{
				name: values["clusterName"], deleteWorkloads: values["workloads"] == "delete",
				clusterNamespace: values["clusterNamespace"], agentNamespace: values["agentNamespace"],
			}
			typical := k
			typical.name, typical.mayPull = cmp.Or(k.name, "member"), true
			return policies.Rules{
				Steps:   actingSteps(slices.Concat(typical.hubSteps(nil), typical.memberSteps())...),
				Resolve: k.resolve,
				Reads:   []policies.Read{{On: step.Hub, Resource: karmadaClusters.String()}, {On: step.Hub, Resource: karmadaWorks.String()}},
				Remarks: []string{"The steps on the member are left out where it cannot be reached, or only with Karmada's own credentials."},
			}, nil
		},
	}
}

// karmada unjoins one Cluster.
type karmada struct {
	name, clusterNamespace, agentNamespace string
	deleteWorkloads                        bool
	// mayPull is false only for a Cluster that is known to be in Push mode.
	mayPull bool
}

func (k karmada) executionNamespace() string { return "karmada-es-" + k.name }

type karmadaCluster struct {
	Spec struct {
		ID       types.UID `json:"id"`
		SyncMode string    `json:"syncMode"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (k karmada) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	k.name = clusterName(k.name, env.Member)
	hub, err := env.Connect(ctx, step.Hub)
	if err != nil {
		return policies.Resolution{}, err
	}
	lists, err := listEach(ctx, hub,
		kube.Query{Resource: karmadaClusters, Name: k.name, Body: true},
		kube.Query{Resource: karmadaWorks, Namespace: k.executionNamespace(), Body: true})
	if err != nil {
		return policies.Resolution{}, err
	}
	clusters, works := lists[0], lists[1]
	if clusters.Absent {
		// The member may well belong to a control plane, so it is left alone.
		return policies.Resolution{Reason: "not-installed", Message: "The hub is no Karmada control plane: point --kubeconfig at Karmada's API server."}, nil
	}
	var (
		cluster karmadaCluster
		joined  = len(clusters.Items) > 0
	)
	if joined {
		if cluster, err = kube.Decode[karmadaCluster](clusters.Items[0]); err != nil {
			return policies.Resolution{}, err
		}
	}
	k.mayPull = cluster.Spec.SyncMode != "Push"

	id, obstacle := k.reach(ctx, env)
	if ctx.Err() != nil {
		return policies.Resolution{}, context.Cause(ctx)
	}
	if err := k.checkName(ctx, hub, cluster.Spec.ID, id); err != nil {
		return policies.Resolution{}, err
	}

	leaves, ifDead, err := karmadaWorkloadsLeft(works.Items, meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready"))
	if err != nil {
		return policies.Resolution{}, err
	}
	if id == "" {
		leaves = append(leaves, ifDead...)
	}
	resolution := policies.Resolution{Reason: "not-joined", Message: "Karmada has no Cluster " + k.name + "."}
	onMember := k.memberSteps()
	if obstacle != nil {
		resolution.Notes = []string{"Nothing is removed on the member: " + obstacle.Error() + "."}
		leaves, onMember = append(leaves, karmadaLeftOnMember(onMember...)...), nil
	}
	// The member may die between now and an apply or a retry.
	for i := range onMember {
		onMember[i].LeavesIfUnreachable, ifDead = append(karmadaLeftOnMember(onMember[i]), ifDead...), nil
	}
	onHub := k.hubSteps(leaves)
	if !joined {
		onHub = k.orphanSteps(leaves)
	}
	resolution.Steps = actingSteps(slices.Concat(onHub, onMember)...)
	return validated(resolution)
}

// checkName refuses a name that is another cluster's, or not the one by which Karmada knows the member. Each ID is
// empty where it is unknown.
func (k karmada) checkName(ctx context.Context, hub *kube.Reader, clusterID, memberID types.UID) error {
	switch {
	case memberID == "" || memberID == clusterID:
		return nil
	case clusterID != "":
		return &policies.Refusal{Reason: "wrong-cluster", Message: fmt.Sprintf(
			"Karmada's Cluster %s has the ID %s, and this member %s: set clusterName to the member's name in Karmada.", k.name, clusterID, memberID)}
	}
	clusters, err := hub.List(ctx, kube.Query{Resource: karmadaClusters, Body: true})
	if err != nil {
		return err
	}
	for _, o := range clusters.Items {
		if cluster, err := kube.Decode[karmadaCluster](o); err != nil {
			return err
		} else if cluster.Spec.ID == memberID {
			return &policies.Refusal{Reason: "other-cluster-name", Message: fmt.Sprintf(
				"Karmada knows this member as %s, not as %s: set clusterName=%[1]s.", o.Name, k.name)}
		}
	}
	return nil
}

// reach returns the member's ID if it answers, and what keeps its objects from being removed, if anything does.
func (k karmada) reach(ctx context.Context, env policies.Env) (id types.UID, obstacle error) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return "", err
	}
	var (
		reads  errgroup.Group
		system *kube.Object
		user   *kube.User
	)
	reads.Go(func() (err error) { system, err = member.Identify(ctx); return err })
	reads.Go(func() (err error) { user, err = member.User(ctx); return err })
	if err := reads.Wait(); err != nil {
		return "", err
	}
	account, _ := strings.CutPrefix(user.Username, "system:serviceaccount:")
	if step.MatchAny([]string{k.clusterNamespace + ":*", "*:karmada-" + k.name, "*:" + karmadaImpersonator, "*:" + karmadaAgentAccount}, account) {
		return system.UID, errors.New("the credentials are Karmada's own, and would be revoked halfway; run again with others")
	}
	return system.UID, nil
}
