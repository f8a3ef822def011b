package builtin

import (
	"cmp"
	"context"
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
				Name: "workloads", Description: "whether the workloads that Karmada would delete on the member block, go or stay",
				OneOf: []string{"block", "delete", "keep"}, Default: "block",
			},
			{Name: "clusterNamespace", Description: "where Karmada keeps its credentials", Type: policies.Name, Default: "karmada-cluster"},
			{Name: "agentNamespace", Description: "where a Pull member's agent runs", Type: policies.Name, Default: "karmada-system"},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			k := karmada{
				name: values["clusterName"], workloads: values["workloads"],
				clusterNamespace: values["clusterNamespace"], agentNamespace: values["agentNamespace"],
			}
			typical := k
			typical.name, typical.mayPull = cmp.Or(k.name, "member"), true
			return policies.Rules{
				Steps:   actingSteps(slices.Concat(typical.hubSteps(karmadaWorkloads{}, true), typical.orphanSteps(), typical.memberSteps())...),
				Resolve: k.resolve,
				Reads: []policies.Read{
					{On: step.Hub, Resource: karmadaClusters.String()}, {On: step.Hub, Resource: karmadaWorks.String()}, {Resource: "*"},
				},
				Remarks: []string{
					"The steps on the member are left out where it cannot be reached, or only with Karmada's own credentials.",
					"What the Works put on the member is read there, to check it for keep marks and to see what is left.",
				},
			}, nil
		},
	}
}

// karmada unjoins one Cluster.
type karmada struct {
	name, clusterNamespace, agentNamespace string
	// workloads is block, delete or keep.
	workloads string
	// mayPull is false only for a Cluster that is known to be in Push mode.
	mayPull bool
	// id is that of the cluster that Karmada knows under the name, if it knows one.
	id types.UID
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
	// The member comes first, since a policy is asked again when its member turns out to be slow or lost.
	id, ownCredentials := k.reach(ctx, env)
	if ctx.Err() != nil {
		return policies.Resolution{}, context.Cause(ctx)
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
	k.mayPull, k.id = cluster.Spec.SyncMode != "Push", cluster.Spec.ID

	if err := k.checkName(ctx, hub, id); err != nil {
		return policies.Resolution{}, err
	}

	// Once the Cluster is gone, Karmada deletes nothing more on the member.
	workloads, err := readKarmadaWorkloads(works.Items, k.workloads == "keep" || !joined)
	if err != nil {
		return policies.Resolution{}, err
	}
	ready := meta.IsStatusConditionTrue(cluster.Status.Conditions, "Ready")
	if k.workloads == "delete" && (ready || id != "") {
		if err := workloads.checkPreserved(); err != nil {
			return policies.Resolution{}, err
		}
	}

	resolution := policies.Resolution{Reason: "not-joined", Message: "Karmada has no Cluster " + k.name + "."}
	if !ready && len(workloads.deleted) > 0 {
		resolution.Notes = []string{"The Cluster is not ready. While that lasts, Karmada deletes nothing on the member."}
	}
	onHub, onMember := k.orphanSteps(), k.memberSteps()
	if joined {
		onHub = slices.Concat(k.hubSteps(workloads, ready), onHub)
	}
	last := &onHub[len(onHub)-1]
	last.Remains = remaindersOf(targetsOf(workloads.preserved), step.Member, "it stays on the member, where Karmada no longer manages it")
	last.LeavesIfUnreachable = leftoversOf(workloads.preserved, "Karmada was to leave it, but the member could not be read")
	for i := range onMember {
		onMember[i].LeavesIfUnreachable = karmadaLeftOnMember(onMember[i])
		if ownCredentials {
			last.Remains = append(last.Remains, remaindersOf(onMember[i].Delete, step.Member, "Karmada put it on the member, where it was not removed")...)
			last.LeavesIfUnreachable = append(last.LeavesIfUnreachable, onMember[i].LeavesIfUnreachable...)
		}
	}
	if ownCredentials {
		resolution.Notes, onMember = append(resolution.Notes,
			"Nothing is removed on the member: the credentials are Karmada's own, and would be revoked halfway; run again with others."), nil
	}
	resolution.Steps = actingSteps(slices.Concat(onHub, onMember)...)
	return validated(resolution)
}

// checkName refuses a name that is another cluster's, or not the one by which Karmada knows the member. Each ID is
// empty where it is unknown.
func (k karmada) checkName(ctx context.Context, hub *kube.Reader, memberID types.UID) error {
	switch {
	case memberID == "" || memberID == k.id:
		return nil
	case k.id != "":
		return &policies.Refusal{Reason: "wrong-cluster", Message: fmt.Sprintf(
			"Karmada's Cluster %s has the ID %s, and this member %s: set clusterName to the member's name in Karmada.", k.name, k.id, memberID)}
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

// reach returns the member's ID if it answers, and whether it was reached with Karmada's own credentials.
func (k karmada) reach(ctx context.Context, env policies.Env) (id types.UID, ownCredentials bool) {
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return "", false // the run finds that out again, and says so
	}
	var (
		reads  errgroup.Group
		system *kube.Object
		user   *kube.User
	)
	reads.Go(func() (err error) { system, err = member.Identify(ctx); return err })
	reads.Go(func() (err error) { user, err = member.User(ctx); return err })
	if reads.Wait() != nil {
		return "", false
	}
	account, _ := strings.CutPrefix(user.Username, "system:serviceaccount:")
	own := []string{k.clusterNamespace + ":*", "*:karmada-" + k.name, "*:" + karmadaImpersonator, "*:" + karmadaAgentAccount}
	return system.UID, step.MatchAny(own, account)
}
