package builtin

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

const (
	ocmOperatorGroup  = "operator.open-cluster-management.io"
	ocmAgentNamespace = "open-cluster-management-agent"
)

var (
	ocmKlusterlets  = kube.Resource{Group: ocmOperatorGroup, Version: "v1", Name: "klusterlets", Kind: "Klusterlet"}
	ocmAppliedWorks = kube.Resource{Group: "work.open-cluster-management.io", Version: "v1", Name: "appliedmanifestworks", Kind: "AppliedManifestWork"}
)

func ocmUnjoin() policies.Definition {
	return policies.Definition{
		Name:    "ocm-unjoin",
		Summary: "Remove a cluster's Open Cluster Management agent, and then its operator",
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
			typical.clusterName = cmp.Or(u.clusterName, "member")
			return policies.Rules{
				Steps:   typical.steps([]klusterlet{{name: "klusterlet", namespace: ocmAgentNamespace}}, nil),
				Resolve: u.resolve,
				Reads:   []policies.Read{{Resource: ocmKlusterlets.String()}, {Resource: "namespaces"}, {Resource: "secrets"}},
				Remarks: []string{"For a hosted Klusterlet, AppliedManifestWorks are listed through its Secret external-managed-kubeconfig."},
			}, nil
		},
	}
}

func clusterNameParameter(what string) policies.Parameter {
	return policies.Parameter{Name: "clusterName", Description: what + "; the member's name by default", Type: policies.Name, Optional: true}
}

// clusterName returns the name that was set, or else the member's without its namespace or its file's extension.
func clusterName(set string, member policies.Member) string {
	name := path.Base(member.Name)
	// Only these: a context named after a host must not pass for the cluster that has its first label.
	extensions := []string{".yaml", ".yml", ".json", ".kubeconfig", ".config", ".conf"}
	for member.Record == nil && slices.Contains(extensions, strings.ToLower(path.Ext(name))) {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return cmp.Or(set, name)
}

// ocm unjoins one cluster name.
type ocm struct {
	clusterName               string
	purgeOperator, leaveWorks bool
}

type klusterlet struct {
	name, uid, clusterName string
	// namespace is where its agents run.
	namespace                 string
	hosted, kept, terminating bool
}

func readKlusterlet(o *kube.Object, now time.Time) (klusterlet, error) {
	body, err := kube.Decode[struct {
		Spec struct {
			ClusterName  string `json:"clusterName"`
			Namespace    string `json:"namespace"`
			DeployOption struct {
				Mode string `json:"mode"`
			} `json:"deployOption"`
		} `json:"spec"`
	}](o)
	k := klusterlet{
		name: o.Name, uid: string(o.UID), clusterName: body.Spec.ClusterName, namespace: cmp.Or(body.Spec.Namespace, ocmAgentNamespace),
		hosted: slices.Contains([]string{"Hosted", "SingletonHosted"}, body.Spec.DeployOption.Mode),
		kept:   step.KeptBy(o, step.DefaultKeepMarks(), now) != "", terminating: o.Terminating(),
	}
	if k.hosted {
		k.namespace = k.name
	}
	return k, err
}

func (u ocm) resolve(ctx context.Context, env policies.Env) (policies.Resolution, error) {
	u.clusterName = clusterName(u.clusterName, env.Member)
	member, err := env.Connect(ctx, step.Member)
	if err != nil {
		return policies.Resolution{}, err
	}
	list, err := member.List(ctx, kube.Query{Resource: ocmKlusterlets, Body: true})
	if err != nil {
		return policies.Resolution{}, err
	}
	var (
		ours   []klusterlet
		others []string
	)
	for _, o := range list.Items {
		k, err := readKlusterlet(o, member.Earliest(env.Now))
		switch {
		case err != nil:
			return policies.Resolution{}, err
		case k.clusterName == u.clusterName:
			ours = append(ours, k)
		default:
			others = append(others, fmt.Sprintf("%s (cluster name %q)", k.name, k.clusterName))
		}
	}

	// Without the CRD, an agent namespace is that of a Klusterlet that another cluster hosts.
	var abandoned []string
	if !list.Absent && len(list.Items) == 0 {
		if abandoned, err = u.abandonedNamespaces(ctx, member); err != nil {
			return policies.Resolution{}, err
		}
	}
	resolution := policies.Resolution{Steps: u.steps(ours, abandoned)}
	switch {
	case list.Absent:
		resolution.Reason, resolution.Message = "not-installed", "Open Cluster Management is not installed."
	case len(others) == 0:
		resolution.Reason, resolution.Message = "not-joined", "There is no Klusterlet."
	case len(ours) == 0:
		resolution.Reason = "other-cluster-name"
		resolution.Message = fmt.Sprintf("No Klusterlet has the cluster name %q: set clusterName to remove %s.", u.clusterName, enumerate(others))
	case u.purgeOperator:
		resolution.Notes = []string{"The operator stays for Klusterlet " + enumerate(others) + "."}
	}
	return validated(resolution)
}

// abandonedNamespaces returns the agent namespaces that another tool left when it removed the last Klusterlet.
func (u ocm) abandonedNamespaces(ctx context.Context, member *kube.Reader) (names []string, _ error) {
	list, err := member.List(ctx, kube.Query{Resource: kube.Namespaces})
	if err != nil {
		return nil, err
	}
	for _, o := range list.Items {
		_, labelled := o.Labels[ocmOperatorGroup+"/klusterlet"]
		switch unjoining := o.Annotations[ocmUnjoiningKey]; {
		case unjoining == u.clusterName:
			return nil, nil // an earlier run knew the right one
		// The usual name alone shows little where an operator without Klusterlets is what the user asks for.
		case unjoining == "" && (labelled || o.Name == ocmAgentNamespace && u.purgeOperator):
			names = append(names, o.Name)
		}
	}
	return names, nil
}
