package builtin

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

// ocmAgentLabel is on an agent's namespace, and holds the name of its Klusterlet.
const ocmAgentLabel = ocmOperatorGroup + "/klusterlet"

// ocmBindingName gives the Klusterlet for which the operator made a ClusterRoleBinding.
var ocmBindingName = regexp.MustCompile(
	`^open-cluster-management:(?:management:)?([a-z0-9.-]+)-(?:work:(?:agent|aggregate|execution-admin)|registration:(?:agent|addon-management))$`)

type klusterlet struct {
	name, uid, clusterName string
	// namespace is where its agents run. If it is hosted, it also has managedNamespace on the managed cluster.
	namespace, managedNamespace string
	hosted, kept                bool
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
		kept:   step.KeptBy(o, step.DefaultKeepMarks(), now) != "",
	}
	if k.hosted {
		k.namespace, k.managedNamespace = k.name, k.namespace
	}
	return k, err
}

// sortKlusterlets finds those that have the cluster name, and returns the others.
func (u *ocm) sortKlusterlets(all []*kube.Object, now time.Time) (others []klusterlet, _ error) {
	for _, o := range all {
		switch k, err := readKlusterlet(o, now); {
		case err != nil:
			return nil, err
		case k.clusterName == u.clusterName:
			u.klusterlets = append(u.klusterlets, k)
		default:
			others = append(others, k)
		}
	}
	return others, nil
}

// findAbandoned finds the agent namespaces that another tool left when it removed the last Klusterlet.
func (u *ocm) findAbandoned(ctx context.Context, member *kube.Reader, namespaces []*kube.Object) error {
	if slices.ContainsFunc(namespaces, u.isUnjoining) {
		return nil // an earlier run knew the right ones
	}
	for _, o := range namespaces {
		_, labelled := o.Labels[ocmAgentLabel]
		switch {
		case o.Annotations[ocmUnjoiningKey] != "":
		case labelled:
			// An agent that another cluster hosts has a namespace with this label too, but its hub credentials are not in it.
			secrets, err := member.List(ctx, kube.Query{Resource: kube.Secrets, Namespace: o.Name})
			if err != nil {
				return err
			}
			if slices.ContainsFunc(secrets.Items, func(s *kube.Object) bool {
				return s.Name == "bootstrap-hub-kubeconfig" || s.Name == "hub-kubeconfig-secret"
			}) {
				u.abandoned = append(u.abandoned, o.Name)
			}
		// The usual name alone shows little where an operator without Klusterlets is what the user asks for.
		case o.Name == ocmAgentNamespace && u.purgeOperator:
			u.abandoned = append(u.abandoned, o.Name)
		}
	}
	return nil
}

func (u *ocm) isUnjoining(namespace *kube.Object) bool {
	return namespace.Annotations[ocmUnjoiningKey] == u.clusterName
}

// removesNamespace reports whether the namespace is that of an agent which goes.
func (u *ocm) removesNamespace(namespace *kube.Object) bool {
	return u.isUnjoining(namespace) || slices.Contains(u.abandoned, namespace.Name) ||
		slices.ContainsFunc(u.klusterlets, func(k klusterlet) bool { return k.namespace == namespace.Name && !k.kept })
}

// findAbandonedRights finds the Klusterlets of which only roles and bindings are left, as after force.
func (u *ocm) findAbandonedRights(ctx context.Context, member *kube.Reader, bindings, namespaces []*kube.Object) error {
	inUse, staying := map[string]bool{}, map[string]bool{}
	for _, o := range namespaces {
		if !u.removesNamespace(o) {
			staying[o.Name], inUse[o.Labels[ocmAgentLabel]] = true, true
		}
	}
	for _, o := range bindings {
		match := ocmBindingName.FindStringSubmatch(o.Name)
		if match == nil || inUse[match[1]] {
			continue
		}
		whole, err := member.Get(ctx, *o.Resource, "", o.Name)
		if err != nil {
			return err
		}
		binding, err := kube.Decode[rbacv1.ClusterRoleBinding](whole)
		if err != nil {
			return err
		}
		inUse[match[1]] = slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return s.Namespace == "" || staying[s.Namespace] })
		u.abandonedRights = append(u.abandonedRights, match[1])
	}
	slices.Sort(u.abandonedRights)
	u.abandonedRights = slices.DeleteFunc(slices.Compact(u.abandonedRights), func(name string) bool { return inUse[name] })
	return nil
}

// findLeftWorks finds the AppliedManifestWorks that have no agent once this unjoin is done, and what they applied.
func (u *ocm) findLeftWorks(ctx context.Context, member *kube.Reader, others []klusterlet) error {
	works, err := member.List(ctx, kube.Query{Resource: ocmAppliedWorks, Body: true})
	if kube.IsDenied(err) { // the run reports them as unknown
		u.leftWorks = exactTargets{every(targetOf(ocmAppliedWorks))}
		return nil
	} else if err != nil {
		return err
	}
	var left []*kube.Object
	for _, o := range works.Items {
		work, err := kube.Decode[struct {
			Spec struct {
				AgentID string `json:"agentID"`
			} `json:"spec"`
			Status struct {
				Applied []struct {
					Group     string `json:"group"`
					Resource  string `json:"resource"`
					Namespace string `json:"namespace"`
					Name      string `json:"name"`
				} `json:"appliedResources"`
			} `json:"status"`
		}](o)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(others, func(k klusterlet) bool { return k.uid == work.Spec.AgentID }) {
			continue
		}
		left = append(left, o)
		u.leftWorks.add(*o.Resource, step.ObjectRef{Name: o.Name})
		for _, r := range work.Status.Applied {
			u.leftWorks.add(kube.Resource{Group: r.Group, Name: r.Resource}, step.ObjectRef{Namespace: r.Namespace, Name: r.Name})
		}
	}
	if left == nil {
		return nil
	}
	// A work's status can lag behind what it owns.
	scan, err := member.Scan(ctx, true)
	if err != nil {
		return err
	}
	for _, work := range left {
		for _, o := range scan.Dependents[work.UID] {
			u.leftWorks.add(*o.Resource, step.ObjectRef{Namespace: o.Namespace, Name: o.Name})
		}
	}
	return nil
}

// accountNamespace returns the namespace of the ServiceAccount that a user is, if it is one.
func accountNamespace(user *kube.User) string {
	account, isAccount := strings.CutPrefix(user.Username, "system:serviceaccount:")
	if namespace, _, _ := strings.Cut(account, ":"); isAccount {
		return namespace
	}
	return ""
}
