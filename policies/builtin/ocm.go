package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	ocmOperatorGroup  = "operator.open-cluster-management.io"
	ocmAgentNamespace = "open-cluster-management-agent"
	ocmAddonNamespace = ocmAgentNamespace + "-addon"
)

var (
	ocmKlusterlets  = kube.Resource{Group: ocmOperatorGroup, Version: "v1", Name: "klusterlets", Kind: "Klusterlet"}
	ocmAppliedWorks = kube.Resource{Group: "work.open-cluster-management.io", Version: "v1", Name: "appliedmanifestworks", Kind: "AppliedManifestWork"}
)

func ocmUnjoin() policies.Definition {
	return policies.Definition{
		Name:     "ocm-unjoin",
		NoBackup: true,
		Summary:  "Remove a cluster's Open Cluster Management agent, and then its operator",
		Parameters: []policies.Parameter{
			clusterNameParameter("the Klusterlet's spec.clusterName"),
			{Name: "purgeOperator", Description: "remove the operator once no Klusterlet is left", Type: policies.Bool, Default: "true"},
			{
				Name: "appliedWorks", Description: "whether AppliedManifestWorks block, or are left with their workloads",
				OneOf: []string{"block", "leave"}, Default: "block",
			},
		},
		Build: func(values policies.Values, _ string) (policies.Rules, error) {
			u := ocm{clusterName: values["clusterName"], purgeOperator: values.Bool("purgeOperator"), leaveWorks: values["appliedWorks"] == "leave"}
			typical := u
			typical.clusterName, typical.takesAddons = cmp.Or(u.clusterName, "member"), true
			typical.klusterlets = []klusterlet{{name: "klusterlet", namespace: ocmAgentNamespace}}
			return policies.Rules{
				Steps: typical.steps(),
				Resolve: func(ctx context.Context, env policies.Env) (policies.Resolution, error) {
					return new(u).resolve(ctx, env)
				},
				Reads:   []policies.Read{{Resource: ocmKlusterlets.String()}, {Resource: "namespaces"}, {Resource: "secrets"}, {Resource: "clusterrolebindings"}, {Resource: ocmAppliedWorks.String()}},
				Remarks: []string{"For a hosted Klusterlet, AppliedManifestWorks and kept objects are looked for through its Secret external-managed-kubeconfig."},
			}, nil
		},
	}
}

// ocm unjoins one cluster name.
type ocm struct {
	clusterName               string
	purgeOperator, leaveWorks bool

	// klusterlets are those that have the cluster name.
	klusterlets []klusterlet
	// abandoned are the agent namespaces, and abandonedRights the names, of Klusterlets that are gone.
	abandoned, abandonedRights []string
	// takesAddons says that the add-ons' namespace goes, as no other agent is left to use it.
	takesAddons bool
	// leftWorks are the AppliedManifestWorks that stay, and their objects.
	leftWorks exactTargets
}

func (u *ocm) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	u.clusterName = clusterName(u.clusterName, env.Member)
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	lists, err := listEach(ctx, member, kube.Query{Resource: ocmKlusterlets, Body: true},
		kube.Query{Resource: kube.Namespaces}, kube.Query{Resource: resourceOf(step.Target{Resource: "clusterrolebindings"})})
	if err != nil {
		return policies.Resolution{}, err
	}
	all, namespaces, bindings := lists[0], lists[1].Items, lists[2].Items
	others, err := u.sortKlusterlets(all.Items, member.Earliest(env.Now))
	// Without the CRD, an agent namespace is that of a Klusterlet that another cluster hosts.
	if err == nil && !all.Absent && len(all.Items) == 0 {
		err = u.findAbandoned(ctx, member, namespaces)
	}
	if err == nil && len(all.Items) == 0 {
		err = u.findAbandonedRights(ctx, member, bindings, namespaces)
	}
	if err != nil {
		return policies.Resolution{}, err
	}
	otherAgent := slices.ContainsFunc(namespaces, func(o *kube.Object) bool { return o.Labels[ocmAgentLabel] != "" && !u.removesNamespace(o) })
	u.takesAddons = !otherAgent && slices.ContainsFunc(u.klusterlets, func(k klusterlet) bool { return !k.hosted && !k.kept })
	// Where another cluster hosts the agent, its works are here and its Klusterlet is not.
	if len(all.Items) > 0 && u.leaveWorks || len(all.Items) == 0 && !otherAgent {
		if err := u.findLeftWorks(ctx, member, others); err != nil {
			return policies.Resolution{}, err
		}
	}
	if err := u.checkCredentials(ctx, member, namespaces); err != nil {
		return policies.Resolution{}, err
	}
	resolution := u.explain(all.Absent, others)
	resolution.Steps = u.steps()
	return validated(resolution)
}

// checkCredentials refuses a ServiceAccount that would be deleted halfway, as a ManagedServiceAccount is.
func (u *ocm) checkCredentials(ctx context.Context, member *kube.Reader, namespaces []*kube.Object) error {
	going := slices.DeleteFunc(slices.Clone(namespaces), func(o *kube.Object) bool {
		return !u.removesNamespace(o) && (!u.takesAddons || o.Name != ocmAddonNamespace)
	})
	if len(going) == 0 {
		return nil
	}
	user, err := member.User(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(going, func(o *kube.Object) bool { return o.Name == accountNamespace(user) }) {
		return nil
	}
	return &policies.Refusal{Reason: "own-access", Message: fmt.Sprintf(
		"The credentials are those of %s, whose namespace goes with the agent, so they would end halfway: "+
			"run with credentials that do not depend on Open Cluster Management, as with --from contexts or --from files.", user.Username)}
}

// explain says why there may be nothing to do.
func (u *ocm) explain(absent bool, others []klusterlet) (r policies.Resolution) {
	var names []string
	for _, k := range others {
		names = append(names, fmt.Sprintf("%s (cluster name %q)", k.name, k.clusterName))
	}
	switch {
	case absent:
		r.Reason, r.Message = "not-installed", "Open Cluster Management is not installed."
	case len(others) == 0:
		r.Reason, r.Message = "not-joined", "There is no Klusterlet."
	case len(u.klusterlets) == 0:
		r.Reason = "other-cluster-name"
		r.Message = fmt.Sprintf("No Klusterlet has the cluster name %q: set clusterName to remove %s.", u.clusterName, prose.List(names))
	case u.purgeOperator:
		r.Notes = []string{"The operator stays for Klusterlet " + prose.List(names) + "."}
	}
	return r
}
