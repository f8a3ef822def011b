package uninstall

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/internal/prose"
)

// keepSharedNamespaces keeps each namespace that holds anything of somebody else's. In the others, it notes what the
// installation has made for itself.
func (p *planner) keepSharedNamespaces(ctx context.Context) error {
	namespaces := where(p.of(kube.Namespaces), p.goes)
	if len(namespaces) == 0 {
		return nil
	}
	made, err := p.madeAtRunTime(ctx)
	if err != nil {
		return err
	}
	// A listed object with a keep mark is no tenant. It blocks its namespace, as it would block any other delete.
	listed := uidsOf(where(p.Objects, func(o *Object) bool { return o.Keep == "" }))
	for _, namespace := range namespaces {
		var tenants []string
		var own []*Object
		for _, o := range p.scan.Contents[namespace.Name] {
			switch {
			case p.going[o.UID], listed[o.UID], o.IsIncidental(), o.Resource.Is(pods) && o.Terminating():
			case made(o) && len(o.OwnerReferences) == 0 && !p.isMarked(o) && !p.ofOtherRelease(o):
				own = append(own, Found(o))
			default:
				tenants = append(tenants, Found(o).String())
			}
		}
		if len(tenants) > 0 {
			namespace.Keep = "it also holds " + prose.List(tenants) + "; delete or move that first"
		} else {
			p.contents = append(p.contents, own...)
		}
	}
	return nil
}

// madeAtRunTime returns a test for objects that no manifest lists, but that the installation's own objects account
// for: the claims of its StatefulSets, the tokens of its ServiceAccounts, and what its Roles may write by name.
func (p *planner) madeAtRunTime(ctx context.Context) (func(*kube.Object) bool, error) {
	var ownRoles []*kube.Object
	for _, role := range where(p.of(roles), p.goes) {
		ownRoles = append(ownRoles, role.Live)
	}
	ownRoles, err := p.bodies(ctx, ownRoles)
	if err != nil {
		return nil, err
	}
	writable := map[string][]rbacv1.PolicyRule{}
	for _, o := range ownRoles {
		role, err := kube.Decode[rbacv1.Role](o)
		if err != nil {
			return nil, err
		}
		writable[o.Namespace] = append(writable[o.Namespace], where(role.Rules, func(rule rbacv1.PolicyRule) bool {
			return hasOrAll(rule.Verbs, "update") || hasOrAll(rule.Verbs, "patch")
		})...)
	}
	ownClaims := map[types.UID]bool{}
	for _, claim := range p.claims {
		ownClaims[claim.Live.UID] = !p.KeepClaims && !p.stays(claim.madeBy)
	}
	return func(o *kube.Object) bool {
		return ownClaims[o.UID] || p.going[types.UID(o.Annotations[corev1.ServiceAccountUIDKey])] ||
			slices.ContainsFunc(writable[o.Namespace], func(rule rbacv1.PolicyRule) bool {
				return slices.Contains(rule.ResourceNames, o.Name) && slices.Contains(rule.APIGroups, o.Resource.Group) &&
					slices.Contains(rule.Resources, o.Resource.Name)
			})
	}, nil
}
