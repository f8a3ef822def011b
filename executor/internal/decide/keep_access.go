package decide

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/fleetsweep/fleetsweep/executor/internal/impact"
	"github.com/fleetsweep/fleetsweep/executor/internal/snapshot"
	"github.com/fleetsweep/fleetsweep/executor/result"
	"github.com/fleetsweep/fleetsweep/inventory/kube"
	"github.com/fleetsweep/fleetsweep/policies/step"
)

var bindingResources = []kube.Resource{kube.BuiltIn("clusterrolebindings"), kube.BuiltIn("rolebindings")}

// ownAccess keeps what the run would lock itself out of the cluster by deleting.
func ownAccess(sc *scene, s *Step, t target) *reason {
	if s.Verb != step.Delete {
		return nil
	}
	switch own, err := isOwnAccess(sc.view, t.Object); {
	case err != nil:
		return sc.unjudged("", "it cannot be told whether this run's own access depends on it", err)
	case own:
		return keptf(result.CauseOwnAccess, "this run's own access depends on it; remove it with other credentials")
	default:
		return nil
	}
}

func isOwnAccess(view *snapshot.View, o snapshot.Object) (bool, error) {
	var namespace, account string
	switch tokenOf := o.Annotations[corev1.ServiceAccountNameKey]; {
	case o.Resource.Group == rbacv1.GroupName:
		found := ownGrants(view, o.Source)
		return found.grants[grant{o.Resource.Kind, o.Namespace, o.Name}], found.err
	case o.Resource.Is(kube.Namespaces):
		namespace = o.Name
	case o.Resource.Is(impact.ServiceAccounts):
		namespace, account = o.Namespace, o.Name
	case o.Resource.Is(kube.Secrets) && tokenOf != "":
		namespace, account = o.Namespace, tokenOf
	default:
		return false, nil
	}
	user, err := view.User(o.Source)
	if err != nil {
		return false, err
	}
	own, ok := strings.CutPrefix(user.Username, serviceAccountUser(namespace, ""))
	return ok && (account == "" || account == own), nil
}

func serviceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// grant names a role or a binding.
type grant struct{ kind, namespace, name string }

type grants struct {
	grants map[grant]bool
	err    error
}

// ownGrants returns the bindings that name the run's identity, and their roles.
func ownGrants(view *snapshot.View, source snapshot.Source) grants {
	type key snapshot.Source
	return snapshot.Derive(view, key(source), func() grants {
		user, err := view.User(source)
		if err != nil {
			return grants{err: err}
		}
		found := grants{grants: map[grant]bool{}}
		for _, resource := range bindingResources {
			list := view.List(source, kube.Query{Resource: resource, Body: true})
			found.err = cmp.Or(found.err, list.Err)
			for _, o := range list.Items {
				binding, err := kube.Decode[rbacv1.RoleBinding](o.Object)
				found.err = cmp.Or(found.err, err)
				if !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return standsFor(s, o.Namespace, user) }) {
					continue
				}
				role := grant{kind: binding.RoleRef.Kind, name: binding.RoleRef.Name}
				if role.kind == "Role" {
					role.namespace = o.Namespace
				}
				found.grants[role], found.grants[grant{o.Resource.Kind, o.Namespace, o.Name}] = true, true
			}
		}
		return found
	})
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
