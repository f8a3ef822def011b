package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
)

var (
	serviceAccounts     = kube.Resource{Version: "v1", Name: "serviceaccounts", Kind: "ServiceAccount"}
	roleBindings        = kube.Resource{Group: rbacv1.GroupName, Version: "v1", Name: "rolebindings", Kind: "RoleBinding"}
	clusterRoleBindings = kube.Resource{Group: rbacv1.GroupName, Version: "v1", Name: "clusterrolebindings", Kind: "ClusterRoleBinding"}
)

// grant names a role or a binding.
type grant struct{ kind, namespace, name string }

// ownAccess has the bindings that name this run's identity, and their roles.
type ownAccess struct{ grants map[grant]bool }

// isOwnAccess reports whether deleting an object would lock the run out of the cluster.
func (p *pass) isOwnAccess(ctx context.Context, cluster *kube.Cluster, it *item) (bool, error) {
	var namespace, account string
	switch tokenOf := it.Annotations[corev1.ServiceAccountNameKey]; {
	case it.Resource.Is(kube.Namespaces):
		namespace = it.Name
	case it.Resource.Is(serviceAccounts):
		namespace, account = it.Namespace, it.Name
	case it.Resource.Is(kube.Secrets) && tokenOf != "":
		namespace, account = it.Namespace, tokenOf
	case it.Resource.Group != rbacv1.GroupName:
		return false, nil
	}
	user, err := cluster.Reader.User(ctx)
	if err != nil {
		return false, err
	}
	if it.Resource.Group != rbacv1.GroupName {
		own, ok := strings.CutPrefix(user.Username, serviceAccountUser(namespace, ""))
		return ok && (account == "" || account == own), nil
	}
	access, err := p.grantsOf(cluster, user)
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %s is this run's own access: %w", describe(it.Object), err)
	}
	return access.grants[grant{it.Resource.Kind, it.Namespace, it.Name}], nil
}

func serviceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

func (p *pass) grantsOf(cluster *kube.Cluster, user *kube.User) (*ownAccess, error) {
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	if access := p.access[cluster]; access != nil {
		return access, nil
	}
	access := &ownAccess{grants: map[grant]bool{}}
	for _, read := range []func() (*kube.List, error){
		p.list(cluster, kube.Query{Resource: clusterRoleBindings, Body: true}),
		p.list(cluster, kube.Query{Resource: roleBindings, Body: true}),
	} {
		list, err := read()
		if err != nil {
			return nil, err
		}
		for _, o := range list.Items {
			binding, err := kube.Decode[rbacv1.RoleBinding](o)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return standsFor(s, o.Namespace, user) }) {
				continue
			}
			role := grant{kind: binding.RoleRef.Kind, name: binding.RoleRef.Name}
			if role.kind == "Role" {
				role.namespace = o.Namespace
			}
			access.grants[role], access.grants[grant{o.Resource.Kind, o.Namespace, o.Name}] = true, true
		}
	}
	p.access[cluster] = access
	return access, nil
}

// standsFor reports whether a subject means this user in particular, and not everyone.
func standsFor(subject rbacv1.Subject, bindingNamespace string, user *kube.User) bool {
	switch subject.Kind {
	case rbacv1.ServiceAccountKind:
		return user.Username == serviceAccountUser(cmp.Or(subject.Namespace, bindingNamespace), subject.Name)
	case rbacv1.GroupKind:
		return slices.Contains(user.Groups, subject.Name) && subject.Name != "system:authenticated" && subject.Name != "system:serviceaccounts"
	default:
		return user.Username == subject.Name
	}
}
